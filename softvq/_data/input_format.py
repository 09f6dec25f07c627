"""The form in which a user holds vectors, and the way between it and the kernels' rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.matrix import Matrix, Names
from softvq._encodings.base import Encoding
from softvq._metrics.base import Metric

PIECE_BYTES = 2**22


@dataclass(frozen=True)
class InputFormat(ABC):
    dtype: np.dtype
    n_columns: int
    flat: bool  # one column, held as a 1-D array
    names: Names
    metric: Metric

    @property
    def encoding(self) -> Encoding:
        return self.metric.encoding

    @abstractmethod
    def check(self, matrix: Matrix, owner: str = "the codebook") -> None:
        """Refuse a matrix of another form."""

    def check_training(self, matrix: Matrix) -> None:  # noqa: B027
        """Refuse, before any work is done, rows from which no codebook can come."""

    def adopt(self, X: Any, owner: str = "the codebook") -> Matrix:
        """X as a matrix of this format, or an error that names its `owner`. It may be empty."""
        matrix = X if isinstance(X, Matrix) else Matrix(X, "X", 0, True)
        self.check(matrix, owner)
        return matrix

    def in_place(self, matrix: Matrix) -> np.ndarray | None:
        """The user's own array, if the kernels can read it as it is. Its values are unchecked."""
        return None

    @abstractmethod
    def convert(self, matrix: Matrix, start: int, stop: int, pool: ThreadPool) -> np.ndarray:
        """Check the values of a short run of rows and convert them."""

    @abstractmethod
    def restore(self, codevectors: np.ndarray) -> np.ndarray:
        """Codevectors, as `encoding.codevectors` gives them, in this form."""

    def complete_rows(self, matrix: Matrix) -> np.ndarray:
        """A matrix of codevectors, as `encoding.codevectors` would give them."""
        return self.rows(matrix, 0, matrix.n_rows, ThreadPool(1))

    def _needs_temporaries(self, matrix: Matrix) -> bool:
        return self.in_place(matrix) is None

    def checked(self, matrix: Matrix, start: int, stop: int, pool: ThreadPool) -> np.ndarray:
        rows = self.convert(matrix, start, stop, pool)
        self.encoding.check(rows, matrix.first + start, pool)
        return rows

    def rows(self, matrix: Matrix, start: int, stop: int, pool: ThreadPool) -> np.ndarray:
        """Convert piece by piece, so that no temporary is as large as the input."""
        if not self._needs_temporaries(matrix):
            return self.checked(matrix, start, stop, pool)
        step = max(1, PIECE_BYTES // (matrix.n_columns * matrix.dtype.itemsize))
        piece = self.checked(matrix, start, min(stop, start + step), pool)
        if stop - start <= step:
            return piece
        rows = np.empty((stop - start, piece.shape[1]), piece.dtype)
        rows[:step] = piece
        for at in range(start + step, stop, step):
            rows[at - start :][:step] = self.checked(matrix, at, min(stop, at + step), pool)
        return rows
