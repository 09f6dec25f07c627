"""What a release costs and what risk is left, as figures and as a few lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_LISTED = 24  # columns in the summary's table


@dataclass(frozen=True)
class ColumnReport:
    """What was done to one column. All but the first two attributes count cells.

    Attributes
    ----------
    role : {"number", "date", "category", "kept", "person", "dropped"}
    loss : float or None
        In percent: of the variance of numbers and dates, or of the values of a category.
        None for a column that is left out.
    filled : int
        Gaps that got their group's mean.
    gaps : int
        Gaps that were left as gaps.
    pooled : int
        Cells whose mean is shared with other groups, since their own would say too much.
    capped : int
        Outliers that were replaced before averaging.
    blanked : int
        Values that are published as gaps.
    disclosed : int
        Of a kept column: cells in a group that has only one value there.
    """

    role: str
    loss: float | None
    filled: int = 0
    gaps: int = 0
    pooled: int = 0
    capped: int = 0
    blanked: int = 0
    disclosed: int = 0

    def changes(self) -> str:
        """The counts that are not zero, in words."""
        counts = {
            "filled": self.filled,
            "left as gaps": self.gaps,
            "pooled": self.pooled,
            "capped": self.capped,
            "blanked": self.blanked,
            "disclosed by their group": self.disclosed,
        }
        return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


@dataclass(frozen=True, eq=False)
class Report:
    """Figures on the table as it is published. `print` shows them as a summary.

    A group is the rows that are equal outside the kept columns. Past 5,000 rows, `accuracy` and
    the linkage risks come from a sample of 5,000.

    Attributes
    ----------
    information_loss : float
        The percentage of variance lost, averaged over the numbers and dates, after capping.
    distortion : float
        The mean squared error of their known cells, in the columns' own units.
    accuracy : float
        The F-measure, 0 to 1, between k-means clusterings of the original and of the release.
    linkage_risk : float
        The share of records found by someone who knows their numbers, dates and categories, and
        picks the nearest published row; at most 1 / k.
    linkage_risk_with_kept : float
        The same for someone who knows the kept columns too; up to 1.
    unique_rows, rows_below_k : int
        The published rows that equal no other, or fewer than k − 1 others, kept columns included.
    disclosed_rows : int
        The records in a group that shares one value of some kept column.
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
        yield "groups", groups + ", not counting the kept columns" * ("kept" in roles)
        if "kept" in roles:
            below = f"{self.rows_below_k:,} rows are below k"
            yield "unique rows", f"{self.unique_rows:,} with the kept columns, and {below}"
            known = f"{self.linkage_risk_with_kept:.1%} for someone who knows the kept columns"
            yield "linkage risk", f"{known}, otherwise {self.linkage_risk:.1%}"
            shared = "records are in a group that shares one value of a kept column"
            yield "disclosed", f"{self.disclosed_rows:,} {shared}"
        else:
            yield "unique rows", f"{self.unique_rows:,}"
            yield "linkage risk", f"{self.linkage_risk:.1%}"
        if roles & {"number", "date"}:
            accuracy = f"clustering accuracy {self.accuracy:.2f}"
            yield "information loss", f"{self.information_loss:.1f}% of the variance; {accuracy}"
        if "category" in roles:
            yield "suppressed", f"{self.suppressed:,} cells of categories blanked"

    def _column_table(self) -> Iterator[str]:
        """Of very many columns, the kept ones and then those that lose most."""
        items = list(self.columns.items())
        ranked = sorted(items, key=lambda item: (item[1].role != "kept", -(item[1].loss or 0)))
        listed = {name for name, _ in ranked[:MAX_LISTED]}
        rows = [("column", "role", "loss", "cells")]
        for name, each in items:
            if name in listed:
                loss = "" if each.loss is None else f"{each.loss:.1f}%"
                rows.append((str(name), each.role, loss, each.changes()))
        width = max(16, *(len(row[0]) for row in rows))
        for name, role, loss, cells in rows:
            yield f"{name:<{width}}  {role:<8} {loss:>6}  {cells}".rstrip()
        if len(items) > MAX_LISTED:
            yield f"and {len(items) - MAX_LISTED:,} more columns"
