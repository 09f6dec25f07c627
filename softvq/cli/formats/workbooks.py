"""The rows of an xlsx workbook, as the text that a spreadsheet shows."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from softvq._utils.extras import require
from softvq.cli.formats.cells import is_value
from softvq.cli.formats.input_file import InputFile
from softvq.cli.formats.layout import Row


def workbook_rows(file: InputFile) -> Iterator[Row]:
    """The rows of one sheet that hold anything, all of one length."""
    path, sheet = file.path, file.sheet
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
    for line in sorted({line for line, _ in cells if not file.leaves_out(line)}):
        row = [cells.get((line, column), "") for column in columns]
        if any(map(str.strip, row)):
            yield Row(line, line, row)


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
