"""Finding the rows below a header that seem not to be records: notes, units and totals.

Nothing is left out on the word of these checks. The command stops and names the rows, so a false
alarm costs one option.
"""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._utils.identifiers import names_identifier
from softvq.cli.formats.cells import GAPS, WORD_FROM, is_value
from softvq.cli.formats.columns import Column, among, is_text, plain_texts, rows_reading
from softvq.cli.formats.input_file import HEAD_ROWS

_MIN_SUMMED_COLUMNS = 3  # A long table shows a total in so many columns.
_MAX_SUMMED_CELLS = 2**12  # A short one needs more columns, up to so many cells.
_MAX_FOOTER_ROWS = 8  # A sum or a mean may be followed by other statistics.
_MIN_TERMS = 3  # Among fewer numbers, one is too often the sum of the others.
_ROUNDING = 0.005  # A sum may differ by this share from the sum of its rounded terms.
_MAX_MEAN_PRECISION = 1e-4  # In standard deviations, multiplied over the columns.
_is_statistic = re.compile(r"((grand |sub-?)?totals?|sum|mean|average|median)\W*").fullmatch

Values = NDArray[np.float64]


def notes_and_headers(columns: list[Column], has_header: bool) -> list[int]:
    """The rows of text that are a note, the header again, or units in place of values."""
    rows = _notes(*columns)
    if has_header:
        named = [column for column in columns if not column.is_index]
        if all(c.values is None or is_value(c.name) or c.name.lower() in GAPS for c in named):
            rows += rows_reading([c.cells for c in named], [c.name for c in named]).tolist()
        # Units stand right below the header. They have no value, and no label as a record would.
        labels = [column for column in columns if column.values is None and column.stray is None]
        first = {column: column.cells[0].as_py().strip().lower() for column in columns}
        if labels and GAPS.issuperset(map(first.get, labels)) and len(labels) < len(columns):
            rows += [] if any(map(is_value, first.values())) else [0]
    return sorted(set(rows))


def _notes(first: Column, *others: Column) -> list[int]:
    """The rows that hold only a first cell, of a form that it has in no fuller row."""
    lone = rows_reading([column.cells for column in others], [""] * len(others))
    if not 0 < len(lone) < len(first.cells):
        return []
    full = np.delete(np.arange(len(first.cells)), lone)
    sample = plain_texts(first.cells.take(full[:: len(full) // HEAD_ROWS + 1])).to_pylist()
    usual = set(map(_form, sample))
    texts = zip(lone.tolist(), plain_texts(first.cells.take(lone)).to_pylist(), strict=True)
    return [row for row, t in texts if not (_form(t) in usual or t in GAPS or is_value(t))]


def _form(text: str) -> str:
    """What "p7" and "mol120" have in common, or "ann lee" and "bo wu"."""
    return re.sub(r"[^\s#:=]+", lambda word: "0" if re.search("[0-9]", word[0]) else "a", text)


def totals(columns: list[Column]) -> list[int]:
    """The rows of a table that seem to be statistics of others, by their numbers or their label."""
    n_rows = len(columns[0].cells)
    measured = (c for c in columns if not (c.is_index or names_identifier(c.name)))
    rows = summary_rows((c.values for c in measured if c.values is not None), n_rows)
    # A published total may not add up, because it counts rows that were withheld.
    if labels := next((c for c in columns if c.values is None and is_text(c.cells)), None):
        start = max(n_rows - _MAX_FOOTER_ROWS, 0)
        for row, label in enumerate(plain_texts(labels.cells[start:]).to_pylist(), start):
            if _is_statistic(label) and among(plain_texts(labels.cells), [label]).sum() == 1:
                rows.append(row)
    return sorted(set(rows))


def summary_rows(columns: Iterable[NDArray[Any]], n_rows: int) -> list[int]:
    """`totals`, for these columns of numbers."""
    count = max(_MIN_SUMMED_COLUMNS, _MAX_SUMMED_CELLS // n_rows)
    if not (parts := list(itertools.islice(columns, count))):
        return []
    values = np.array(parts, np.float64).T
    known = (values > -WORD_FROM) & (values < WORD_FROM)  # Neither gaps nor hashes are summed.
    np.copyto(values, 0, where=~known)
    if found := _subtotals(values, known):
        return found
    sums, counts = values.sum(axis=0), np.array(list(map(np.count_nonzero, known.T)))
    for row in range(max(n_rows - _MAX_FOOTER_ROWS, 2), n_rows):
        above = sums - values[row:].sum(axis=0), counts - known[row:].sum(axis=0)
        if _sums_up(values, known, row, *above):
            return list(range(row, n_rows))
    # Anywhere else, a sum shows as the largest value of a column.
    largest = {int(c.argmax() if c.sum() > 0 else c.argmin()) for c in values.T}
    return [r for r in largest if _sums_up(values, known, r, sums - values[r], counts - 1)][:1]


def _is_sum(row: Values, sums: Values) -> NDArray[np.bool_]:
    return (row != 0) & (np.abs(row - sums) <= _ROUNDING * np.abs(row))


def _is_mostly_sum(row: Values, sums: Values, given: NDArray[np.bool_]) -> bool:
    return bool(2 * _is_sum(row, sums).sum() > (given & ((row != 0) | (sums != 0))).sum())


def _sums_up(
    values: Values, known: NDArray[np.bool_], at: int, sums: Values, counts: NDArray[np.int64]
) -> bool:
    """Whether most of a row's cells are these sums, or all are these sums or their means."""
    row, given = values[at], known[at]
    decimals = [len(np.format_float_positional(x, 6, trim="-").partition(".")[2]) for x in row]
    unit = 10.0 ** -np.array(decimals)
    is_sum = _is_sum(row, sums)
    is_mean = given & (np.abs(row - sums / np.maximum(counts, 1)) <= 0.501 * unit)
    if not _is_mostly_sum(row, sums, given) and ((is_sum | is_mean) != given).any():
        return False
    # A sum that another row reaches, or a mean of few digits, is just what a record could hold.
    terms = np.abs(np.delete(values[:, is_sum], at, axis=0))
    if np.count_nonzero(terms[:, np.abs(row[is_sum]) > terms.max(axis=0, initial=0)]) >= _MIN_TERMS:
        return True
    spread = values[:, is_mean].std(axis=0, where=known[:, is_mean])
    precision = np.prod(unit[is_mean] / np.maximum(spread, unit[is_mean]))
    return bool(precision <= _MAX_MEAN_PRECISION and counts[is_mean].min() >= _MIN_TERMS)


def _subtotals(values: Values, known: NDArray[np.bool_]) -> list[int]:
    """The sums, if the table is made of two or more runs of rows with its sum below each."""
    lead = values[:, np.abs(values[-1]).argmax()]
    running = np.r_[0, np.cumsum(lead)]
    has_grand_total = len(lead) > 1 and _is_sum(2 * lead[-1], running[-2])
    found: list[int] = []
    row, n_alone = len(lead) - 1 - int(has_grand_total), 0
    # In a run of one row the sum is a copy, which proves nothing, so there may be only a few.
    while row > 0 and 2 * n_alone <= len(found) + 1:
        start = int(np.abs(running[:row] - (running[row] - lead[row])).argmin())
        if not _is_mostly_sum(values[row], values[start:row].sum(axis=0), known[row]):
            break
        n_alone += int(np.count_nonzero(lead[start:row]) < 2)
        found, row = [row, *found], start - 1
    is_whole = row == -1 and len(found) - n_alone > 1
    return found + [len(lead) - 1] * int(has_grand_total) if is_whole else []
