"""Which columns of a table are the data, by the rule of docs/cli.md."""

import itertools
import re
import shlex
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._utils.identifiers import names_identifier
from softvq.cli._dataset import Template
from softvq.cli.formats.cells import GAPS, UNREAD_VECTOR
from softvq.cli.formats.columns import Column, is_text, plain_texts, presence
from softvq.cli.formats.input_file import as_ranges
from softvq.cli.formats.tables import Table, listing
from softvq.cli.formats.vectors import PACKED_KINDS, kind_of, vector_width

_MIN_RIVAL_COLUMNS = 8  # So many columns are never set aside for fewer columns of data.
_MIN_RIVAL_MARKED_COLUMNS = 5  # The same for columns whose text may mark what is present.
_DIGEST_BITS = (128, 160, 224, 256, 384, 512)  # of MD5, SHA-1 and SHA-2
_VECTOR_NAME = re.compile("hash|pdq|fp|print|bit|code|vec|emb|desc|sig|^column[0-9]+$", re.I)


@dataclass
class Roles:
    """What the options, and else the cells, make of the columns."""

    data: list[Column]  # Bits and numbers, and all that --use names.
    labels: list[Column]  # Text, identifiers and empty columns that no option names.
    aside: set[Column]  # Those of --keep and --drop.

    @property
    def identifiers(self) -> list[Column]:
        """The labels that are numbers, and so could be data."""
        return [c for c in self.labels if c.values is not None and not c.is_empty()]


def named(table: Table, names: Sequence[str]) -> list[Column]:
    """The columns that an option names, each once, in the order given."""
    return list(dict.fromkeys(column for name in names for column in table.find(name)))


def assign_roles(table: Table, args: Namespace) -> Roles:
    kept, dropped, used = (set(named(table, names)) for names in (args.keep, args.drop, args.use))
    if twice := (kept & dropped) | (kept & used) | (dropped & used):
        raise ValueError(f"{listing(twice)} is named in more than one of --keep, --drop and --use")
    roles = Roles([], [], kept | dropped)
    numeric = [column for column in table.columns if column.values is not None]
    for column in (c for c in table.columns if c not in roles.aside):
        if column in used or (column.stray is not None and not column.is_index):
            roles.data.append(column)
        elif column.values is None or column.is_empty():
            roles.labels.append(column)
        else:
            is_id = column.is_identifier(column is numeric[0], len(numeric) == 1)
            (roles.labels if is_id else roles.data).append(column)
    return roles


def choose_data(table: Table, roles: Roles, args: Namespace) -> list[Column]:
    """The columns to quantize. Stops where the rule leaves a doubt."""
    used = named(table, args.use)
    if args.columns:
        asked = named(table, args.columns + args.use)
        chosen = [column for column in asked if column not in roles.aside]
    elif vectors := _vector_columns(table, roles, used, args):
        rivals = [c for c in roles.data if c not in vectors and c not in used]
        _check_vectors(table, vectors, rivals, args.packed)
        chosen = [c for c in table.columns if c in vectors or c in used]
    else:
        chosen = roles.data
        _check_text(table, roles)
        _check_unread_vectors(table, roles)
    if not chosen:
        unused = roles.identifiers or [c for c in roles.labels if kind_of(c)]
        advice = f"; if {listing(unused)} is data, add {only(table, unused)}" if unused else ""
        raise ValueError(f"no column of bits or numbers is left to quantize{advice}")
    return chosen


def vector_kind_of(column: Column, args: Namespace) -> str | None:
    """The kind of vector in the column; long integers are no vector under --as numbers."""
    kind = kind_of(column)
    return None if kind == "word" and args.taken_as == "numbers" else kind


def _vector_columns(
    table: Table, roles: Roles, used: list[Column], args: Namespace
) -> list[Column]:
    """The columns of vectors, but for those that the file calls an index or an identifier."""

    def is_label(column: Column, kind: str) -> bool:
        return column.is_index or (
            kind not in ("list", "numbers") and names_identifier(column.name)
        )

    kinds = ((c, vector_kind_of(c, args)) for c in table.columns if c not in roles.aside)
    return [c for c, kind in kinds if kind and (c in used or not is_label(c, kind))]


def _check_vectors(table: Table, vectors: list[Column], rivals: list[Column], packed: bool) -> None:
    """Stop unless there is one vector, and it is clearly the data rather than the `rivals`."""
    kinds = {kind_of(column) or "" for column in vectors}
    stems = {re.sub("[0-9]+", "", column.name) for column in vectors}
    if len(vectors) > 1 and not (kinds == {"word"} and len(stems) == 1):  # h0, h1, ... are one
        raise ValueError(
            f"several columns hold vectors: {listing(vectors)}; "
            f"name the data, as in {only(table, vectors[:1])}"
        )
    [kind] = kinds
    width = vector_width(vectors[0], kind)
    too_many = width
    if kind in PACKED_KINDS:
        # These are as often a record's key, beside its measurements. So we go on past one other
        # column, such as a hash's quality, and past more only on the word of --packed.
        is_key = width <= 48 or (width in _DIGEST_BITS and not _VECTOR_NAME.search(vectors[0].name))
        too_many = _MIN_RIVAL_COLUMNS if packed else 1 if is_key else 2
    if rivals and len(rivals) >= too_many:
        raise ValueError(
            f"the data may be the vectors in {listing(vectors)} or the values in "
            f"{listing(rivals, 4)}; add {only(table, vectors)} or {only(table, rivals)}"
        )


