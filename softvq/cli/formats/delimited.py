"""The cells of a text table or a worksheet, in columns of text as it was typed.

Python's csv module reads the first rows, which show the separator and the header. Arrow parses
the body. It takes only rows of one length, so a ragged file is gathered row by row, as a sheet is.
"""

import csv
import itertools
import re
import statistics
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softvq._utils.extras import require
from softvq.cli.formats.cells import BRACKETED, is_value
from softvq.cli.formats.columns import holds_any, pa, pc, rows_reading
from softvq.cli.formats.input_file import HEAD_ROWS, Content, InputFile, first_lines, lines_of
from softvq.cli.formats.layout import Layout, Row
from softvq.cli.formats.workbooks import workbook_rows

LINE_END = r"\r\n|\r|\n"
_MAX_CELL_CHARACTERS = 2**31 - 1  # The csv module takes no higher limit on every platform.
_MAX_SCORED_CELLS = 4096  # So many show which of two separators leaves values whole.
_MAX_GATHERED_CELLS = 2**18  # So many are held as Python's strings at a time.
_BLOCK_BYTES = 2**23  # Arrow's own blocks are too small for tables with thousands of columns.
_ALIGNING_SPACES = (b"  ", b"\n ", b" \n", b" \r")  # Arrow would take each for a separator.
_BRACKETED = re.compile(rf"(?<![^,;|\s])(?:{BRACKETED})(?![^,;|\s])", re.IGNORECASE)
_PRINTED_VECTOR = re.compile(rf"\w*\(?(?:{BRACKETED})[^\r\n]*(\s*dtype=\w+\))?", re.IGNORECASE)
_QUOTE_ADVICE = "close or remove the quote, or add --no-quotes if the file puts no cell in quotes"


class Cells(NamedTuple):
    """The names in the header, the columns below it, and the line on which each row begins."""

    names: list[str] | None
    columns: list[Any]
    lines: NDArray[np.int64]
    separator: str | None = None


def read_sheet(file: InputFile, expected: Collection[str]) -> Cells:
    rows = list(workbook_rows(file))
    layout = Layout(rows[:HEAD_ROWS])
    names, n_above = layout.split(file, expected)
    return Cells(names, *_gather(rows, n_above, layout, file))


