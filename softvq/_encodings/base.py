"""What the design methods and the codebooks need to know about the way that rows are stored.

Vectors come in three shapes. *Rows* are the data as the kernels read it. *Centroids* are what a
method works on: a float matrix of `dim` columns. *Codevectors* are the result: centroids rounded
to what a codebook can hold, in the layout of complete rows.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Centers, Centroids


@dataclass(frozen=True)
class Encoding(ABC):
    """A way to store vectors of `dim` components."""

    has_gaps: ClassVar[bool] = False
    centroid_dtype: ClassVar[type] = np.float64  # It is precise enough for the default method.
    centroid_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # Of a component.

    dim: int

    @property
    @abstractmethod
    def row_bytes(self) -> int: ...

    @property
    def components_read(self) -> float:
        """The components of a typical row that a distance must read."""
        return self.dim

    @property
    def squared_unit(self) -> float:
        """The squared distance between the user's rows that one of 1 stands for."""
        return 1

    def check(self, rows: np.ndarray, first: int, pool: ThreadPool) -> None:  # noqa: B027
        """Refuse a row that cannot be read this way. `first` is the number of the first."""

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """Rows in the dtype of `row_bytes`, if they may also be held in a narrower one."""
        return rows

    @abstractmethod
    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        """Rows made ready for the compiled loops: all of them, or those that `index` names."""

    def add_sums(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The sums of the cells over two blocks of rows."""
        return a + b

    def means(self, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The means of cells. Those of empty cells are finite, and otherwise arbitrary."""
        return sums[:, : self.dim] / np.maximum(weights, 1e-300)[:, None]

    @abstractmethod
    def points(self, rows: np.ndarray) -> np.ndarray:
        """Rows, or codevectors, as centroids."""

    @abstractmethod
    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        """Centroids rounded to codevectors."""

    def narrowed(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors of the input's width, without any columns that this encoding leaves out."""
        return vectors

    def restored(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of `narrowed`, with zeros in those columns."""
        return vectors

    def to_true_units(self, centroids: np.ndarray) -> np.ndarray:
        """Centroids in the units of the user's rows, if rows are stored in others."""
        return centroids

    def from_true_units(self, centroids: np.ndarray) -> np.ndarray:
        return centroids

    def rough(self, centroids: np.ndarray) -> Centers:
        """Centroids in the form that is quickest to search, where precision hardly matters."""
        return Centroids(centroids, exact=False)

    @abstractmethod
    def as_rows(self, centers: Centers, pool: ThreadPool) -> "tuple[Encoding, np.ndarray]":
        """Centers as rows, so that each can search for the others; and the encoding of those."""
