"""Telling titles, the header and records apart.

Rows further down show which columns hold values (bits, numbers or vectors), and each row at the
top is tested against those. It is taken as the header only if it cannot be a record, and as a
record only if nothing marks it as a header. In between we stop and ask, because `anonymize` would
publish a record that was taken for the header.
"""

import re
import statistics
from collections.abc import Callable, Collection
from itertools import pairwise

from softvq._utils.identifiers import names_identifier
from softvq.cli.formats.cells import (
    BIT_WORDS,
    BITS,
    GAPS,
    has_form,
    is_number,
    is_quantity,
    is_value,
    vector_kind,
)
from softvq.cli.formats.rows import Row

MAX_TITLES = 30
_PROSE = re.compile(r"^#|[a-z] ?[:=]|\S+ \S+ \S")
_is_digit = re.compile("[01]([.,]0+)?").fullmatch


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
        self._head = head
        body = head[min(len(head) // 2, MAX_TITLES) :]
        lengths = [len(row.cells) for row in body]
        self.width = max(statistics.multimode(lengths))
        self._body = [self._plain(row) for row in body]
        self._known = [[c for c in col if c not in GAPS] for col in zip(*self._body, strict=True)]
        self._kinds = {j: kind for j, cells in enumerate(self._known) if (kind := _kind(cells))}
        self.filled = 1 + max((j for j, cells in enumerate(self._known) if cells), default=0)

    def split(self, header: bool | None, expected: Collection[str]) -> tuple[Row | None, int]:
        """The header, if there is one, and the number of rows before the first record.

        `header` is what the user said, and `expected` are names that the header would hold.
        """
        if header is False:
            return None, 0
        top = self._head[: MAX_TITLES + 1]
        wanted = {name.lower() for name in expected}
        for at, row in enumerate(top):
            if wanted and wanted <= {cell.strip().lower() for cell in row.cells}:
                return row, at + 1
        if not self._kinds and not header:
            raise ValueError(
                "found no records with a column of bits or numbers. If the first row names the "
                "columns, add --header; if it is a record, --no-header"
            )
        first = next((r for r in top if not (self.is_note(r) or self._stands_apart(r))), top[0])
        found = first if header and self._fills(first) else self._find_header(top)
        if found or header:
            return found or first, top.index(found or first) + 1
        if self._is_stub(first):
            raise ValueError(
                f"line {first.line} may be a title or a record with gaps; "
                f"add --skip {first.line} if it is a title, or --no-header if it is a record"
            )
        misfits = self._misfits(first)
        if misfits or self._odd_labels(first) or self._odd_numbers(first):
            odd = f", which holds {misfits[0][:40]!r}," if misfits else ""
            skip = f" with --skip {first.line - 1}" if first is not top[0] else ""
            raise ValueError(
                f"cannot tell whether line {first.line}{odd} is a header; add --header if it "
                f"names the columns, or --no-header{skip} if it is a record"
            )
        return None, top.index(first)

    def is_note(self, row: Row) -> bool:
        """Whether the row is a title, comment or footnote: one cell, unlike its column."""
        if row.cells[0].startswith("# "):
            return not self._has_values(row)
        if self.width == 1 or len(row.cells) - row.cells.count("") != 1:
            return False
        j, text = next((j, cell.strip().lower()) for j, cell in enumerate(row.cells) if cell)
        if j in self._kinds:
            return not (text in GAPS or is_value(text))
        others = [r[j] for r in self._body if j < self.width and sum(map(bool, r)) > 1]
        return bool(_PROSE.search(text)) and (
            len(row.cells) < self.filled or not any(map(_PROSE.search, others))
        )

    def is_units(self, row: Row) -> bool:
        """Whether a row under the header gives units: it has no label and no value."""
        labels = (cell for j, cell in enumerate(self._plain(row)) if j not in self._kinds)
        return (
            self.width > len(self._kinds) and GAPS.issuperset(labels) and not self._has_values(row)
        )

    def _has_values(self, row: Row) -> bool:
        cells = self._plain(row)
        return any(is_value(cells[j]) for j in self._kinds)

    def _stands_apart(self, row: Row) -> bool:
        """Whether the row is a lone cell of text with an empty line below it."""
        cells = self._plain(row)
        alone = self.width > 1 and not any(cells[1:]) and not self._has_values(row)
        return (
            alone and all(r.line != row.line + 1 for r in self._head) and not self._recurs(cells, 0)
        )

    def _find_header(self, top: list[Row]) -> Row | None:
        candidates = []
        for row in top:
            if self._is_header(row):
                candidates.append(row)
            elif self._fills(row) and not self._misfits(row):
                break  # a record
        if not candidates:
            return None
        most = max(sum(map(bool, self._plain(row))) for row in candidates)
        *others, last = (row for row in candidates if sum(map(bool, self._plain(row))) == most)
        if others and others[-1].line == last.line - 1:
            raise ValueError(
                f"lines {last.line - 1} and {last.line} both look like a header; add "
                f"--skip {last.line - 1} if the first is a title, or else delete the second"
            )
        return last

    def _is_header(self, row: Row) -> bool:
        """Whether the row has distinct words where the records have values."""
        cells, misfits = self._plain(row), self._misfits(row)
        names = {cell for cell in misfits if not is_quantity(cell)}
        values = [cells[j] for j in self._kinds if cells[j] not in GAPS]
        # Numbers above columns of bits are names if they are many, or count the columns.
        numbers = set(filter(is_number, misfits))
        if len(numbers) >= 8 or (numbers and values[:4] in (list("0123"), list("1234"))):
            names = set(values)
        if any(self._recurs(cells, j) for j in range(self.width) if j not in self._kinds):
            return False
        if len(names) >= 3 and 6 * len(names) >= 5 * len(values):
            return 2 * len(values) > len(self._kinds)
        # One or two words could be remarks in a record, such as "refused". So every cell must be
        # a word, and none may occur again further down.
        return (
            not names.issubset(BIT_WORDS)
            and len(names) == len(values)
            and (2 * len(values) > len(self._kinds) or all(cells[1 : self.filled] or [""]))
            and not any(self._recurs(cells, j) for j in self._kinds)
        )

    def _recurs(self, cells: list[str], j: int) -> bool:
        """Whether the cell, or one that differs only in its digits, is also in a record."""
        shape = _shape(cells[j])
        return cells[j] not in GAPS and any(
            _shape(row[j]) == shape for row in self._body if row != cells
        )

    def _fills(self, row: Row) -> bool:
        """Whether the row has something in most columns of bits and numbers."""
        cells = self._plain(row)
        return 2 * sum(bool(cells[j]) for j in self._kinds) > len(self._kinds)

    def _misfits(self, row: Row) -> list[str]:
        """The row's cells that are not of the kind of value that their column holds."""
        cells = self._plain(row)
        return [
            cells[j]
            for j, fits in self._kinds.items()
            if cells[j] not in GAPS and not fits(cells[j])
        ]

    def _is_stub(self, row: Row) -> bool:
        """Whether the row ends within its first half, as no record below does."""
        half = max(self.filled // 2, 1)
        ended = len(row.cells) < self.filled or not any(self._plain(row)[half:])
        return self.filled > 1 and ended and all(any(cells[half:]) for cells in self._body)

    def _odd_labels(self, row: Row) -> bool:
        """Whether a cell over a column of text reads as its name."""
        cells = self._plain(row)
        values = [cells[j] for j in self._kinds if cells[j] not in GAPS]
        if 2 * len(set(values)) <= len(values) > 0:
            return False  # Its values repeat, as the names in a header would not.
        if not cells[0] and all(cells[1 : self.filled]) and all(r[0] for r in self._body):
            return 0 not in self._kinds or len(set(self._known[0])) == len(self._body) > 9
        for j, known in enumerate(self._known):
            if j in self._kinds or cells[j] in GAPS or not known or self._recurs(cells, j):
                continue
            uniform = len(set(map(_shape, known))) <= max(len(known) / 10, len(known) > 2)
            if uniform or names_identifier(cells[j]):
                return True
        return False

    def _odd_numbers(self, row: Row) -> bool:
        """Whether the row's numbers look like column numbers, years or wavelengths.

        They do if they follow a pattern that few records follow, or lie far outside all of them.
        """
        first = self._numbers(self._plain(row))
        if len(set(first)) < max(len(first), 2):
            return False
        records = [r for r in map(self._numbers, self._body) if len(r) == len(first)]
        if any(p(first) and 10 * sum(map(p, records)) < len(records) for p in _HEADER_PATTERNS):
            return True
        return len(records) > 9 and all(
            not 2 * min(column) - max(column) <= value <= 2 * max(column) - min(column)
            for value, column in zip(first, zip(*records, strict=True), strict=True)
        )

    def _numbers(self, cells: list[str]) -> list[float]:
        texts = (cells[j].replace(",", ".") for j in self._kinds)
        return [float(t) for t in texts if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", t)]

    def _plain(self, row: Row) -> list[str]:
        cells = [cell.strip().lower() for cell in row.cells[: self.width]]
        return cells + [""] * (self.width - len(cells))


_HEADER_PATTERNS: list[Callable[[list[float]], bool]] = [
    lambda v: all(x.is_integer() for x in v),
    lambda v: all(1900 <= x <= 2100 for x in v),
    lambda v: v == list(range(len(v))),
    lambda v: len(v) >= 3 and len({round(b - a, 9) for a, b in pairwise(v)}) == 1,
    lambda v: len(v) >= 6 and sorted(v) in (v, v[::-1]),
]


def _kind(cells: list[str]) -> Callable[[str], object] | None:
    """The test that a column's cells pass, or None for text."""
    if not cells:
        return None
    if kind := vector_kind(cells):
        return has_form[kind]
    if all(map(_is_digit, cells[:-1] if len(cells) > 8 else cells)):  # the last may be a total
        return _is_digit
    if all(cell in BITS for cell in cells) or 2 * sum(c in BIT_WORDS for c in cells) > len(cells):
        return BITS.__contains__
    return is_quantity if 2 * sum(bool(is_quantity(c)) for c in cells) >= len(cells) else None


def _shape(text: str) -> str:
    """What is left of a cell when its digits are ignored; all e-mail addresses are alike."""
    return "@" if "@" in text else re.sub(r"\d+", "0", text)
