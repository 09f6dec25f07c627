"""What Arrow's types and metadata say about a column. The library and the command both ask here.

pyarrow is never imported: whoever holds one of its objects has done so.
"""

import sys
from typing import Any

import numpy as np

SPARK_VECTOR_FIELDS = ["type", "size", "indices", "values"]
SPARK_SPARSE = 0  # The "type" of a Spark vector that lists only the components that are not 0.
UNNAMED_INDEX = "__index_level_0__"  # pandas stores an index that has no name as this column.


def index_names(schema: Any) -> list[str]:
    """The columns that pandas stored as the names of the rows."""
    return [index for index in _indexes(schema) if isinstance(index, str)]


def range_indexes(schema: Any, n_rows: int) -> dict[str, range]:
    """An index that pandas stored as a range and not as a column, unless it just counts from 0."""
    found = {}
    for index in _indexes(schema):
        if isinstance(index, dict):
            name, numbers = index["name"], range(index["start"], index["stop"], index["step"])
            # The metadata outlives a filter or a split into parts, and is then no longer true.
            if len(numbers) == n_rows and (name is not None or numbers != range(n_rows)):
                is_unnamed = name is None or name in schema.names
                found[UNNAMED_INDEX if is_unnamed else str(name)] = numbers
    return found


def _indexes(schema: Any) -> list[Any]:
    return (schema.pandas_metadata or {}).get("index_columns", [])


def is_list(kind: Any) -> bool:
    """Whether an Arrow type is one of the kinds of list. A map is not."""
    return "list" in str(kind).partition("<")[0]


def is_binary(kind: Any) -> bool:
    return "binary" in str(kind).partition("<")[0]


def plain(cells: Any) -> Any:
    """An Arrow array without a dictionary, and with each tensor or Spark vector as a flat list."""
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if isinstance(cells.type, arrow.FixedShapeTensorType) and cells.type.permutation:
        return _in_logical_order(cells)
    if isinstance(cells, arrow.ExtensionArray) and is_list(cells.type.storage_type):
        return cells.storage
    is_struct = arrow.types.is_struct(cells.type)
    if is_struct and {field.name for field in cells.type} == set(SPARK_VECTOR_FIELDS):
        return _from_spark(cells)
    return cells


def _in_logical_order(tensors: Any) -> Any:
    """Tensors that are stored with their axes permuted, flattened as NumPy would show them."""
    kind, stored = tensors.type, tensors.storage
    if stored.null_count:
        return stored  # The caller refuses a row without a vector.
    values = stored.flatten().to_numpy(zero_copy_only=False).reshape(-1, *kind.shape)
    values = values.transpose(0, *(axis + 1 for axis in kind.permutation))
    return type(stored).from_arrays(values.ravel(), stored.type.list_size)


def _from_spark(vectors: Any) -> Any:
    """Spark's vectors, each of which is dense or sparse, as lists of all their components."""
    parts = dict(zip((field.name for field in vectors.type), vectors.flatten(), strict=True))
    form, sizes, indices, values = (parts[name] for name in SPARK_VECTOR_FIELDS)
    is_sparse = form.fill_null(1).to_numpy() == SPARK_SPARSE
    if not is_sparse.any():
        return values
    counts = values.value_lengths().fill_null(0).to_numpy()
    lengths = np.where(is_sparse, sizes.fill_null(0).to_numpy(), counts)
    offsets = np.r_[0, np.cumsum(lengths, dtype=np.int64)]
    rows = np.repeat(np.arange(len(vectors)), counts)
    components = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    components[is_sparse[rows]] = indices.filter(is_sparse).flatten().to_numpy()
    if ((components < 0) | (components >= lengths[rows])).any():
        raise ValueError("a sparse Spark vector has an index beyond its size")
    dense = np.zeros(offsets[-1])
    dense[offsets[rows] + components] = values.flatten().to_numpy(zero_copy_only=False)
    return sys.modules["pyarrow"].LargeListArray.from_arrays(offsets, dense, mask=vectors.is_null())
