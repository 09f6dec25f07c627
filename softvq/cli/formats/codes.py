"""Files of arrays, and of the indices that `encode` writes and `decode` reads.

A picture's indices come with its size and, in BTC, each block's two levels. In .npy these
follow the indices as further arrays, so `np.load` gives the indices alone.
"""

import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from softvq.cli.formats import TABLES, format_by_name
from softvq.cli.formats.arrays import map_npy
from softvq.cli.formats.input_file import InputFile

NO_LABEL = -1  # of a row that is all gaps; in a table, an empty cell


@dataclass
class Codes:
    labels: NDArray[Any]  # one a row; for a product or residual code, a row of them
    beside: dict[str, Any] = field(default_factory=dict)  # columns that identify the rows
    shape: NDArray[Any] | None = None
    levels: NDArray[Any] | None = None  # low and high, shape (2, blocks)
    details: dict[str, Any] = field(default_factory=dict)  # columns to write after the labels


def has_label(labels: NDArray[Any]) -> NDArray[np.bool_]:
    return labels != NO_LABEL if labels.ndim == 1 else np.ones(len(labels), bool)


def _label_names(shape: tuple[int, ...]) -> list[str]:
    """The columns of a table that hold a code of this shape."""
    return [f"label_{part + 1}" for part in range(shape[0])] if shape else ["label"]


def write_codes(file: BinaryIO, path: Path, codes: Codes) -> None:
    if format_by_name(path) == "npy":
        for array in (codes.labels, codes.shape, codes.levels):
            if array is not None:
                np.save(file, array)
        return
    from softvq.cli.formats.columns import pa
    from softvq.cli.formats.export import write_table

    count = len(codes.labels)
    columns = dict(codes.beside) or {"row": np.arange(1, count + 1)}
    if codes.shape is not None:
        columns = {"picture_height": np.full(count, codes.shape[0])}
        columns["picture_width"] = np.full(count, codes.shape[1])
    if codes.levels is not None:
        columns["low"], columns["high"] = codes.levels
    parts = zip(
        _label_names(codes.labels.shape[1:]), codes.labels.reshape(count, -1).T, strict=True
    )
    for name, cells in (dict(parts) | codes.details).items():
        while name in columns:
            name = f"softvq_{name}"
        columns[name] = pa.array(cells, mask=~has_label(codes.labels))
    write_table(file, path, columns)


def read_codes(file: InputFile, code_shape: tuple[int, ...]) -> Codes:
    if (kind := file.find_format()) in TABLES:
        return _read_code_table(file, code_shape)
    if kind != "npy":
        raise ValueError("indices come in .npy or in a table, as encode writes them")
    labels = map_npy(file.path)
    fits = labels.shape[1:] == code_shape if code_shape else labels.size == max(labels.shape or [0])
    if labels.dtype.kind not in "iu" or not labels.size or not fits:
        each = code_shape[0] if code_shape else "one"
        raise ValueError(
            f"indices are integers, {each} a row, not {labels.dtype} of shape {labels.shape}"
        )
    with open(file.path, "rb") as stream:
        stream.seek(labels.offset + labels.nbytes)  # type: ignore[attr-defined]
        shape, levels = (
            np.lib.format.read_array(stream) if stream.peek(1) else None for _ in range(2)
        )
    return Codes(labels.reshape(-1, *code_shape), {}, shape, levels)


def _label_columns(columns: list[Any], code_shape: tuple[int, ...]) -> list[Any]:
    """Where a kept column took a name first, `write_codes` has put a prefix on the later one."""
    by_name = {re.sub("^(softvq_)*", "", column.name.lower()): column for column in columns}
    names = _label_names(code_shape)
    if code_shape and (extra := f"label_{len(names) + 1}") in by_name:
        raise ValueError(f"it has a column {extra!r}, but the codebook's codes end before that")
    missing = [name for name in names if name not in by_name]
    if missing == names and len(columns) == len(names):
        return columns
    if missing:
        raise ValueError(f"no column is named {missing[0]!r}, as in the files that encode writes")
    return [by_name[name] for name in names]


def _read_code_table(file: InputFile, code_shape: tuple[int, ...]) -> Codes:
    from softvq.cli.formats.tables import read_table

    table = read_table(replace(file, keep_lines=True), expected=_label_names(code_shape))
    parts = _label_columns(table.columns, code_shape)
    indices = parts[0]
    if indices.values is not None and (unlabelled := np.isnan(indices.values)).any():
        warnings.warn(f"left out rows that have no label: {unlabelled.sum():,}", stacklevel=1)
        table.remove_rows(unlabelled)
    details = table.columns[table.columns.index(indices) :]
    details = [c for c in details if re.fullmatch("(softvq_)*(distance|representative)", c.name)]
    others = {c.name: c for c in table.columns if c not in parts and c not in details}

    def whole(column: Any) -> NDArray[np.int64]:
        values = column.values
        good = np.False_ if values is None else (np.floor(values) == values) & (abs(values) < 2**53)
        if not good.all():
            row = column.stray or int(np.argmin(good))
            cell = column.cells[row].as_py()
            raise ValueError(f"{table.place(row, column)} holds {cell!r}, not a whole number")
        return values.astype(np.int64)

    labels = np.column_stack([whole(part) for part in parts]).reshape(-1, *code_shape)
    if {"picture_height", "picture_width"} - set(others):
        return Codes(labels, {name: column.cells for name, column in others.items()})
    shape = np.array([whole(others[f"picture_{side}"])[0] for side in ("height", "width")])
    levels = [whole(others[name]) for name in ("low", "high") if name in others]
    return Codes(labels, {}, shape, np.array(levels) if len(levels) == 2 else None)
