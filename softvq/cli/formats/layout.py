"""Finding the header, below any titles and above the records.

Rows further down show which columns hold values (bits, numbers or vectors). A row at the top is
the header only if it cannot be a record, and a record only if it is like those below. In between
we stop and ask, because `anonymize` would publish a record that was taken for the header.
"""

import re
import statistics
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

from softvq._utils.identifiers import names_identifier
from softvq.cli.formats.cells import (
    BIT_WORDS,
    BITS,
    GAPS,
    has_form,
    is_number,
    is_quantity,
    vector_kind,
)
from softvq.cli.formats.input_file import InputFile

MAX_TITLE_ROWS = 30
_MAX_JUDGED_COLUMNS = 64  # So many columns of values tell a header from a record.
_is_digit = re.compile("[01]([.,]0+)?").fullmatch
# Numbers that name columns follow one of these patterns, while few of the records do.
_HEADER_PATTERNS: list[Callable[[list[float]], bool]] = [
    lambda v: all(x.is_integer() for x in v),  # They are whole, above fractions.
    lambda v: all(1900 <= x <= 2100 for x in v),  # They are years.
    lambda v: v == list(range(len(v))),  # They count from 0, as pandas names columns.
    lambda v: len(v) >= 3 and len({round(b - a, 9) for a, b in pairwise(v)}) == 1,  # Steps agree.
    lambda v: len(v) >= 6 and sorted(v) in (v, v[::-1]),  # They are in order, as fragment sizes.
]


class Row(NamedTuple):
    """The cells as typed, and the first and last line of the file that they stand on."""

    line: int
    last_line: int
    cells: list[str]


