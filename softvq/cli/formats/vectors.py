"""Columns in which every cell holds a whole vector. `cells.vector_kind` lists the kinds."""

import re
import statistics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._data import arrow, vector_columns
from softvq.cli.formats.cells import (
    GAPS,
    NUMPY_SCALAR,
    VECTOR_FORMS,
    WORD_FROM,
    CellError,
    vector_kind,
)
from softvq.cli.formats.columns import SAMPLE_CELLS, Column, pa, pc
from softvq.cli.formats.hexes import pack_hex

PACKED_KINDS = ("bytes", "hex", "word")
_NUMERIC_LIST = re.compile(r"list<\w*: (u?int|float|double|halffloat|bool|decimal)")


def kind_of(column: Column) -> str | None:
    """The kind of vector that the column holds, or None if it holds single values or text."""
    cells = column.cells
    if arrow.is_list(cells.type) and _NUMERIC_LIST.search(str(cells.type)):
        return "list"
    if arrow.is_binary(cells.type):
        return "bytes"
    if pa.types.is_integer(cells.type):
        ends = pc.min_max(cells).as_py().values()
        return "word" if any(abs(end or 0) >= WORD_FROM for end in ends) else None
    may_be_vectors = column.values is None or (
        max(map(len, column.sample), default=0) >= 4 and "." not in column.sample[0]
    )
    return vector_kind(column.sample) if may_be_vectors else None


def read_vectors(cells: Any, kind: str, n_bits: int | None) -> tuple[NDArray[Any], int]:
    """One row for each cell, and its number of bits if it is hex. Raises `CellError`.

    A row is bytes for "bytes" and "hex", and one integer for "word". `n_bits` is as for `pack_hex`.
    """
    _require(cells.is_valid(), "has no vector")
    if kind in ("list", "bytes"):
        return _from_arrow(cells), 0
    if pa.types.is_integer(cells.type):
        return cells.to_numpy()[:, None], 0
    texts = pc.ascii_lower(pc.utf8_trim_whitespace(cells.cast("large_string")))
    _require(pc.invert(pc.is_in(texts, pa.array(list(GAPS), texts.type))), "has no vector")
    if kind == "numbers":
        return _from_numbers(texts), 0
    if kind == "hex":
        return pack_hex(pc.replace_substring_regex(texts, r"^[0\\]x", "").to_pylist(), n_bits)
    spelled = "a whole number" if kind == "word" else "a bit string"
    _require(pc.match_substring_regex(texts, f"^(?:{VECTOR_FORMS[kind]})$"), f"is not {spelled}")
    if kind == "word":
        signed = pc.any(pc.starts_with(texts, "-")).as_py()
        return _cast(texts, "int64" if signed else "uint64", 1, "does not fit 64 bits"), 0
    texts = pc.replace_substring_regex(texts, "^0b", "")
    width = _common_length(pc.binary_length(texts))
    characters = np.frombuffer("".join(texts.to_pylist()).encode(), np.uint8).reshape(-1, width)
    gaps, bits = characters == ord("?"), characters - np.uint8(ord("0"))
    return np.where(gaps, np.float32("nan"), bits) if gaps.any() else bits, 0


def vector_width(column: Column, kind: str) -> int:
    """The bits, for `PACKED_KINDS`, or else the components, that most of the vectors have."""
    if kind == "word":
        return 64
    sample: list[Any] = column.sample or column.cells.drop_null()[:SAMPLE_CELLS].to_pylist()
    if kind == "numbers":
        sample = [re.findall(r"[0-9][-+.0-9e]*", cell) for cell in sample]
    elif kind == "hex":
        sample = [re.sub(r"^[0\\]x", "", cell) for cell in sample]
    return statistics.mode(map(len, sample or [""])) * {"bytes": 8, "hex": 4}.get(kind, 1)


def _from_arrow(cells: Any) -> NDArray[Any]:
    if not arrow.is_list(cells.type):
        cells = cells.cast(pa.large_binary())
        _common_length(pc.binary_length(cells))
    elif pa.types.is_nested(cells.type.value_type):
        raise ValueError("its vectors are lists of lists; save each as one flat list of numbers")
    else:
        _common_length(pc.list_value_length(cells))
    rows, _ = vector_columns.from_arrow(cells, "the column")
    return rows.astype(np.float64) if rows.dtype == object else rows


def _from_numbers(texts: Any) -> NDArray[Any]:
    if pc.any(pc.match_substring(texts, " ...")).as_py():
        raise ValueError("its vectors were cut short with '...' when printed; save them as lists")
    inside = pc.utf8_trim(
        pc.replace_substring_regex(texts, rf"^[a-z]+\(|{NUMPY_SCALAR}", ""), "[](){}"
    )
    for mark in ",;|)":
        inside = pc.replace_substring(inside, mark, " ")
    lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(inside))
    width = _common_length(pc.list_value_length(lists))
    flat = lists.flatten()
    whole = pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(flat, "-"))).as_py()
    if not whole:
        flat = pc.if_else(pc.is_in(flat, pa.array(list(GAPS), flat.type)), "nan", flat)
    return _cast(flat, "int64" if whole else "float64", width, "is not a list of plain numbers")


def _cast(texts: Any, dtype: str, width: int, problem: str) -> NDArray[Any]:
    """The numbers that the texts spell, in rows of `width`."""
    try:
        return texts.cast(dtype).to_numpy().reshape(-1, width)
    except pa.ArrowInvalid:
        low, high = 0, len(texts)  # Arrow does not say where it failed, so search by halves.
    while high - low > 1:
        middle = (low + high) // 2
        try:
            texts[low:middle].cast(dtype)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise CellError([low // width], problem)


def _common_length(lengths: Any) -> int:
    _require(pc.greater(lengths, 0), "has no vector")
    usual = pc.mode(lengths)[0]["mode"].as_py()
    _require(pc.equal(lengths, usual), f"is not of the same length as most rows ({usual:,})")
    return usual


def _require(good: Any, problem: str) -> None:
    if not pc.all(good).as_py():
        raise CellError(pc.indices_nonzero(pc.invert(good)).to_pylist(), problem)