def _check_text(table: Table, roles: Roles) -> None:
    """Stop if the table is mostly text, and say how to read that text if it marks presence."""
    text = [c for c in roles.labels if c.values is None]
    if len(text) <= max(len(roles.data), 2):
        return
    fixes = [f"{only(table, roles.data)} if only those are the data"] if roles.data else []
    words = {c: set(plain_texts(c.cells).unique().to_pylist()) for c in text if is_text(c.cells)}
    counts = Counter(itertools.chain(*words.values()))
    shared = {word for word, count in counts.items() if 2 * count > len(text)}
    # Of two words, the one for absence sorts first: absent, f, neg. Ticks and tags leave a gap.
    zeros = shared - GAPS if len(shared - GAPS) == 2 else shared & GAPS
    is_marked = bool(zeros) and len(shared - GAPS) <= 2
    if roles.data and len(text) < (_MIN_RIVAL_MARKED_COLUMNS if is_marked else _MIN_RIVAL_COLUMNS):
        return
    if is_marked:
        places = [table.columns.index(c) for c in words if not words[c].isdisjoint(shared)]
        marks = only(table, table.columns[places[0] : places[-1] + 1])
        fixes.insert(0, f"{marks} --zero {shlex.quote(min(zeros))} if any other cell is a 1")
    raise ValueError(
        f"{len(text)} of its {len(table.columns)} columns hold text: {listing(text, 4)}; "
        + (f"add {', or '.join(fixes)}" if fixes else "recode the data as bits or numbers")
    )


def _check_unread_vectors(table: Table, roles: Roles) -> None:
    """Stop if a few columns would be the data only because we cannot read the vectors."""
    if not 0 < len(roles.data) < _MIN_RIVAL_MARKED_COLUMNS:
        return
    for column in roles.labels:
        if column.values is not None or column.is_index or names_identifier(column.name):
            continue
        if 2 * sum(bool(re.search(UNREAD_VECTOR, t)) for t in column.sample) > len(column.sample):
            raise ValueError(
                f"{column.name!r} seems to hold vectors; write them as numbers in brackets, hex or "
                f"bit strings, or add {only(table, roles.data)} if it holds labels"
            )


def warn_of_labels(roles: Roles, bits: bool) -> None:
    """Tell of the columns that the rule set aside, though they may have been meant as data."""
    if empty := [column for column in roles.labels if column.is_empty()]:
        warnings.warn(f"left out as empty: {listing(empty)}", stacklevel=1)
    if not bits and (guessed := [column for column in roles.identifiers if not column.is_index]):
        advice = f"if not, add {option('--use', *guessed)}"
        warnings.warn(f"took {listing(guessed)} to label rows; {advice}", stacklevel=1)


def components_wanted(table: Table, args: Namespace, template: Template | None) -> list[Column]:
    """The columns of vectors of which an option or the template names a component, as emb[3]."""
    names = [name for text in args.keep + args.drop + args.columns for name in text.split(",")]
    if template and not template.recipe.vector:
        names += template.names or []
    owners = {part[1] for name in names if (part := re.fullmatch(r"(.*)\[[0-9]+\]", name))}
    return [column for column in table.columns if column.name in owners]


def option(name: str, *columns: Column) -> str:
    """The options that name these columns, ready to paste into a shell."""
    names = (str(c.position) if c.name.startswith("-") else c.name for c in columns)
    return " ".join(f"{name} {shlex.quote(text)}" for text in names)


def only(table: Table, columns: Sequence[Column]) -> str:
    """The --columns option for these columns: a name for one, and ranges of numbers for more."""
    if len(columns) == 1 and table.has_header:
        return option("--columns", *columns)
    return f"--columns {as_ranges(column.position for column in columns)}"


def values_of(table: Table, column: Column) -> NDArray[Any]:
    """The column's numbers, or an error that shows the cell that is not one."""
    values = column.values
    if values is None and table.file.zero and is_text(column.cells):
        values = presence(column, table.file)
    if values is not None and not np.isinf(values).any():
        return values
    row = column.stray or 0 if values is None else int(np.argmax(np.isinf(values)))
    cell = str(column.cells[row].as_py())[:40]
    is_mark = column.stray is not None and not re.search("[0-9]", cell)
    raise ValueError(
        f"{table.place(row, column)} holds {cell!r}, which is not a plain number or bit; "
        "correct it, "
        + (f"add --na={shlex.quote(cell.strip())} if it marks a gap, " if is_mark else "")
        + f"leave the line out with {table.file.drop_option(table.lines_of([row]))}, "
        * (column.stray is not None)
        + f"or leave the column out with {option('--drop', column)}"
    )
