"""Finding the numbers in arrays, lists, frames and columns of vectors.

No library is imported here. Each is known by the methods or the module of the object given.
"""

import functools
import math
import numbers
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from softvq._data import arrow, vector_columns


class NotNumbersError(ValueError, TypeError):
    """Bad input is a ValueError in softvq; scikit-learn expects a TypeError for this kind."""


@dataclass(frozen=True)
class Contents:
    """The numbers in a container, and what the container said about them."""

    values: Any  # it has `shape` and `dtype`, and slices of it are rows
    labels: tuple[Any, ...] | None = None  # of a frame's columns
    lazy: bool = False  # a Dask array
    sparse: bool = False  # a SciPy matrix
    read_as: np.dtype | None = None  # for a dtype that NumPy itself lacks, such as bfloat16
    byte_strings: bool = False  # each row came as one string of bytes
    integers: np.ndarray | None = None  # Python's integers, exactly: they have no width or sign


def is_dask(X: Any) -> bool:
    """Whether X is computed by Dask. xarray has the method in any case, and returns None."""
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


def read(X: Any, name: str) -> Contents:
    """The contents of X, or a ValueError that calls it `name`."""
    found = _unwrap(X, name)
    dtype = found.values.dtype
    if dtype.isbuiltin == 2 and np.can_cast(dtype, np.float32):  # 2: added by another library
        return replace(found, read_as=np.dtype(np.float32))
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}")
    if dtype.kind in "SUT":
        _refuse_text(name)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, but its dtype is {dtype}")
    return found


def conformed(piece: Any, shape: tuple[int, ...], dtype: np.dtype, name: str) -> Any:
    """A piece of an array that is computed or read on demand, if it is what was promised."""
    both_real = piece.dtype.kind == dtype.kind == "f"
    same_type = piece.dtype.newbyteorder("=") == dtype.newbyteorder("=")
    if piece.shape != tuple(shape) or not (both_real or same_type):
        raise ValueError(
            f"{name} promises a chunk of shape {tuple(shape)} and dtype {dtype}, but gave "
            f"{piece.shape} and {piece.dtype}; with Dask, pass the true chunks= and dtype= to "
            "map_blocks"
        )
    return piece if same_type else piece.astype(dtype)


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def _unwrap(X: Any, name: str) -> Contents:
    if isinstance(X, np.ndarray):
        return _from_numpy(X, name)
    if isinstance(X, list | tuple):
        return _from_items(X, name)
    if hasattr(type(X), "coords"):
        return _from_xarray(X, name)
    if hasattr(type(X), "collect"):
        raise ValueError(f"{name} is a query that has not run yet; pass {name}.collect()")
    if is_dask(X):
        return _from_dask(X, name)
    if hasattr(type(X), "iloc"):
        return _from_pandas(X, name)
    if hasattr(X, "tocsr"):
        return Contents(X, sparse=True)
    if _is_tensor(X):
        return _from_other(_plain_tensor(X), name)
    if _library(X) == "pyarrow" and hasattr(X, "column_names"):
        X = X.drop_columns([n for n in arrow.index_names(X.schema) if n in X.column_names])
        return _from_columns(X.column_names, X.columns, name)
    if _library(X) == "pyarrow" and hasattr(X, "null_count"):
        return _from_arrow(X, name)
    if hasattr(X, "get_columns"):
        vector_columns.refuse_128_bits(X.dtypes, name)
        if len(set(X.dtypes)) == 1 and X.dtypes[0].is_numeric():  # far quicker, if it is wide
            return replace(_from_numpy(X.to_numpy(), name), labels=tuple(X.columns))
        return _from_columns(X.columns, X.get_columns(), name)
    if _library(X) == "polars" and hasattr(X, "null_count"):
        return _from_polars(X, name)
    labels = getattr(X, "column_names", getattr(X, "columns", None))
    labels = tuple(labels) if isinstance(labels, Iterable) else None
    dtype = getattr(X, "dtype", None)
    sliceable = hasattr(X, "__getitem__") and len(getattr(X, "shape", ())) > 0
    if sliceable and isinstance(dtype, np.dtype) and dtype.kind != "O":  # as h5py's and zarr's are
        return Contents(X, labels)
    found = _from_other(X, name)
    return (
        replace(found, labels=labels) if found.values.shape[1:] == (len(labels or ()),) else found
    )


