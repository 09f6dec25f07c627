"""Publish a table in which every record is replaced by the mean of k or more similar ones."""

from softvq.privacy._release import Release, anonymize
from softvq.privacy._report import Report

__all__ = ["Release", "Report", "anonymize"]
