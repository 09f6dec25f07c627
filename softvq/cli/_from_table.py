"""From a table to a Dataset."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from softvq.cli import _selection
from softvq.cli._dataset import Dataset, Template, from_hex
from softvq.cli._matching import match_data
from softvq.cli._recipe import Recipe
from softvq.cli._transposing import is_transposed_like, transposed
from softvq.cli._values import (
    Grid,
    check_not_rounded_hashes,
    interpret,
    interpret_unpacked,
    is_bytes,
)
from softvq.cli.formats.cells import DASHES
from softvq.cli.formats.columns import Column, among, holds_any, is_text, plain_texts, read_values
from softvq.cli.formats.tables import Table, listing
from softvq.cli.formats.vectors import PACKED_KINDS


def from_table(table: Table, args: Namespace, template: Template | None) -> Dataset:
    """The table's data, with the columns of the template if there is one."""
    transpose = args.transpose or is_transposed_like(table, template)
    dash_is_zero = _read_dashes(table, template)
    table = table.spread(_selection.components_wanted(table, args, template))
    roles = _selection.assign_roles(table, args)
    if template and template.names and not transpose:
        columns = match_data(table, roles, args, template)
    else:
        columns = _selection.choose_data(table, roles, args)

    if kind := _vector_kind(columns, args, template):
        data = _from_vectors(table, columns[0], kind, args, template)
    else:
        data = _from_values(table, columns, args, template)
        if not template and not args.columns:
            _selection.warn_of_labels(roles, data.bits)

    taken, numbers = {*columns, *_selection.named(table, args.drop)}, set(roles.data)
    others = [column for column in table.columns if column not in taken]
    filled = [column for column in others if not column.is_empty()]
    data.beside = {column.name: column.cells for column in others}
    data.identifiers = [column.name for column in filled if column not in numbers]
    data.notes |= {"other_columns": list(data.beside), "header": table.has_header}
    data.recipe = replace(
        data.recipe,
        header=table.has_header,
        width=len(table.columns),
        other_columns=[column.name for column in filled],
        dash_is_zero=dash_is_zero,
        columns=data.names if data.packing else None,
    )
    return transposed(data, template, table.file.keep_lines) if transpose else data


def _read_dashes(table: Table, template: Template | None) -> bool:
    """Read dashes as 0 in a table of bits that has no other 0, and say whether it is one."""
    if template and template.allows_gaps and not template.recipe.dash_is_zero:
        return False
    numeric = [c for c in table.columns if c.values is not None]
    bits = [c for c in numeric if c.is_bits()]
    if 2 * len(bits) <= len(numeric) or not all(is_text(c.cells) for c in bits):
        return False
    dashed = []
    for column in bits:
        has_dashes = holds_any(column.cells, "".join(DASHES))
        dashes = among(plain_texts(column.cells), DASHES) if has_dashes else np.False_
        if ((column.values == 0) & ~dashes).any():
            return False
        dashed += [column] * bool(dashes.any())
    read_values(dashed, replace(table.file, zero=table.file.zero + DASHES), None)
    return bool(dashed)


def _vector_kind(columns: list[Column], args: Namespace, template: Template | None) -> str | None:
    """The kind of vector, if the data are one column of vectors."""
    if len(columns) > 1:
        return None
    kind = _selection.vector_kind_of(columns[0], args)
    if template and template.recipe.vector == columns[0].name:
        # A few rows may not show their kind: hex can lack letters, and bytes can spell text.
        before = template.recipe.vector_kind
        if (kind is None and before != "list") or (
            before == "hex" and kind in ("bit string", "word")
        ):
            return before
    return kind


def _from_vectors(
    table: Table, column: Column, kind: str, args: Namespace, template: Template | None
) -> Dataset:
    known = template.recipe if template else Recipe()
    values, n_bits = table.vectors(column, kind, args.n_bits or known.n_bits)
    dtype = (args.dtype or known.dtype) if kind in ("bytes", "hex") else None
    if dtype:
        values = table.file.recode(_as_numbers(values, dtype, column))
    elif kind == "bytes" and not _says_what_bytes_are(values, args, template):
        raise ValueError(
            f"column {column.name!r} holds {values.shape[1]} bytes a row; add --dtype float32, or "
            "whichever type they have, if they are numbers, or --packed if they are bits"
        )
    is_hex = kind == "hex" and not dtype
    grid = Grid(
        values,
        place=lambda row, _: table.place(row, column),
        typed=lambda row, j: str(values[row, j]),
        may_be_packed=not dtype and (kind in PACKED_KINDS or is_bytes(values)),
    )
    if is_hex:
        data = from_hex(values, n_bits, args, template)
    else:
        data = (interpret_unpacked if kind == "bit string" or dtype else interpret)(
            grid, args, template
        )
    components = [f"{column.name}[{j}]" for j in range(values.shape[1])]
    data.names = [column.name] if is_hex or kind == "word" else components
    data.recipe = replace(data.recipe, vector=column.name, vector_kind=kind, dtype=dtype)
    data.notes["columns"] = [column.name]
    return data


def _says_what_bytes_are(values: Any, args: Namespace, template: Template | None) -> bool:
    """Whether bytes are known to be packed bits, or one number each."""
    if template:
        return template.bits or template.dim == values.shape[1]
    return args.packed or args.said_numbers


def _as_numbers(rows: Any, dtype: str, column: Column) -> Any:
    """Rows of bytes as the little-endian numbers that they store."""
    stored = np.dtype(dtype).newbyteorder("<")
    if rows.shape[1] % stored.itemsize:
        raise ValueError(f"column {column.name!r} holds {rows.shape[1]} bytes a row, not {dtype}s")
    return np.require(rows.view(stored), requirements="A")


def _from_values(
    table: Table, columns: list[Column], args: Namespace, template: Template | None
) -> Dataset:
    kinds = {
        column: kind for column in columns if (kind := _selection.vector_kind_of(column, args))
    }
    if hexes := [column for column, kind in kinds.items() if kind == "hex"]:
        raise ValueError(
            f"{listing(hexes)} holds hex, which cannot be joined to other columns; "
            f"take it alone with {_selection.only(table, hexes[:1])}"
        )
    words = list(kinds.values()) == ["word"] * len(columns)
    asked = {c.position for c in _selection.named(table, args.columns + args.use)}
    parts: list[Any]
    if words:
        parts = [table.vectors(column, "word")[0][:, 0].view(np.uint64) for column in columns]
    else:
        vectors = [column for column, kind in kinds.items() if kind != "word"]
        columns = [part for c in columns for part in (table.components(c) if c in vectors else [c])]
        parts = [_selection.values_of(table, column) for column in columns]

    def typed(row: int, j: int) -> str:
        cell = columns[j].cells[row].as_py()
        return "" if cell is None else str(cell)

    grid = Grid(
        np.stack(parts).T,  # Whole columns are far quicker to copy than rows are to gather.
        place=lambda row, j: table.place(row, columns[j]),
        typed=typed,
        only=lambda kept: _selection.only(table, [columns[j] for j in kept]),
        asked=[j for j, column in enumerate(columns) if column.position in asked],
        may_be_packed=words,
    )
    if not (words or args.taken_as):
        check_not_rounded_hashes(grid)
    data = interpret(grid, args, template)
    if data.bits and not data.packing:
        has_gaps = args.missing == "ignore" or len(data.empty_rows())
        data.rows = data.rows.astype(np.float32 if has_gaps else np.uint8, copy=False)
    elif not data.bits and all(column.cells.type != "float" for column in columns):
        data.rows = data.rows.astype(np.float64, copy=False)
    data.names = [column.name for column in columns]
    return data
