"""Reading a file of records for `anonymize`, and giving each column its role."""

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

pandas = require("pandas", "cli")

# The option for each argument of `softvq.privacy.anonymize` that names columns.
_OPTIONS = {
    "categories": "--category",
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
        The columns for each argument. "use" has all numbers and dates, which are checked here.
    columns : dict
        The file's columns, by name.
    has_header : bool
    """

    frame: Any
    names: dict[str, list[str]]
    columns: dict[str, Column]
    has_header: bool

    def reworded(self, error: ColumnError) -> str:
        """The library's message, with options in place of arguments."""
        faulty = [self.columns[name] for name in error.columns]
        return error.worded(lambda argument: option(_OPTIONS[argument], *faulty))


def read_microdata(args: Namespace) -> Microdata:
    with _options.reading(args.table, args) as file:
        if file.find_format() not in TABLES:
            raise ValueError("anonymize reads tables: CSV, TSV, xlsx, Parquet, JSON Lines or Stata")
        try:
            table = read_table(file)
        except ValueError:
            # Without numbers, nothing sets a header apart but the names that the user has given.
            names_given = (name.strip() for names in args.category for name in names.split(","))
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
        roles |= dict.fromkeys(unnamed, "use")
        cells = {c.name: _cells(table, c, roles[c], dates) for c in table.columns}
    names = {role: [c.name for c in table.columns if roles[c] == role] for role in _OPTIONS}
    by_name = {column.name: column for column in table.columns}
    return Microdata(pandas.DataFrame(cells), names, by_name, table.has_header)


def _named_roles(table: Table, args: Namespace) -> dict[Column, str]:
    given = {
        "categories": args.category,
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
    raise ValueError(
        f"not numeric, or like an identifier: {listing(faulty, len(faulty))}. "
        f"If outsiders may know it, give {option('--category', *shared) or '--category COL'} to "
        f"publish it protected. Add {option('--drop', *faulty)} to leave out, or --keep to publish "
        "unchanged and unprotected, or --person if it says whose each row is"
        + (f", or {option('--use', *identifiers)} to group on it" if identifiers else "")
    )


def _repeats(column: Column) -> bool:
    cells = column.cells
    return not pa.types.is_nested(cells.type) and 2 * len(cells.unique()) <= len(cells)


def _cells(table: Table, column: Column, role: str, dates: dict[Column, Any]) -> Any:
    if role == "use" and column not in dates:
        return values_of(table, column)
    cells = dates.get(column, column.cells)
    if role in ("categories", "person") and is_text(cells):
        gaps = pc.is_in(plain_texts(cells), pa.array(["", *table.file.na], pa.large_string()))
        # Two spellings of one person must not count as two people.
        cells = plain_texts(cells) if role == "person" else pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(gaps, None, cells)
    return pandas.arrays.ArrowExtensionArray(cells)
