"""What a release costs and what risk is left, as figures and as a few lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_SUMMARY_COLUMNS = 24
VERBATIM = {"kept", "sensitive"}  # The columns of these roles are published as they are.


@dataclass(frozen=True)
class ColumnReport:
    """What was done to one column.

    Attributes
    ----------
    role : {"number", "date", "category", "sensitive", "kept", "person", "dropped"}
    loss : float or None
        In percent: of the variance of numbers and dates, or of the values of a category.
        None for a column that is left out.
    gaps, blanked : int
        The gaps in the input, and the known cells that are published as gaps.
    disclosed : int
        The records in a group that shares one value, and publishes it.
    mean_change : float or None
        Of numbers and dates: how far the published mean is from the true one, in standard
        deviations. None if no mean is published.
    worst_value, worst_loss
        Of a category with blanks: the value that lost the largest share of its cells, and that
        share in percent.
    """

    role: str
    loss: float | None
    gaps: int = 0
    blanked: int = 0
    disclosed: int = 0
    mean_change: float | None = None
    worst_value: Any = None
    worst_loss: float | None = None

    def changes(self) -> str:
        """The figures that are not zero, in words."""
        counts = {"gaps": self.gaps, "blanked": self.blanked, "disclosed": self.disclosed}
        notes = [f"{count:,} {words}" for words, count in counts.items() if count]
        if round(self.mean_change or 0, 3):
            notes.append(f"mean off by {self.mean_change:.3f} sd")
        if self.worst_loss:
            notes.append(f"{self.worst_value!r} lost {self.worst_loss:.3g}%")
        return ", ".join(notes)


@dataclass(frozen=True, eq=False)
class Report:
    """Figures on the table as it is published. `print` shows them as a summary.

    A group is the rows that are equal outside the kept and sensitive columns. Past 5,000 rows,
    `accuracy` and the linkage risks come from a sample of 5,000.

    Attributes
    ----------
    information_loss : float
        The percentage of variance lost, averaged over the numbers and dates.
    distortion : float
        The mean squared error of their known cells, in the columns' own units.
    accuracy : float
        The F-measure, 0 to 1, between k-means clusterings of the original and of the release.
    linkage_risk : float
        The share of records found by someone who knows their numbers, dates and categories, and
        picks the nearest published row; at most 1 / k.
    linkage_risk_with_kept : float
        The same for someone who knows the kept and sensitive columns too; up to 1.
    unique_rows, rows_below_k : int
        The published rows that equal no other, or fewer than k − 1 others, in all columns.
    disclosed_rows : int
        The records in a group that shares one value of some column other than a category.
    suppressed : int
        The cells of categories that were blanked.
    n_groups, smallest_group, largest_group : int
        The number of groups, and the least and most rows in one.
    fewest_people : int
        The least number of people in a group.
    group_sizes : ndarray of int
        The number of rows in each group.
    columns : dict
        A `ColumnReport` for each column of the input, by name or position.
    """

    information_loss: float
    distortion: float
    accuracy: float
    linkage_risk: float
    linkage_risk_with_kept: float
    unique_rows: int
    rows_below_k: int
    disclosed_rows: int
    suppressed: int
    n_groups: int
    smallest_group: int
    largest_group: int
    fewest_people: int
    group_sizes: np.ndarray = field(repr=False)
    columns: dict[Any, ColumnReport] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        """The lines that `print` shows."""
        figures = [f"{label:<18}{text}" for label, text in self._figures()]
        return [*figures, "", *self._column_table()]

    def _figures(self) -> Iterator[tuple[str, str]]:
        roles, n_rows = {each.role for each in self.columns.values()}, int(self.group_sizes.sum())
        groups = f"{self.n_groups:,} of {self.smallest_group:,} to {self.largest_group:,} rows"
        groups += f", each of {self.fewest_people:,} people or more" * ("person" in roles)
        yield "rows", f"{n_rows:,}"
        verbatim = "the " + " and ".join(sorted(roles & VERBATIM)) + " columns"
        if roles & VERBATIM:
            yield "groups", f"{groups}, not counting {verbatim}"
            below = f"{self.rows_below_k:,} rows are below k"
            yield "unique rows", f"{self.unique_rows:,} with {verbatim}, and {below}"
            known = f"{self.linkage_risk_with_kept:.1%} for someone who knows {verbatim}"
            yield "linkage risk", f"{known}, otherwise {self.linkage_risk:.1%}"
        else:
            yield "groups", groups
            yield "linkage risk", f"{self.linkage_risk:.1%}"
        shared = "records are in a group that shares one value, categories aside"
        yield "disclosed", f"{self.disclosed_rows:,} {shared}"
        if roles & {"number", "date"}:
            accuracy = f"clustering accuracy {self.accuracy:.2f}"
            yield "information loss", f"{self.information_loss:.1f}% of the variance; {accuracy}"
        n_numbers = sum(each.blanked for each in self.columns.values()) - self.suppressed
        yield "blanked", f"{n_numbers:,} numbers and dates, {self.suppressed:,} cells of categories"

    def _column_table(self) -> Iterator[str]:
        """Of very many columns, the verbatim ones and then those that lose most."""
        items = list(self.columns.items())
        ranked = sorted(items, key=lambda c: (c[1].role not in VERBATIM, -(c[1].loss or 0)))
        listed = {name for name, _ in ranked[:MAX_SUMMARY_COLUMNS]}
        rows = [("column", "role", "loss", "cells")]
        for name, each in items:
            if name in listed:
                loss = "" if each.loss is None else f"{each.loss:.1f}%"
                rows.append((str(name), each.role, loss, each.changes()))
        width = max(16, *(len(row[0]) for row in rows))
        for name, role, loss, cells in rows:
            yield f"{name:<{width}}  {role:<9} {loss:>6}  {cells}".rstrip()
        if len(items) > MAX_SUMMARY_COLUMNS:
            yield f"and {len(items) - MAX_SUMMARY_COLUMNS:,} more columns"