def _is_tensor(X: Any) -> bool:
    return hasattr(type(X), "detach") and hasattr(type(X), "is_floating_point")


def _plain_tensor(tensor: Any) -> Any:
    """A tensor of PyTorch's without its gradient, and as float32 if NumPy lacks its type."""
    is_foreign = any(kind in str(tensor.dtype) for kind in ("bfloat16", "float8"))
    return tensor.detach().float() if is_foreign else tensor.detach()


def _from_other(X: Any, name: str) -> Contents:
    kind = type(X).__name__
    if isinstance(X, Iterator):
        raise ValueError(
            f"{name} is a {kind}, which can be read only once; pass list({name}) if it yields "
            "rows, or give each of its batches to partial_fit"
        )
    try:
        values = np.asarray(X)
    except (TypeError, ValueError, RuntimeError) as error:  # a tensor on a GPU, say
        raise ValueError(f"{name} is a {kind} that np.asarray cannot read: {error}") from None
    if values.ndim == 0 and values.dtype.kind not in "biufc":
        raise ValueError(
            f"{name} must be an array, a frame or a list of rows, not a {kind}; "
            "pass the vectors themselves, as in np.array(rows)"
        )
    return _from_numpy(values, name)


def _from_numpy(X: np.ndarray, name: str) -> Contents:
    if X.dtype.names and X.ndim == 1:
        return _from_columns(X.dtype.names, [X[field] for field in X.dtype.names], name)
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    X = np.asarray(X)
    if X.dtype.kind in "SV" and X.dtype.isbuiltin != 2 and X.ndim == 1:
        # Each item would lose its trailing zeros, but the array's memory has them.
        rows = np.ascontiguousarray(X).view(np.uint8).reshape(len(X), X.itemsize)
        if not vector_columns.is_text(rows):
            return Contents(rows, byte_strings=True)
    if X.dtype.kind != "O":
        return Contents(X)
    if X.ndim == 2 and X.shape[1] == 1 and len(X) and _is_vector(X[0, 0]):
        X = X[:, 0]
    if X.ndim == 1 and _is_vector(next((item for item in X if not _is_null(item)), None)):
        return _from_items(X.tolist(), name)
    return _from_objects(X, name)


def _is_vector(item: Any) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, str | dict)


def _is_null(item: Any) -> bool:
    return item is None or (isinstance(item, float) and math.isnan(item))


def _from_items(items: Sequence[Any], name: str) -> Contents:
    """A list of numbers, or of rows."""
    first = next((item for item in items if not _is_null(item)), None)
    if isinstance(first, bytes | bytearray | memoryview):
        return Contents(vector_columns.from_bytes(items, name), byte_strings=True)
    if hasattr(first, "ToBitString"):
        return Contents(vector_columns.BitVectors(items, name))
    if _is_tensor(first):
        items = [_plain_tensor(item) if _is_tensor(item) else item for item in items]
    if hasattr(first, "tocsr"):
        raise ValueError(f"{name} is a list of sparse rows; pass scipy.sparse.vstack({name})")
    try:
        values = np.asarray(items)
    except (TypeError, ValueError, RuntimeError) as error:
        vector_columns.common_length(vector_columns.lengths_of(items), name)
        raise ValueError(f"{name} must have rows of equal length: {error}") from None
    if isinstance(first, np.ma.MaskedArray):
        return _from_numpy(np.ma.stack(items), name)
    if values.dtype.kind == "O":
        return _from_objects(values, name)
    value = first[0] if isinstance(first, list | tuple) and first else first
    if type(value) is int and values.dtype.kind in "iu":
        return Contents(values, integers=values)
    # NumPy makes floats of integers that lie on both sides of 2**63.
    if values.dtype == np.float64 and values.size and values.max() >= 2**63:
        return _from_objects(np.array(items, object), name)
    return Contents(values)


