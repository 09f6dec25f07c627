"""Writing a table so that a spreadsheet shows its text and runs none of it."""

import csv
import datetime
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from softvq._utils.extras import require
from softvq._utils.progress import Progress
from softvq.cli.formats import format_by_name
from softvq.cli.formats.cells import is_number
from softvq.cli.formats.columns import pa

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1
_TABBED = (".tsv", ".tab")
_FORMULA = re.compile(r"[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]\s*\S")


def write_table(
    file: BinaryIO, path: Path, columns: Mapping[str, Any], advance: Progress | None = None
) -> None:
    """Write named arrays in the format that `path` names, or else as CSV."""
    table = pa.table(dict(columns))
    if format_by_name(path) == "parquet":
        require("pyarrow.parquet", "cli").write_table(table, file)
    elif format_by_name(path) == "xlsx":
        _write_workbook(file, table, advance)
    else:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, delimiter="\t" if path.suffix.lower() in _TABBED else ",")
        writer.writerow(map(_inert, table.column_names))
        for batch in _batches(table, advance):
            writer.writerows(zip(*map(_texts, batch.columns), strict=True))
        text.detach()


def join_columns(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The columns of several tables, end to end. A column whose types differ becomes text."""
    tables = [pa.table(dict(part)) for part in parts]
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        present = [table[name] for table in tables if name in table.column_names]
        types = {cells.type for cells in present if cells.null_count < len(cells)}
        common = types.pop() if len(types) == 1 else pa.large_string()
        pieces = [
            table[name].combine_chunks().cast(common)
            if name in table.column_names and table[name].null_count < len(table)
            else pa.nulls(len(table), common)
            for table in tables
        ]
        joined[name] = pa.chunked_array(pieces)
    return joined


def _batches(table: Any, advance: Progress | None) -> Iterator[Any]:
    done = 0
    for batch in table.to_batches(max(2**18 // table.num_columns, 256)):
        yield batch
        done += batch.num_rows
        if advance:
            advance(done, table.num_rows)


def _is_numeric(cells: Any) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def _texts(cells: Any) -> list[str | None]:
    if _is_numeric(cells):
        return cells.cast("string").to_pylist()
    return [None if cell is None else _inert(_text(cell)) for cell in cells.to_pylist()]


def _text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _inert(text: str) -> str:
    """A leading apostrophe tells a spreadsheet that the cell is text."""
    return f"'{text}" if _FORMULA.match(text) and not is_number(text.strip()) else text


def _is_sheet_date(value: Any) -> bool:
    """Whether the value is a date that a worksheet holds: from 1900 on, with no time zone."""
    is_date = isinstance(value, datetime.date)
    return is_date and value.year >= 1900 and getattr(value, "tzinfo", None) is None


def _write_workbook(file: BinaryIO, table: Any, advance: Progress | None) -> None:
    if table.num_rows >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
        raise ValueError("the table is too large for a worksheet; write .csv or .parquet")
    openpyxl = require("openpyxl", "cli")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def text_cell(text: str) -> Any:
        if len(text) > _CELL_CHARACTERS or openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(text):
            raise ValueError(f"a worksheet cannot hold the cell {text[:40]!r}; write .csv")
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # openpyxl takes "=..." for a formula
        cell.quotePrefix = bool(_FORMULA.match(text))
        return cell

    def stored(value: Any) -> Any:
        if value is None or value == "":
            return None
        if isinstance(value, float) and math.isinf(value):  # A worksheet has no such number.
            return text_cell(str(value))
        if isinstance(value, float) or _is_sheet_date(value):
            return value
        # A worksheet's number keeps 15 digits, and no leading or trailing zero.
        text = _text(value)
        exact = len(text) <= 15 and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", text)
        return float(text) if exact else text_cell(text)

    try:
        sheet.append([text_cell(name) for name in table.column_names])
        for batch in _batches(table, advance):
            for row in zip(*(cells.to_pylist() for cells in batch.columns), strict=True):
                sheet.append([stored(value) for value in row])
    except BaseException:
        sheet.close()
        raise
    workbook.save(file)
