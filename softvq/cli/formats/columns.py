"""A column's cells as bits, numbers, identifiers or text."""

import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._utils.extras import require
from softvq._utils.identifiers import is_identifier, names_identifier
from softvq.cli.formats.cells import (
    BITS,
    DASHES,
    GAPS,
    GROUPING,
    QUANTITY,
    is_quantity,
    number_pattern,
)
from softvq.cli.formats.input_file import InputFile

pa = require("pyarrow", "cli")
pc = require("pyarrow.compute", "cli")

SAMPLE_CELLS = 64  # A column's kind is judged from so many cells, taken from all over it.
_IDENTIFIER_PROBE_ROWS = 4096  # Most columns show within so many rows that they do not name rows.
_MAX_SPELLINGS = 16  # A column with so few different cells is read by reading each of them once.
_TYPED_GAPS = {spell(gap) for gap in GAPS for spell in (str.lower, str.upper, str.title)}
_OTHER_MARK = {".": ",", ",": "."}
_is_number = {mark: re.compile(number_pattern(mark)).match for mark in _OTHER_MARK}


@dataclass(eq=False)
class Column:
    """One column of a table."""

    name: str
    position: int  # Its place in the file, from 1.
    cells: Any  # An Arrow array, as typed.
    values: NDArray[Any] | None = None  # One number a row, NaN for a gap; None for text.
    stray: int | None = None  # The first row that is not a number, where most are.
    is_index: bool = False  # The file itself marks it as the rows' names.
    has_leading_zeros: bool = False
    sample: list[str] = field(default_factory=list)  # Some plain texts that are not gaps.

    def _holds_only(self, test: Callable[[NDArray[Any]], NDArray[np.bool_]]) -> bool:
        """Whether all values are gaps or pass the test. The first few usually settle it."""
        parts = () if self.values is None else (self.values[:SAMPLE_CELLS], self.values)
        return bool(parts) and all((test(part) | (part != part)).all() for part in parts)

    def is_empty(self) -> bool:
        return self._holds_only(lambda values: values != values)

    def is_bits(self) -> bool:
        return self._holds_only(lambda values: (values == 0) | (values == 1))

    def is_identifier(self, first: bool, alone: bool) -> bool:
        """Whether these are numbers that name rows.

        `first` says that this is the first column of numbers, `alone` that it is the only one.
        """
        if self.is_index or self.values is None:
            return self.is_index
        marked, start = self.has_leading_zeros, self.values[:_IDENTIFIER_PROBE_ROWS]
        # The rule sorts the whole column, so the first rows rule out what they can: fractions, and
        # numbers that repeat, which only a name or leading zeros make an identifier.
        if not (marked or names_identifier(self.name)) and (
            (start > np.floor(start)).any() or np.unique(start, equal_nan=False).size < start.size
        ):
            return False
        return is_identifier(self.name, self.values, first=first, alone=alone, marked=marked)


def read_values(columns: list[Column], file: InputFile, separator: str | None) -> None:
    """Fill in the columns' values, and what else their cells tell.

    A number such as 1.234 reads with either decimal mark. It follows the user's word, or else the
    other columns, or else is a plain decimal unless something hints at thousands.
    """
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow lets go of the GIL.
        marks = list(pool.map(lambda column: _read(column, file), columns))
    evident = {mark for mark in marks if len(mark) == 1}
    for column, mark in zip(columns, marks, strict=True):
        in_doubt = len(mark) == 2 and evident != {"."}
        if in_doubt and (evident == {","} or _hints_at_thousands(column, separator)):
            _settle_mark(column, file, is_comma=evident == {","})
        if column.values is not None:
            column.values = file.recode(column.values)


def _settle_mark(column: Column, file: InputFile, is_comma: bool) -> None:
    """Read a column again with decimal commas, or stop if that is as likely to be right."""
    by_point, by_comma = column.values, _numbers(column.cells, ",", file)
    if by_comma is None or by_point is None:
        return
    if not is_comma and (differs := abs(by_comma - by_point) > 0).any():
        raise ValueError(
            f"{column.cells[differs.argmax()].as_py()!r} in column {column.name!r} may hold a "
            "decimal mark or a thousands separator; add --decimal point or --decimal comma"
        )
    column.values = by_comma


