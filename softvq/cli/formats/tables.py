"""A table of any format as named columns, in which every row is a record."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._utils.identifiers import names_identifier
from softvq.cli.formats.cells import CellError
from softvq.cli.formats.columns import Column, is_text, pa, pc, read_values, rows_reading
from softvq.cli.formats.delimited import LINE_END, read_sheet, read_text
from softvq.cli.formats.input_file import InputFile, as_ranges
from softvq.cli.formats.suspects import notes_and_headers, totals
from softvq.cli.formats.typed import typed_batches
from softvq.cli.formats.vectors import PACKED_KINDS, kind_of, read_vectors


@dataclass
class Table:
    """The records of a file, or one batch of them.

    Attributes
    ----------
    columns : list of Column
    file : InputFile
    lines : ndarray
        The line on which each record begins or, in a file that has no lines, its row from 1.
    has_header : bool
    first_row : int
        The number of records in earlier batches.
    separator : str or None
        Of a text file.
    """

    columns: list[Column]
    file: InputFile
    lines: NDArray[np.int64]
    has_header: bool = True
    first_row: int = 0
    separator: str | None = None

    def place(self, row: int, column: Column) -> str:
        number = self.first_row + row + 1
        line = f" (line {self.lines[row]})" if self.lines[row] != number else ""
        return f"row {number}{line}, column {column.name!r}"

    def lines_of(self, rows: Iterable[int]) -> Iterator[int]:
        """All the lines that these rows stand on: in a text file, a cell can span several."""
        spanning = [c for c in self.columns if is_text(c.cells)] if self.separator else []
        for row in rows:
            ends = sum(len(re.findall(LINE_END, c.cells[row].as_py() or "")) for c in spanning)
            yield from range(self.lines[row], self.lines[row] + ends + 1)

    def find(self, name: str) -> list[Column]:
        """The columns meant by a name, a number, a range such as 2-9, or several with commas."""
        if found := self._one(name) or self._range(name):
            return found
        if "," in name:
            return [column for part in name.split(",") for column in self.find(part)]
        raise ValueError(f"there is no column {name!r}; the columns are {listing(self.columns)}")

    def _one(self, name: str) -> list[Column]:
        """The column with this name, in any letter case, or number; or a vector's components."""
        lower = name.strip().lower()
        for key in (lambda c: c.name, lambda c: c.name.lower()):
            if len(found := [c for c in self.columns if key(c) in (name, lower)]) == 1:
                return found
        return [
            c for c in self.columns if str(c.position) == lower or c.name.startswith(f"{name}[")
        ]

    def _range(self, text: str) -> list[Column]:
        for at in (at for at, mark in enumerate(text) if mark in "-:" and at):
            first = self._one(text[:at])
            last = self._one(text[at + 1 :]) if text[at + 1 :] else self.columns
            if first and last:
                return self.columns[self.columns.index(first[0]) : self.columns.index(last[-1]) + 1]
        return []

    def remove_rows(self, rows: Any) -> None:
        others = np.delete(np.arange(len(self.lines)), rows)
        for column in self.columns:
            column.cells = column.cells.take(others)
            column.values = None if column.values is None else column.values[others]
        self.lines = self.lines[others]

    def vectors(self, column: Column, kind: str, n_bits: int | None = None) -> tuple[Any, int]:
        """`read_vectors` of a column, with errors that name the place."""
        try:
            rows, n_bits = read_vectors(column.cells, kind, n_bits)
        except CellError as error:
            advice = error.fix or self.file.correct_or_drop(self.lines_of(error.rows))
            raise ValueError(f"{self.place(error.rows[0], column)} {error}; {advice}") from None
        return rows if kind in PACKED_KINDS else self.file.recode(rows), n_bits

    def components(self, column: Column) -> list[Column]:
        """A column of vectors as the columns name[0], name[1], ..."""
        parts = self.vectors(column, kind_of(column) or "bytes")[0].T
        return [
            Column(f"{column.name}[{j}]", column.position, pa.array(part, from_pandas=True), part)
            for j, part in enumerate(parts)
        ]

    def spread(self, vectors: Collection[Column]) -> "Table":
        """The table with these columns replaced by their components."""
        groups = (self.components(c) if c in vectors else [c] for c in self.columns)
        return replace(self, columns=list(itertools.chain(*groups)))