class Layout:
    """What the first rows of a table tell about it.

    Attributes
    ----------
    width : int
        The number of cells in a record.
    filled : int
        How many of them a row must have; the rest are trailing separators.
    """

    def __init__(self, head: list[Row]) -> None:
        if not head:
            raise ValueError("the table has no records")
        self._top = head[: MAX_TITLE_ROWS + 1]
        self._body = [row.cells for row in head[min(len(head) // 2, MAX_TITLE_ROWS) :]]
        self.width = max(statistics.multimode(map(len, self._body)))
        self.filled = 1 + next((j for j in reversed(range(self.width)) if any(self._below(j))), 0)
        self._tests: dict[int, Callable[[str], object]] = {}  # What a column's values pass.
        self._labels: list[int] = []  # The columns of text.
        for j in range(self.filled):
            if test := _test_for([cell for cell in self._below(j) if cell not in GAPS]):
                self._tests[j] = test
            else:
                self._labels.append(j)
            if len(self._tests) == _MAX_JUDGED_COLUMNS:
                break

    def split(self, file: InputFile, expected: Collection[str]) -> tuple[list[str] | None, int]:
        """The names in the header, if there is one, and the number of lines above the records.

        `expected` are names that the header would hold.
        """
        if file.header is False:
            return None, 0
        wanted = {name.lower() for name in expected}
        named = (r for r in self._top if wanted and wanted <= {c.strip().lower() for c in r.cells})
        first = next((row for row in self._top if _fullness(row.cells)), self._top[0])
        header = next(named, None)
        if file.header and not header:  # --header means the first row, unless that is a title.
            header = first if self._fills(first.cells) else self._find_header(file) or first
        if header := header or self._find_header(file):
            return self._names(header), header.last_line
        if not self._tests:
            raise ValueError(
                "found no records with a column of bits or numbers. If the first row names the "
                "columns, add --header; if it is a record, --no-header"
            )
        first = next((row for row in self._top if not self._is_comment(row.cells)), first)
        if self._is_unlike_records(first.cells):
            skip = f" --skip {first.line - 1}" if first is not self._top[0] else ""
            raise ValueError(
                f"cannot tell whether line {first.line} is a header; add --header if it names the "
                f"columns, --no-header{skip} if it is a record, or --skip {first.last_line} if it "
                "is a title"
            )
        return None, first.line - 1

    def could_be_record(self, cells: list[str]) -> bool:
        """Whether a line has all of a record's cells, with a value or a gap where one should be."""
        is_whole = len(cells) >= self.filled and sum(map(bool, map(str.strip, cells))) > 1
        return is_whole and len(self._misfits(cells)) < max(len(self._tests), 1)

    def _names(self, header: Row) -> list[str]:
        names = [" ".join(cell.split()) for cell in header.cells]
        if len(names) == self.filled - 1:
            row_names = [_cell(r.cells, 0) for r in self._top if r.line > header.line]
            if not any(map(is_number, row_names)) or row_names[:3] == ["1", "2", "3"]:
                names.insert(0, "")  # R writes no cell above its row names.
        if len(names) < self.filled or any(names[self.width :]):
            raise ValueError(
                f"the header, line {header.line}, has {len(names)} cells where most rows have "
                f"{self.width}; correct it, or add --skip {header.last_line} if it is a title"
            )
        return (names + [""] * self.width)[: self.width]

    def _find_header(self, file: InputFile) -> Row | None:
        """The last of the fullest rows of names that stand above the first record."""
        candidates = []
        for row in self._top if self._tests else ():
            if self._is_header(row.cells):
                candidates.append(row)
            elif self._fills(row.cells) and not self._misfits(row.cells):
                break
        if not candidates:
            return None
        most = max(_fullness(row.cells) for row in candidates)
        *others, last = (row for row in candidates if _fullness(row.cells) == most)
        if others and others[-1].last_line == last.line - 1:
            raise ValueError(
                f"lines {last.line - 1} and {last.line} both look like a header; add "
                f"--skip {last.line - 1} if the first is a title, or "
                f"{file.drop_option([last.line])} if the second gives units"
            )
        return last

    def _is_header(self, cells: list[str]) -> bool:
        """Whether the row has distinct words where the records have values."""
        values, misfits = self._values(cells), self._misfits(cells)
        words = {cell for cell in misfits if not is_quantity(cell)}
        # Numbers above columns of bits are names if they are many, or count the columns.
        numbers = set(filter(is_number, misfits))
        if len(numbers) >= 8 or (numbers and values[:4] in (list("0123"), list("1234"))):
            words = set(values)
        if not self._fills(cells) or any(self._recurs(cells, j) for j in self._labels):
            return False
        if len(words) >= 3 and 6 * len(words) >= 5 * len(values):
            return True
        # One or two words could be remarks in a record, such as "refused". So every cell must be
        # a word, and none may occur again further down.
        all_words = len(words) == len(values) and not words.issubset(BIT_WORDS)
        return all_words and not any(self._recurs(cells, j) for j in self._tests)

    def _is_comment(self, cells: list[str]) -> bool:
        return cells[0].startswith("# ") and len(self._misfits(cells)) == len(self._values(cells))

    def _is_unlike_records(self, cells: list[str]) -> bool:
        is_stub = not self._fills(cells) and all(map(self._fills, self._body))
        is_odd = self._has_odd_label(cells) or self._has_odd_numbers(cells)
        return is_stub or is_odd or bool(self._misfits(cells))

    def _has_odd_label(self, cells: list[str]) -> bool:
        """Whether a cell over a column of labels reads as its name, or as the lack of one."""
        values = self._values(cells)
        if 2 * len(set(values)) <= len(values) > 0:
            return False  # Its values repeat, as the names in a header would not.
        if not _cell(cells, 0) and all(cells[1 : self.filled]) and all(self._below(0)):
            return 0 in self._labels or len(set(self._below(0))) == len(self._body) > 9
        for j in self._labels:
            known = [cell for cell in self._below(j) if cell not in GAPS]
            if known and _cell(cells, j) not in GAPS and not self._recurs(cells, j):
                is_uniform = len(set(map(_shape, known))) <= max(len(known) / 10, len(known) > 2)
                if is_uniform or names_identifier(cells[j]):
                    return True
        return False

    def _has_odd_numbers(self, cells: list[str]) -> bool:
        """Whether the numbers follow a pattern that few records do, or lie far from all of them."""
        first = self._numbers(cells)
        if len(set(first)) < max(len(first), 2):
            return False
        records = [r for r in map(self._numbers, self._body) if len(r) == len(first)]
        if any(p(first) and 10 * sum(map(p, records)) < len(records) for p in _HEADER_PATTERNS):
            return True
        return len(records) > 9 and all(
            not 2 * min(column) - max(column) <= value <= 2 * max(column) - min(column)
            for value, column in zip(first, zip(*records, strict=True), strict=True)
        )

    def _recurs(self, cells: list[str], j: int) -> bool:
        """Whether the cell, or one that differs only in its digits, is also in a record."""
        others = {_shape(_cell(row, j)) for row in self._body if row != cells}
        return _cell(cells, j) not in GAPS and _shape(_cell(cells, j)) in others

    def _fills(self, cells: list[str]) -> bool:
        """Whether the row has something in most columns of values, and is not a lone title."""
        if self.filled == 1 or _fullness(cells) >= self.filled - 1:
            return True
        count = sum(bool(_cell(cells, j)) for j in self._tests)
        return 2 * count > len(self._tests) and _fullness(cells) > 0

    def _values(self, cells: list[str]) -> list[str]:
        return [cell for j in self._tests if (cell := _cell(cells, j)) not in GAPS]

    def _misfits(self, cells: list[str]) -> list[str]:
        """The row's cells that are not of the kind of value that their column holds."""
        tested = ((_cell(cells, j), fits) for j, fits in self._tests.items())
        return [cell for cell, fits in tested if cell not in GAPS and not fits(cell)]

    def _numbers(self, cells: list[str]) -> list[float]:
        texts = (cell.replace(",", ".") for cell in self._values(cells))
        return [float(t) for t in texts if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", t)]

    def _below(self, j: int) -> list[str]:
        return [_cell(row, j) for row in self._body]


def _cell(cells: list[str], j: int) -> str:
    return cells[j].strip().lower() if j < len(cells) else ""


def _fullness(cells: list[str]) -> int:
    """The number of cells that hold anything, but for the first, which a title has too."""
    return sum(map(bool, map(str.strip, cells[1:])))


def _test_for(cells: list[str]) -> Callable[[str], object] | None:
    """The test that a column's cells pass, or None for text."""
    if not cells:
        return None
    if kind := vector_kind(cells):
        return has_form[kind]
    if all(map(_is_digit, cells[:-1] if len(cells) > 8 else cells)):  # The last may be a total.
        return _is_digit
    if all(cell in BITS for cell in cells) or 2 * sum(c in BIT_WORDS for c in cells) > len(cells):
        return BITS.__contains__
    return is_quantity if 2 * sum(bool(is_quantity(c)) for c in cells) >= len(cells) else None


def _shape(text: str) -> str:
    """What is left of a cell when its digits are ignored; all e-mail addresses are alike."""
    return "@" if "@" in text else re.sub(r"\d+", "0", text)
