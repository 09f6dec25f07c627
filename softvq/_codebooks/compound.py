"""What codebooks share whose code has several parts, each an index among its own codevectors."""

import dataclasses
import math
from abc import abstractmethod
from typing import Any

import numpy as np

from softvq._codebooks.base import SEARCH_BLOCK_BYTES, Codebook, check_indices
from softvq._core.rows.base import Rows
from softvq._core.rows.columns import to_reals
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._utils.limits import check_not_vanishing
from softvq._utils.threads import thread_pool


class CompoundCodebook(Codebook):
    """A kind of code says how it searches (`_search`), and what a code stands for (`_decoded`)."""

    _vectors: np.ndarray
    _spans: np.ndarray  # The columns that each part covers.

    @abstractmethod
    def _search(self, rows: Rows, pool: ThreadPool) -> np.ndarray: ...

    @abstractmethod
    def _decoded(self, codes: np.ndarray, pool: ThreadPool) -> np.ndarray:
        """For a matrix of checked int32 codes."""

    def _adopt_vectors(self, vectors: Any, metric: str) -> np.ndarray:
        """Set the format by a matrix of codevectors, and return a checked copy of them."""
        matrix = Matrix(vectors, "vectors")
        matrix.need_2d()
        self.input_format = dataclasses.replace(RealFormat.of(matrix, metric), names=None)
        checked = RealFormat.of(matrix).complete_rows(matrix).copy()
        check_not_vanishing(checked)
        return checked

    @property
    def vectors(self) -> np.ndarray:
        """A copy of the codevectors, as the constructor takes them."""
        return self._vectors.copy()

    @property
    def n_clusters(self) -> int:
        """The codevectors of each subspace or stage."""
        return int(self._vectors.shape[-2])

    @property
    def code_length(self) -> int:
        """The integers in a code: one for each subspace or stage."""
        return len(self._spans)

    @property
    def rate(self) -> float:
        """The bits of a code / dimension."""
        return self.code_length * math.log2(self.n_clusters) / self.dim

    def __repr__(self) -> str:
        size = f"{self.code_length} × {self.n_clusters}"
        return f"<{type(self).__name__}: {size} codevectors for dimension {self.dim}>"

    def decode(self, codes: Any, *, n_threads: int | None = None) -> np.ndarray:
        """The vectors that these codes stand for. They are the same on every machine.

        Parameters
        ----------
        codes : integers, in any shape whose last axis is one code
        n_threads : int, optional
            By default, the CPUs that this process may use.
        """
        codes = np.asarray(codes)
        if codes.shape[-1:] != (self.code_length,):
            raise ValueError(
                f"a code of this codebook is a row of {self.code_length} integers, "
                f"but codes has shape {codes.shape}"
            )
        check_indices("codes", codes, self.n_clusters)
        matrix = codes.reshape(-1, self.code_length)
        vectors = np.empty((len(matrix), self.dim), self._vectors.dtype)
        step = 1 + SEARCH_BLOCK_BYTES // self.input_format.encoding.row_bytes
        with thread_pool(n_threads) as pool:
            for at in range(0, len(matrix), step):
                block = np.ascontiguousarray(matrix[at : at + step], np.int32)
                vectors[at : at + step] = self._decoded(block, pool)
        return vectors.reshape((*codes.shape[:-1], self.dim))

    def assign_rows(
        self, rows: np.ndarray, pool: ThreadPool, measure: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        view = self.input_format.encoding.view(rows, pool=pool)
        codes = self._search(view, pool)
        if not measure:
            return codes, np.empty(0)
        gaps = to_reals(view, float, pool)
        gaps -= self._decoded(codes, pool)
        return codes, np.einsum("ij,ij->i", gaps, gaps)

    def _empty_codes(self, n_rows: int) -> np.ndarray:
        return np.empty((n_rows, self.code_length), np.min_scalar_type(self.n_clusters - 1))