def listing(columns: Iterable[Column], most: int = 12) -> str:
    names = [repr(column.name) for column in columns]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def read_table(file: InputFile, expected: Collection[str] = ()) -> Table:
    """The whole table, one value a cell: lists of one length become several columns.

    A row at the top that holds all the `expected` names is the header.
    """
    [table] = read_batches(file, expected, whole=True, bracketed=False)
    lists = [column for column in table.columns if kind_of(column) == "list"]
    return table.spread([c for c in lists if len(pc.list_value_length(c.cells).unique()) == 1])


def read_batches(
    file: InputFile, expected: Collection[str] = (), whole: bool = False, bracketed: bool = True
) -> Iterator[Table]:
    """The table in parts that fit in memory. Only Parquet has more than one, unless `whole`.

    With `bracketed`, numbers in brackets are one cell, even without quotes around them.
    """
    kind, n_read = file.find_format(), 0
    if kind in ("text", "xlsx"):
        names, cells, lines, separator = (
            read_text(file, expected, bracketed) if kind == "text" else read_sheet(file, expected)
        )
        if n_read := len(lines):
            columns, has_header = _named(names, cells), names is not None
            table = Table(columns.copy(), file, lines, has_header, separator=separator)
            _complete(table)
            _refuse(table, notes_and_headers(columns, has_header), "a note, units or a header")
            _refuse(table, totals(table.columns), "a total or another statistic")
            yield table
    else:
        for columns, lines, is_all in typed_batches(file, kind, whole):
            table = Table(columns, file, lines, first_row=n_read)
            if file.drop_lines:
                table.remove_rows(np.flatnonzero(np.isin(lines, list(file.drop_lines))))
            if len(table.lines):
                _complete(table)
                if is_all and not file.among_others:  # Nobody sums up one part of a data set.
                    _refuse(table, totals(table.columns), "a total or another statistic")
                n_read += len(table.lines)
                yield table
    if not (n_read or file.among_others):
        raise ValueError("the table has no records")


def _named(names: list[str] | None, columns: list[Any]) -> list[Column]:
    """The columns that have a name or any cell."""
    found = []
    for j, cells in enumerate(columns):
        if (name := names[j] if names else "") or _holds_text(cells):
            # pandas and R leave the cell above the rows' names empty.
            is_index = j == 0 and not name and any(names or ())
            found.append(Column(name or f"column{j + 1}", j + 1, cells, is_index=is_index))
    return found


def _holds_text(cells: Any) -> bool:
    return any(len(rows_reading([part], [""])) < len(part) for part in (cells[:1], cells))


def _complete(table: Table) -> None:
    """Add the columns that the file's folders name, and read the numbers of all."""
    for name, value in (table.file.partition or {}).items():
        if all(column.name != name for column in table.columns):
            cells = pa.repeat(pa.scalar(value, pa.large_string()), len(table.lines))
            position = table.columns[-1].position + 1
            table.columns.append(Column(name, position, cells, is_index=names_identifier(name)))
    for name, count in Counter(column.name for column in table.columns).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}; give each its own name")
    read_values(table.columns, table.file, table.separator)


def _refuse(table: Table, rows: list[int], what: str) -> None:
    """Stop at rows that seem not to be records, and show the option for either case."""
    if rows and not table.file.keep_lines:
        lines = list(table.lines_of(rows))
        subject = f"lines {as_ranges(lines)} seem" if lines[1:] else f"line {lines[0]} seems"
        start = ", ".join(str(column.cells[rows[0]].as_py()) for column in table.columns[:3])
        raise ValueError(
            f"{subject} to be {what} ({start[:40]!r}); add {table.file.drop_option(lines)} to "
            "leave that out, or --keep-lines if every line is a record"
        )