def _read(column: Column, file: InputFile) -> str:
    """Read the column's numbers. Return the decimal marks that suit it, if it has a use for any."""
    if isinstance(column.cells, pa.ChunkedArray):
        column.cells = column.cells.combine_chunks()
    cells = column.cells
    if pa.types.is_boolean(cells.type) or pa.types.is_decimal(cells.type):
        cells = cells.cast("float64")
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        column.values = (cells.fill_null(0) if "" in file.zero else cells).to_numpy(False)
    if not is_text(cells):
        return ""
    unread = GAPS.union(file.na, file.zero)
    column.sample = sample = _sample(cells, unread)
    marks = "".join(m for m in file.decimal or ".," if all(map(_is_number[m], set(sample))))
    if not marks and 2 * sum(t in BITS or bool(is_quantity(t)) for t in sample) <= len(sample):
        return ""
    if set(sample) == {"0", "1"} and not cells.null_count:
        with contextlib.suppress(pa.ArrowInvalid):  # Plain bits read in half the time.
            cells[: 4 * SAMPLE_CELLS].cast("bool")
            column.values = cells.cast("bool").to_numpy(False).view(np.uint8)
            return ""
    texts, rows = cells, slice(None)
    if len(set(sample)) <= _MAX_SPELLINGS < len(sample) or set(sample) <= BITS.keys():
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        texts, rows = encoded.dictionary, encoded.indices.to_numpy()
        if (bits := _bits(texts, file)) is not None:
            column.values = bits.take(rows)
            return ""
    for at, mark in enumerate(marks):
        if (values := _numbers(texts, mark, file)) is not None:
            column.values = values[rows]
            if not any(mark in text for text in sample):
                bare = pc.utf8_ltrim_whitespace(texts) if holds_any(texts, " \t") else texts
                zeros = as_mask(pc.starts_with(bare, "0"))
                column.has_leading_zeros = bool((values[zeros] >= 1).any())
            return marks[at:] if holds_any(texts, ".,") else ""
    texts = plain_texts(cells)
    readable = [matches(texts, number_pattern(mark)) for mark in file.decimal or ".,"]
    good = max(*readable, among(texts, BITS), key=np.sum)
    column.stray = int(np.argmin(good | among(texts, unread)))
    return ""


