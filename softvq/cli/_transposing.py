"""Tables whose columns are the vectors."""

import shlex

import numpy as np

from softvq.cli._dataset import Dataset, Template
from softvq.cli._recipe import Recipe
from softvq.cli.formats.suspects import summary_rows
from softvq.cli.formats.tables import Table


def is_transposed_like(table: Table, template: Template | None) -> bool:
    """Whether the template's table was transposed, and this one lacks its names as columns too."""
    if not template or not template.recipe.transposed:
        return False
    return {column.name for column in table.columns}.isdisjoint(template.names or ())


def transposed(data: Dataset, template: Template | None, keep_lines: bool) -> Dataset:
    """The columns of data as rows; the first column of distinct labels names the components."""
    if data.packing:
        raise ValueError("packed bits and hex cannot be transposed; leave --transpose out")
    labels = ([str(cell).strip() for cell in data.beside[n].to_pylist()] for n in data.identifiers)
    names = next((cells for cells in labels if len(set(cells)) == len(cells)), None)
    rows = data.rows
    if template and template.names and names:
        row_of = {name: row for row, name in enumerate(names)}
        if absent := [name for name in template.names if name not in row_of]:
            raise ValueError(f"it lacks rows that {template.owner} has, such as {absent[0]!r}")
        if len(names) > len(template.names) and not template.is_codebook:
            raise ValueError(f"it has rows that {template.owner} lacks")
        rows, names = rows[[row_of[name] for name in template.names]], template.names
    if not (keep_lines or data.bits) and (totals := summary_rows(rows, rows.shape[1])):
        suspects = [(data.names or [])[j] for j in totals]
        raise ValueError(
            f"column {suspects[0]!r} seems to be the total or mean of others; add "
            f"{' '.join(f'--drop={shlex.quote(name)}' for name in suspects)} to leave that out, "
            "or --keep-lines if every column is a vector"
        )
    return Dataset(
        np.ascontiguousarray(rows.T),
        data.bits,
        names=names,
        beside={"name": data.names},
        identifiers=["name"],
        recipe=Recipe(transposed=True, dash_is_zero=data.recipe.dash_is_zero),
        notes={"other_columns": list(data.beside), "transposed": True},
    )
