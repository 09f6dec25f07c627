"""Real vectors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from softvq._core.rows.columns import column_range
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import PIECE_BYTES, InputFormat
from softvq._data.matrix import Matrix
from softvq._encodings.reals import Directions
from softvq._metrics.catalogue import REAL_METRICS
from softvq._utils.checks import choice
from softvq._utils.limits import MAX_VALUE, check_not_vanishing, check_width

KERNEL_DTYPES = frozenset(map(np.dtype, ["f2", "f4", "f8", "u1", "i1"]))  # read as they are
FEW_VALUES, FEW_COLUMNS = 2**14, 8  # for which NumPy's own minimum and maximum are quicker


def _in_range(rows: np.ndarray, pool: ThreadPool) -> bool:
    low = high = rows
    if rows.size > FEW_VALUES and rows.shape[1] > FEW_COLUMNS:
        low, high = column_range(RealRows(rows, rows.shape[1]), pool)
    return -MAX_VALUE <= float(low.min()) <= float(high.max()) <= MAX_VALUE


def _has_contiguous_rows(array: np.ndarray) -> bool:
    """Whether each row is one run of memory, as in a slice of a wider matrix's columns."""
    if array.flags.c_contiguous or not array.flags.aligned:
        return array.flags.aligned
    return array[:1].flags.c_contiguous and array.strides[0] > array[0].nbytes


def _codevector_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def _refuse_byte_strings(matrix: Matrix) -> None:
    if matrix.contents.byte_strings:
        name, width = matrix.name, matrix.n_columns
        raise ValueError(
            f"{name} holds strings of bytes, which do not say what numbers they are; pass "
            f"np.frombuffer(np.array({name}, 'S{width}'), np.float32).reshape(len({name}), -1), "
            "with their true dtype"
        )


@dataclass(frozen=True)
class RealFormat(InputFormat):
    """Codevectors are float32 for float32 or float16 data, and otherwise float64."""

    @classmethod
    def of(cls, matrix: Matrix, metric: Any = "euclidean") -> Self:
        check_width(matrix.name, matrix.n_columns)
        _refuse_byte_strings(matrix)
        dtype = _codevector_dtype(matrix.dtype)
        metric = REAL_METRICS[choice("metric", metric, REAL_METRICS)](matrix.n_columns, dtype)
        return cls(dtype, matrix.n_columns, matrix.flat, matrix.names, metric)

    def check(self, matrix: Matrix, owner: str = "the codebook") -> None:
        _refuse_byte_strings(matrix)
        matrix.match(self.n_columns, self.names, owner)

    def check_training(self, matrix: Matrix) -> None:
        scale_matters = not isinstance(self.encoding, Directions)
        if scale_matters and matrix.dtype.kind == "f" and matrix.dtype.itemsize >= 8:
            check_not_vanishing(matrix.peek())

    def in_place(self, matrix: Matrix) -> np.ndarray | None:
        data = matrix.data
        readable = matrix.plain and _has_contiguous_rows(data)
        return data if readable and data.dtype in KERNEL_DTYPES else None

    def convert(self, matrix: Matrix, start: int, stop: int, pool: ThreadPool) -> np.ndarray:
        values = matrix.run(start, stop)
        dtype = np.dtype(np.uint8) if matrix.dtype == bool else matrix.dtype
        rows = values
        if values.dtype not in KERNEL_DTYPES or not _has_contiguous_rows(values):
            rows = np.require(values, dtype if dtype in KERNEL_DTYPES else float, ["C", "A"])
        if matrix.dtype.kind == "f" and len(rows) and not _in_range(rows, pool):
            sizes = np.maximum(rows.max(axis=1), -rows.min(axis=1), dtype=float)
            row = int(np.argmin(sizes <= MAX_VALUE))
            column = int(np.argmin(np.abs(rows[row], dtype=float) <= MAX_VALUE))
            value = "NaN" if np.isnan(values[row, column]) else values[row, column]
            raise ValueError(
                f"{matrix.name} has {value} at {matrix.place(start + row, column)}; "
                f"values must be finite and within {MAX_VALUE:g} of zero"
            )
        return rows

    def complete_rows(self, matrix: Matrix) -> np.ndarray:
        rows = super().complete_rows(matrix)
        if not isinstance(self.encoding, Directions):
            return rows.astype(_codevector_dtype(matrix.dtype), copy=False)
        units = np.empty(rows.shape, self.dtype)
        step = max(1, PIECE_BYTES // self.encoding.row_bytes)  # Only a piece is held as float64.
        for at in range(0, len(rows), step):
            units[at : at + step] = self.encoding.points(rows[at : at + step])
        return units

    def restore(self, codevectors: np.ndarray) -> np.ndarray:
        vectors = codevectors.astype(self.dtype)
        return vectors[:, 0] if self.flat else vectors