def _sample(cells: Any, unread: Collection[str]) -> list[str]:
    def spread(cells: Any) -> list[str]:
        some = cells.take(np.arange(0, len(cells), len(cells) // SAMPLE_CELLS + 1)).to_pylist()
        return [text for cell in some if (text := (cell or "").strip().lower()) not in unread]

    if 4 * len(sample := spread(cells)) >= min(len(cells), SAMPLE_CELLS):
        return sample
    return spread(cells.filter(~among(plain_texts(cells), unread)))


def _bits(texts: Any, file: InputFile) -> NDArray[Any] | None:
    """The bit that each text spells, or None if any is neither a bit nor a gap."""
    words = [(text or "").strip().lower() for text in texts.to_pylist()]
    zeros = [*file.zero, *(DASHES if "+" in words else ())]
    meaning = dict.fromkeys(GAPS, np.nan) | BITS | dict.fromkeys(zeros, 0)
    meaning |= dict.fromkeys(file.na, np.nan)
    if not meaning.keys() >= set(words):
        return None
    bits = np.array([meaning[word] for word in words], np.float32)
    return bits if np.isnan(bits).any() else bits.astype(np.uint8)


def _numbers(texts: Any, mark: str, file: InputFile) -> NDArray[np.float64] | None:
    """The numbers that the texts spell with this decimal mark, or None if any is not one."""
    if not file.zero and not holds_any(texts, _OTHER_MARK[mark]):
        # Nearly all files have plain numbers and gaps, which read several times as fast.
        for gaps in ((), _TYPED_GAPS):
            if (values := _cast(texts, mark, gaps)) is not None:
                return values
    texts, grouping = plain_texts(texts), GROUPING + _OTHER_MARK[mark]
    zero = among(texts, file.zero)
    unread = among(texts, GAPS.union(file.na)) | zero
    if not (matches(texts, number_pattern(mark)) | unread).all():
        return None
    texts = pc.replace_substring_regex(pc.if_else(unread, None, texts), f"[{grouping}]", "")
    values = _cast(pc.replace_substring(texts, "−", "-"), mark)
    return None if values is None else np.where(zero, 0, values)


def _cast(texts: Any, mark: str, gaps: Collection[str] = ()) -> Any:
    """Plain numbers as an array of float64, or None if any text is neither that nor a gap."""
    try:
        # Each cell that fails takes long, so a few are tried first.
        for part in (texts[: 4 * SAMPLE_CELLS], texts):
            part = pc.if_else(among(part, gaps), None, part) if gaps else part
            values = (part if mark == "." else pc.replace_substring(part, ",", ".")).cast("float64")
    except pa.ArrowInvalid:
        return None
    return values.to_numpy(False)


def _hints_at_thousands(column: Column, separator: str | None) -> bool:
    """Whether a column whose every point has three digits after it may be grouped by points."""
    if separator == ";" or holds_any(column.cells, ","):
        return True
    # Fixed decimals would give 950 as 950.000, and would not end in 0 every time.
    whole = ~as_mask(pc.match_substring(column.cells, ".")) & (abs(column.values) > 0)  # type: ignore[arg-type]
    pointed = [text for text in column.sample if "." in text]
    all_round = len(pointed) > 2 and all(text.endswith("0") for text in pointed)
    return separator is not None and bool(whole.any() or all_round)


def presence(column: Column, file: InputFile) -> NDArray[np.float32] | None:
    """A column of words as bits: 0 for the words of --zero, and 1 for any other but a gap.

    None if it also holds other numbers, for then a word is a mistake.
    """
    texts = plain_texts(column.cells)
    zero = among(texts, file.zero)
    gap = among(texts, GAPS.union(file.na)) & ~zero
    if 2 * matches(texts, QUANTITY)[~zero & ~gap].sum() > (~zero & ~gap).sum():
        return None
    return np.where(gap, np.nan, ~zero).astype(np.float32)


def rows_reading(columns: Sequence[Any], texts: Sequence[str]) -> NDArray[np.intp]:
    """The rows in which each of these arrays holds its own one of `texts`, but for outer spaces."""
    rows = None
    for cells, text in zip(columns, texts, strict=True):
        cells = cells if rows is None else cells.take(rows)
        if text:
            found = as_mask(pc.equal(pc.utf8_trim_whitespace(cells), text))
        else:  # This makes no copy of the text.
            found = as_mask(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)))
        if not len(rows := np.flatnonzero(found) if rows is None else rows[found]):
            break
    return np.empty(0, np.intp) if rows is None else rows


def plain_texts(cells: Any) -> Any:
    """The cells as trimmed, lower-case text."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast("large_string").fill_null("")))


def is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def holds_any(texts: Any, characters: str) -> bool:
    """False if none of the characters occurs. A search of all bytes is quicker than one by cell."""
    chunks = (np.frombuffer(c.buffers()[2], np.uint8) for c in getattr(texts, "chunks", [texts]))
    return any((chunk == mark.encode()[-1]).any() for chunk in chunks for mark in characters)


def matches(texts: Any, pattern: str) -> NDArray[np.bool_]:
    return as_mask(pc.match_substring_regex(texts, pattern))


def as_mask(flags: Any) -> NDArray[np.bool_]:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def among(texts: Any, words: Collection[str]) -> NDArray[np.bool_]:
    return as_mask(pc.is_in(texts, pa.array(list(words), texts.type)))
