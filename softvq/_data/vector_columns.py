"""Columns in which each cell is a whole vector: lists, strings of bytes, RDKit's bit vectors."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from softvq._data import arrow
from softvq._utils.limits import check_width

NULL = -1  # the length of a row that has no vector
HEX_DIGITS = b"0123456789abcdefABCDEF"
MIN_TELLING = 16  # bytes: so many random ones are never all hex digits
PROBED_BYTES = 4096  # So many show whether bytes are text.
ROWS_AT_ONCE = 1024  # of bit vectors, which take a byte a bit until they are packed


class UnevenError(ValueError):
    """A column of vectors does not make a matrix."""


def lengths_of(items: Sequence[Any]) -> np.ndarray:
    return np.array([len(item) if hasattr(item, "__len__") else NULL for item in items], np.int64)


def common_length(lengths: np.ndarray, name: str) -> int:
    """The length of every row, or an error that names the first row without it."""
    if len(lengths) == 0:
        return 0
    if (lengths == NULL).any():
        raise UnevenError(
            f"{name} has no vector at row {(lengths == NULL).argmax()}; leave such rows out, "
            "as with dropna() or drop_null()"
        )
    if (lengths != lengths[0]).any():
        row = (lengths != lengths[0]).argmax()
        raise UnevenError(
            f"{name} must have rows of equal length, but row 0 has {lengths[0]} values and "
            f"row {row} has {lengths[row]}"
        )
    return int(lengths[0])


def from_bytes(items: Sequence[Any], name: str) -> np.ndarray:
    """Strings of bytes as rows of uint8."""
    width = common_length(lengths_of(items), name)
    try:
        values = np.frombuffer(b"".join(items), np.uint8)
    except TypeError as error:
        raise UnevenError(f"{name} mixes bytes with other things: {error}") from None
    return _byte_rows(values, len(items), width, name)


def _byte_rows(values: np.ndarray, n_rows: int, width: int, name: str) -> np.ndarray:
    start = values[:PROBED_BYTES].tobytes()
    if len(start) >= MIN_TELLING and not start.strip(HEX_DIGITS):
        raise UnevenError(
            f"the bytes of {name} are digits written as text; for hex, pass "
            "[bytes.fromhex(s.decode()) for s in texts]"
        )
    return values.reshape(n_rows, width)


def is_text(values: np.ndarray) -> bool:
    """Whether rows of bytes start with nothing but printable characters and their padding."""
    start = values.ravel()[:PROBED_BYTES].tobytes().replace(b"\0", b"")
    return bool(start) and start.decode(errors="surrogateescape").isprintable()


class BitVectors:
    """RDKit's bit vectors, held packed. A slice of it is rows of bool."""

    dtype = np.dtype(bool)

    def __init__(self, items: Sequence[Any], name: str) -> None:
        lengths = [item.GetNumBits() if hasattr(item, "ToBitString") else NULL for item in items]
        width = common_length(np.array(lengths), name)
        check_width(name, width)
        self.shape = (len(items), width)
        self._packed = np.empty((len(items), (width + 7) // 8), np.uint8)
        for at in range(0, len(items), ROWS_AT_ONCE):
            some = items[at : at + ROWS_AT_ONCE]
            digits = np.frombuffer("".join(item.ToBitString() for item in some).encode(), np.uint8)
            bits = digits.reshape(len(some), width) == ord("1")
            self._packed[at : at + ROWS_AT_ONCE] = np.packbits(bits, axis=1)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.unpackbits(self._packed[rows], axis=1, count=self.shape[1]).view(bool)


def from_arrow(column: Any, name: str) -> tuple[np.ndarray, bool]:
    """An Arrow array, chunked or not, as a NumPy one; and whether it held strings of bytes.

    A null number becomes NaN or None. A single chunk without nulls is not copied.
    """
    pyarrow = sys.modules["pyarrow"]
    chunks = [arrow.plain(chunk) for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    if not chunks:
        return np.empty(0), False
    kind = chunks[0].type
    if arrow.is_binary(kind):
        chunks = [chunk.cast(pyarrow.large_binary()) for chunk in chunks]
        lengths = [np.where(_nulls(chunk), NULL, np.diff(_offsets(chunk))) for chunk in chunks]
        width = common_length(np.concatenate(lengths), name)
        parts = [
            np.frombuffer(chunk.buffers()[2], np.uint8)[slice(*_offsets(chunk)[[0, -1]])]
            for chunk in chunks
        ]
        return _byte_rows(_joined(parts), len(column), width, name), True
    if arrow.is_list(kind):
        lengths = [chunk.value_lengths().fill_null(NULL).to_numpy() for chunk in chunks]
        width = common_length(np.concatenate(lengths), name)
        parts = [chunk.flatten().to_numpy(zero_copy_only=False) for chunk in chunks]
        return _joined(parts).reshape(len(column), width), False
    if pyarrow.types.is_nested(kind):
        raise ValueError(f"{name} must hold numbers, or lists of them, but its type is {kind}")
    return _joined([chunk.to_numpy(zero_copy_only=False) for chunk in chunks]), False


def _nulls(chunk: Any) -> np.ndarray:
    return chunk.is_null().to_numpy(zero_copy_only=False)


def _offsets(chunk: Any) -> np.ndarray:
    """Where each string of a large_binary array starts, and where the last one ends."""
    return np.frombuffer(chunk.buffers()[1], np.int64, len(chunk) + 1, 8 * chunk.offset)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def refuse_128_bits(dtypes: Sequence[Any], name: str) -> None:
    """Polars panics when it is asked to give NumPy such integers."""
    if any("Int128" in str(dtype) for dtype in dtypes):
        raise UnevenError(
            f"{name} has integers of 128 bits, which NumPy lacks; cast numbers to Float64, or pass "
            "hashes as [h % 2**128 for h in column] with packed=True and n_bits=128"
        )


def from_polars(column: Any, name: str) -> np.ndarray:
    """A Polars series as a NumPy array, without the help of pyarrow."""
    polars = sys.modules["polars"]
    refuse_128_bits([column.dtype], name)
    if len(column) == 0:
        return np.empty(0)
    if column.dtype == polars.List:
        lengths = column.list.len().cast(polars.Int64).fill_null(NULL).to_numpy()
        if (width := common_length(lengths, name)) == 0:
            return np.empty((len(column), 0))
        column = column.list.to_array(width)
    if column.dtype == polars.Array and column.null_count():
        common_length(np.where(column.is_null().to_numpy(), NULL, 0), name)
    if column.dtype == polars.Struct:
        raise UnevenError(f"{name} is a column of structs; pass {name}.struct.unnest()")
    return column.to_numpy()