def _from_objects(objects: np.ndarray, name: str) -> Contents:
    """An array of Python's numbers, with None for a gap."""
    kinds = set(map(type, objects.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        _refuse_text(name)
    if kinds and all(issubclass(kind, numbers.Integral) and kind is not bool for kind in kinds):
        integers = np.frompyfunc(int, 1, 1)(objects)
        low, high = integers.min(), integers.max()
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return Contents(words := integers.astype(dtype), integers=words)
        largest = int(sys.float_info.max)
        return Contents(integers.clip(-largest, largest).astype(float), integers=integers)
    try:
        return Contents(objects.astype(float))
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumbersError(
            f"{name} must hold numbers: {error}; convert each row first, as in "
            "np.array([to_numbers(row) for row in rows])"
        ) from None


def _refuse_text(name: str) -> NoReturn:
    raise ValueError(
        f"{name} must hold numbers, but it holds text; convert it first: hex by "
        "[bytes.fromhex(s) for s in texts] with packed=True, bit strings by "
        "[list(map(int, s)) for s in texts], and numerals by np.array(texts, float)"
    )


def _from_columns(labels: Iterable[Any], columns: Sequence[Any], name: str) -> Contents:
    """A frame: columns of numbers, or a single column of vectors."""
    labels = tuple(labels)
    if not columns:
        return Contents(np.empty((0, 0)))
    found, bad = [], []
    for label, column in zip(labels, columns, strict=True):
        try:
            found.append(read(column, f"{name}[{label!r}]"))
        except vector_columns.UnevenError:
            raise
        except ValueError:
            bad.append(label)
    good = [label for label in labels if label not in bad]
    for label, column in zip(good, found, strict=False):
        if len(column.values.shape) > 1:
            if len(labels) == 1:
                return column
            raise ValueError(f"{name} has a column of vectors among others; pass {name}[{label!r}]")
    if bad:
        raise ValueError(
            f"{name} has columns that are not numeric: {bad[:10]}; select the others, or convert "
            "these to numbers"
        )
    if len(found) == 1:
        return replace(found[0], values=found[0].values[:, None], labels=labels)
    arrays = [column.values for column in found]
    dtype = functools.reduce(np.promote_types, {array.dtype for array in arrays})
    if dtype.kind == "f" and all(a.dtype.kind in "iu" and not (a < 0).any() for a in arrays):
        dtype = np.dtype(np.uint64)  # words, of which only some columns reach 2**63
    return Contents(np.stack(arrays, dtype=dtype, casting="unsafe").T, labels)


def _from_pandas(X: Any, name: str) -> Contents:
    if X.ndim == 2:
        dtypes = set(X.dtypes)
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in dtypes)
        if plain and len(dtypes) <= 1:
            return Contents(X.to_numpy(), tuple(X.columns))
        return _from_columns(X.columns, [column for _, column in X.items()], name)
    if hasattr(X.dtype, "pyarrow_dtype"):
        return _from_arrow(X.array.__arrow_array__(), name)
    values = X.to_numpy()
    if values.dtype.kind == "O":
        values = X.to_numpy(object, na_value=None)
    return _from_numpy(values, name)


def _from_arrow(column: Any, name: str) -> Contents:
    values, byte_strings = vector_columns.from_arrow(column, name)
    return replace(_from_numpy(values, name), byte_strings=byte_strings)


def _from_polars(column: Any, name: str) -> Contents:
    return _from_numpy(vector_columns.from_polars(column, name), name)


def _from_xarray(X: Any, name: str) -> Contents:
    if not hasattr(type(X), "data"):
        raise ValueError(f"{name} is a set of arrays; pass one of them, as in {name}['vectors']")
    index = X.indexes.get(X.dims[1]) if X.ndim == 2 else None
    return replace(_unwrap(X.data, name), labels=None if index is None else tuple(index))


def _from_dask(X: Any, name: str) -> Contents:
    if not hasattr(X, "rechunk"):
        raise ValueError(f"{name} must be a Dask array; pass {name}.to_dask_array()")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()  # which works in place
    # Dask never compares a chunk with what the array says of it, and the kernels must not guess.
    check = functools.partial(_conformed_chunk, X.dtype, name)
    X = X.map_blocks(check, dtype=X.dtype, meta=np.empty((0,) * X.ndim, X.dtype))
    return Contents(X.astype(float) if X.dtype.kind == "O" else X, lazy=True)


def _conformed_chunk(dtype: np.dtype, name: str, chunk: Any, block_info: Any = None) -> Any:
    chunk = chunk if hasattr(chunk, "dtype") else np.asarray(chunk)
    return conformed(chunk, block_info[None]["chunk-shape"], dtype, name)
