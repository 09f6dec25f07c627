"""Reading a file of records for `anonymize`, and giving each column its role."""

import shlex
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from softvq._utils.extras import require
from softvq.cli import _options
from softvq.cli._selection import named, option, values_of
from softvq.cli.formats import TABLES
from softvq.cli.formats.columns import Column, is_text, pa, pc, plain_texts
from softvq.cli.formats.dates import read_dates
from softvq.cli.formats.tables import Table, listing, read_table
from softvq.privacy import ColumnError
from softvq.privacy._suspects import MissingCodeError

pandas = require("pandas", "cli")

# The option for each argument of `softvq.privacy.anonymize` that names columns.
_OPTIONS = {
    "categories": "--category",
    "sensitive": "--sensitive",
    "person": "--person",
    "keep": "--keep",
    "drop": "--drop",
    "use": "--use",
}


@dataclass
class Microdata:
    """A file's table as `softvq.privacy.anonymize` takes it.

    Attributes
    ----------
    frame : DataFrame
        Numbers and dates as such, and the other columns as typed.
    names : dict
        The columns that the user has named, for each argument.
    columns : dict
        The file's columns, by name.
    has_header : bool
    """

    frame: Any
    names: dict[str, Any]
    columns: dict[str, Column]
    has_header: bool

    def reworded(self, error: ColumnError) -> str:
        """The library's message, with options in place of arguments."""
        faulty = [self.columns[name] for name in error.columns]
        message = error.worded(lambda argument: option(_OPTIONS[argument], *faulty))
        if not isinstance(error, MissingCodeError):
            return message
        # --na holds for every column, so it is no advice where the code is also a true value.
        codes = [(self.columns[name], row) for name, row in error.cells]
        numbers = [(c, c.values[row]) for c, row in codes if c.values is not None]
        for name in self.columns.keys() - {*self.names["drop"], *self.names["keep"]}:
            column = self.columns[name]
            values = () if column.values is None else column.values
            if any(code in values and (column, code) not in numbers for _, code in numbers):
                return message
        texts = dict.fromkeys(shlex.quote(_as_typed(c.cells[row].as_py())) for c, row in codes)
        return f"{message}, or --na={' --na='.join(texts)} if it marks a gap"


def _as_typed(cell: Any) -> str:
    return str(cell).strip().removesuffix(" 00:00:00")


def read_microdata(args: Namespace) -> Microdata:
    with _options.reading(args.table, args) as file:
        if file.find_format() not in TABLES:
            raise ValueError("anonymize reads tables: CSV, TSV, xlsx, Parquet, JSON Lines or Stata")
        try:
            table = read_table(file)
        except ValueError:
            # Without numbers, nothing sets a header apart but the names that the user has given.
            names_given = (
                name.strip()
                for names in args.category + args.sensitive
                for name in names.split(",")
            )
            expected = [name for name in names_given if not name.replace("-", "").isdecimal()]
            if not expected:
                raise
            table = read_table(file, expected)
        roles = _named_roles(table, args)
        unnamed = [column for column in table.columns if column not in roles]
        dates = read_dates(
            table, [c for c in table.columns if roles.get(c, "use") == "use"], args.dates
        )
        _check_unnamed(table, unnamed, roles, dates)
        cells = {c.name: _cells(table, c, roles.get(c, "use"), dates) for c in table.columns}
    names = {role: [c.name for c in table.columns if roles.get(c) == role] for role in _OPTIONS}
    by_name = {column.name: column for column in table.columns}
    return Microdata(pandas.DataFrame(cells), names, by_name, table.has_header)


def _named_roles(table: Table, args: Namespace) -> dict[Column, str]:
    given = {
        "categories": args.category,
        "sensitive": args.sensitive,
        "person": [args.person] if args.person is not None else [],
    }
    given |= {"keep": args.keep, "drop": args.drop, "use": args.use}
    roles: dict[Column, str] = {}
    for role, names in given.items():
        for column in named(table, names):
            if roles.setdefault(column, role) != role:
                raise ValueError(
                    f"{column.name!r} is named in more than one option: "
                    f"{_OPTIONS[roles[column]]} and {_OPTIONS[role]}"
                )
    return roles


def _check_unnamed(
    table: Table, unnamed: list[Column], roles: dict[Column, str], dates: dict[Column, Any]
) -> None:
    """Stop at text, identifiers and empty columns: nothing is released unasked."""
    first = next((column for column in table.columns if column.values is not None), None)
    alone = len(unnamed) + sum(role in ("use", "categories") for role in roles.values()) == 1
    text = [c for c in unnamed if c.values is None and c.stray is None and c not in dates]
    identifiers = [
        c for c in unnamed if c.values is not None and c.is_identifier(c is first, alone)
    ]
    faulty = [c for c in unnamed if c in text or c in identifiers or c.is_empty()]
    if not faulty:
        return
    # A column whose values are mostly different, such as a name, could only be blanked.
    shared = [c for c in text + identifiers if _repeats(c)]
    people = [c for c in identifiers if c in shared]
    raise ValueError(
        f"not numeric, or like an identifier: {listing(faulty, len(faulty))}. "
        f"If it says whose each row is, give {option('--person', *people[:1]) or '--person COL'}; "
        f"if outsiders may know it, {option('--category', *shared) or '--category COL'}; and if "
        f"they must not learn it, --sensitive COL. Add {option('--drop', *faulty)} to leave out, "
        "or --keep to publish unchanged and unprotected"
        + (f", or {option('--use', *identifiers)} to group on it" if identifiers else "")
    )


def _repeats(column: Column) -> bool:
    cells = column.cells
    return not pa.types.is_nested(cells.type) and 2 * len(cells.unique()) <= len(cells)


def _cells(table: Table, column: Column, role: str, dates: dict[Column, Any]) -> Any:
    if role == "use" and column not in dates:
        return values_of(table, column)
    cells = dates.get(column, column.cells)
    if role in ("categories", "sensitive", "person") and is_text(cells):
        gaps = pc.is_in(plain_texts(cells), pa.array(["", *table.file.na], pa.large_string()))
        cells = pc.if_else(gaps, None, pc.utf8_trim_whitespace(cells))
    elif column in dates and table.file.na:  # The file may hold dates as such, and not as text.
        cells = pc.if_else([_as_typed(c) in table.file.na for c in cells.to_pylist()], None, cells)
    return pandas.arrays.ArrowExtensionArray(cells)
