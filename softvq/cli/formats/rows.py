"""The rows of a delimited text file or a workbook, as the text that was typed."""

import csv
import datetime
import gzip
import itertools
import re
import statistics
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from softvq._utils.extras import require
from softvq.cli.formats import is_gzipped
from softvq.cli.formats.cells import BRACKETED, is_value

SAMPLE = 200  # rows from which a table's layout is judged
MAX_CHARACTERS = 2**24  # in a line
_BRACKETED = re.compile(rf"(?<![^,;|\s])(?:{BRACKETED})(?![^,;|\s])", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def text_lines(path: Path, encoding: str, skip: int = 0) -> Iterator[str]:
    """The lines of a text file, gzipped or not, after the first `skip`, with their ends."""
    advice = "save it as UTF-8, or name its encoding, such as --encoding cp1252 or utf-16"
    opener: Any = gzip.open if is_gzipped(path) else open
    with opener(path, "rt", encoding=encoding, newline="") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS), ""), 1):
                if len(line) == MAX_CHARACTERS:
                    raise ValueError(f"line {number} is over {MAX_CHARACTERS:,} characters long")
                if "\0" in line:
                    raise ValueError(f"line {number} holds a NUL byte; if this is text, {advice}")
                if number > skip:
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise ValueError(f"this is not {encoding} text; {advice}") from None
        except (EOFError, zlib.error) as error:
            raise ValueError(f"this gzip file is cut short or damaged ({error})") from None


def quote_brackets(line: str) -> str:
    """The line with quotes around vectors such as [1, 2], which many programs leave out."""
    if '"' in line or not any(bracket in line for bracket in "[({"):
        return line
    return _BRACKETED.sub(r'"\g<0>"', line)


def find_separator(lines: Iterable[str]) -> str:
    """The separator that gives the most rows of one length.

    Of several such, it is the one that leaves the most text in cells that read as values.
    """
    sample = list(itertools.islice(filter(str.strip, lines), SAMPLE))
    body = sample[len(sample) // 2 :]
    scores = {}
    for separator in "\t;|,":  # A tie goes to the first: commas also occur inside numbers.
        rows = [line.split(separator) for line in _without_quoted(sample, separator)]
        widths = [len(row) for row in rows]
        if rows and (width := statistics.median_high(widths[len(rows) // 2 :])) > 1:
            readable = sum(len(cell.strip()) for row in rows for cell in row if is_value(cell))
            scores[separator] = (widths.count(width), readable)
    if scores and "," not in sample[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", x) for x in body):
        raise ValueError(
            "its commas may be decimal marks or separators; add --separator ';' if it has one "
            "column, or --separator , if it has two"
        )
    if scores:
        return max(scores, key=scores.__getitem__)
    return " " if body and all(len(line.split()) > 1 for line in body) else ","


def _without_quoted(lines: list[str], separator: str) -> list[str]:
    """The lines with quotes removed, and with no separator or line end inside a quoted cell."""
    hide = str.maketrans("", "", separator + '"\r\n')
    return re.sub('"[^"]*"', lambda quoted: quoted[0].translate(hide), "".join(lines)).splitlines()


def delimited_rows(lines: Iterable[str], separator: str, skip: int) -> Iterator[Row]:
    """The rows that hold anything; `skip` is the number of lines before `lines`."""
    aligned = separator == " "
    csv.field_size_limit(MAX_CHARACTERS)
    reader = csv.reader(
        map(str.strip, lines) if aligned else lines,
        delimiter=separator,
        skipinitialspace=aligned,
        strict=True,
    )
    line = skip + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a stray quote or an overlong cell ({error})") from None


def workbook_rows(path: Path, sheet: str | None, skip: int) -> Iterator[Row]:
    """The rows of one sheet that hold anything, all of one length."""
    sheets = _read_sheets(path, results=False)
    tables = [name for name, cells in sheets.items() if sum(map(is_value, cells.values())) > 1]
    if sheet is None and len(tables or sheets) == 1:
        [sheet] = tables or sheets
    if not sheets:
        return
    if sheet not in sheets:
        raise ValueError(f"name one of its sheets with --sheet: {', '.join(map(repr, sheets))}")
    cells = sheets[sheet]
    if any(text.startswith("=") for text in cells.values()):
        # A formula that no spreadsheet has calculated yet has only its text.
        cells |= _read_sheets(path, results=True).get(sheet, {})
    columns = range(1, max(column for _, column in cells) + 1)
    for line in sorted({line for line, _ in cells if line > skip}):
        row = [cells.get((line, column), "") for column in columns]
        if any(map(str.strip, row)):
            yield Row(line, row)


def _read_sheets(path: Path, results: bool) -> dict[str, dict[tuple[int, int], str]]:
    """The cells of each visible sheet that has any, by row and column."""
    openpyxl = require("openpyxl", "cli")
    sheets = {}
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
        try:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=results)
        except (zipfile.BadZipFile, KeyError) as error:
            raise ValueError(f"this is not an xlsx workbook ({error})") from None
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record wrong ones.
            cells = {
                (cell.row, cell.column): _as_shown(cell)
                for row in sheet.iter_rows()
                for cell in row
                if cell.value is not None or cell.data_type == "str"
            }
            if cells and sheet.sheet_state == "visible":
                sheets[sheet.title] = cells
    return sheets


def _as_shown(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "f" and not isinstance(value, str):
        return "="  # an array formula
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