def read_text(file: InputFile, expected: Collection[str], bracketed: bool) -> Cells:
    """With `bracketed`, numbers in brackets are one cell, even without quotes around them."""
    content = file.content()
    top = first_lines(content)
    has_quotes = file.quotes is not False
    if bracketed and has_quotes and (quoted := list(map(_quote_brackets, top))) != top:
        content, top = "".join(map(_quote_brackets, lines_of(content))).encode(), quoted
    separator = file.separator or _find_separator(top, has_quotes)
    head = list(itertools.islice(_rows(content, separator, file), HEAD_ROWS))
    layout = Layout(head)

    def checked(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row.last_line > row.line and not file.quotes:
                _check_quotes(row, separator, layout)
            yield row

    list(checked(head))
    names, n_above = layout.split(file, expected)
    is_aligned = separator == " " and any(content.find(spaces) >= 0 for spaces in _ALIGNING_SPACES)
    if is_aligned or not (columns := _parse(content, n_above, separator, layout.width, file)):
        rows = checked(_rows(content, separator, file))
        return Cells(names, *_gather(rows, n_above, layout, file), separator)
    line_ends = np.zeros(len(columns[0]), np.int64)
    for column in columns if content.find(b'"') >= 0 else ():
        if holds_any(column, "\r\n"):
            line_ends += pc.count_substring_regex(column, LINE_END).to_numpy()
    last_lines = n_above + np.cumsum(line_ends + 1)
    lines, long = last_lines - line_ends, np.flatnonzero(line_ends)
    if len(long):
        cells = zip(*(column.take(long).to_pylist() for column in columns), strict=True)
        list(checked(map(Row, lines[long].tolist(), last_lines[long].tolist(), map(list, cells))))
    if len(empty := rows_reading(columns, [""] * len(columns))):
        filled = np.delete(np.arange(len(lines)), empty)
        columns, lines = [column.take(filled) for column in columns], lines[filled]
    return Cells(names, columns, lines, separator)


def _quote_brackets(line: str) -> str:
    """The line with quotes around vectors such as [1, 2], which many programs leave out."""
    if '"' in line or not any(bracket in line for bracket in "[({"):
        return line
    return _BRACKETED.sub(r'"\g<0>"', line)


def _find_separator(sample: list[str], has_quotes: bool) -> str:
    """The separator that gives the most rows of one length.

    Of several such, it is the one that leaves the most text in cells that read as values.
    """
    # The odd pieces are within quotes, where nothing separates cells or ends a row.
    pieces = "".join(sample).split('"') if has_quotes else ["".join(sample)]
    body, fits = sample[len(sample) // 2 :], {}
    for separator in "\t;|,":  # A tie goes to the first: commas also occur inside numbers.
        hidden, bare = str.maketrans("", "", separator + "\r\n"), pieces.copy()
        bare[1:-1:2] = [piece.translate(hidden) for piece in pieces[1:-1:2]]
        lines = "".join(bare).splitlines()
        counts = [line.count(separator) for line in lines]
        if lines and (usual := statistics.median_high(counts[len(lines) // 2 :])):
            fits[separator] = (counts.count(usual), lines)
    if fits and "," not in sample[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", x) for x in body):
        raise ValueError(
            "its commas may be decimal marks or separators; add --separator ';' if it has one "
            "column, or --separator , if it has two"
        )
    if not fits:
        return " " if body and all(len(line.split()) > 1 for line in body) else ","

    def score(separator: str) -> tuple[int, int]:
        count, lines = fits[separator]
        cells = separator.join(lines).split(separator) if len(fits) > 1 else []
        return count, sum(
            len(cell.strip()) for cell in cells[-_MAX_SCORED_CELLS:] if is_value(cell)
        )

    return max(fits, key=score)


def _rows(content: Content, separator: str, file: InputFile) -> Iterator[Row]:
    """The rows that hold anything."""
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    lines = lines_of(content)
    reader = csv.reader(
        (f"{line.strip()}\n" for line in lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=separator == " ",
        quoting=csv.QUOTE_NONE if file.quotes is False else csv.QUOTE_MINIMAL,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {line} has a stray quote; {_QUOTE_ADVICE}") from None


def _parse(
    content: Content, n_above: int, separator: str, width: int, file: InputFile
) -> list[Any]:
    """The columns below the first lines, with empty rows too; none if the rows are ragged."""
    arrow_csv, names = require("pyarrow.csv", "cli"), list(map(str, range(width)))
    has_quotes = file.quotes is not False and content.find(b'"') >= 0
    source = arrow_csv.ReadOptions(skip_rows=n_above, column_names=names, block_size=_BLOCK_BYTES)
    syntax = arrow_csv.ParseOptions(
        delimiter=separator,
        quote_char=has_quotes and '"',
        newlines_in_values=has_quotes,
        ignore_empty_lines=False,
    )
    types = dict.fromkeys(names, pa.string())
    as_typed = arrow_csv.ConvertOptions(check_utf8=False, column_types=types)
    try:
        return arrow_csv.read_csv(pa.BufferReader(content), source, syntax, as_typed).columns
    except pa.ArrowInvalid:
        return []


def _gather(
    rows: Iterable[Row], n_above: int, layout: Layout, file: InputFile
) -> tuple[list[Any], NDArray[np.int64]]:
    """The columns and line numbers of the records, with trailing separators added or removed."""
    width, lines, ragged, batches = layout.width, [], [], [pa.array([], pa.large_string())]
    records = (row for row in rows if row.line > n_above)
    while batch := list(itertools.islice(records, _MAX_GATHERED_CELLS // width + 1)):
        lines += [row.line for row in batch]
        ragged += [
            r for r in batch if len(r.cells) < layout.filled or "".join(r.cells[width:]).strip()
        ]
        cells = [cell for row in batch for cell in (row.cells + [""] * width)[:width]]
        batches.append(pa.array(cells, pa.large_string()))
    if ragged:
        count = len(ragged[0].cells)
        spans = [line for row in ragged for line in range(row.line, row.last_line + 1)]
        raise ValueError(
            f"line {ragged[0].line} has {count} cell{'s' * (count > 1)} where most rows have "
            f"{width}; {file.correct_or_drop(spans)}"
        )
    grid, starts = pa.concat_arrays(batches), np.arange(len(lines)) * width
    return [grid.take(starts + j) for j in range(width)], np.array(lines, np.int64)


def _check_quotes(row: Row, separator: str, layout: Layout) -> None:
    """Stop at a row of several lines if they are whole records, joined by two stray quotes."""
    cells = (
        cell
        if re.search(LINE_END, cell) and not _PRINTED_VECTOR.fullmatch(cell)
        else re.sub(f"{LINE_END}|{re.escape(separator)}", "", cell)
        for cell in row.cells
    )
    lines = re.split(LINE_END, separator.join(cells))
    split = (line.split(separator.strip(" ") or None) for line in lines)
    # One line may look like a record just because it has the row's own values.
    if sum(map(layout.could_be_record, split)) > layout.could_be_record(row.cells):
        raise ValueError(
            f"line {row.line} has a stray quote, which joins the lines up to {row.last_line} into "
            f"one cell; {_QUOTE_ADVICE}"
        )
