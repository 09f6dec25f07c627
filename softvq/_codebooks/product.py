"""A product code: a codebook for each run of columns, perhaps after a rotation."""

from typing import Any, Self

import numpy as np

from softvq._codebooks.compound import CompoundCodebook
from softvq._core.rows.base import Rows
from softvq._core.rows.linear_map import inner_products
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.parts import decoded, subspace_spans
from softvq._search.codes import RotatedSearcher, SubspaceSearcher
from softvq._utils.checks import integer
from softvq._utils.limits import check_product_shape
from softvq._utils.public import public

ORTHOGONAL_TOLERANCE = 1e-4  # It lets in a rotation that was worked out in float32.
PROBED_AXES = 64  # So many rows of a rotation are checked against all the others.


@public
class ProductCodebook(CompoundCodebook):
    """An immutable product code. A row's code names its nearest codevector in each subspace.

    Parameters
    ----------
    vectors : array of shape (n_clusters, dim)
        Row j holds codevector j of every subspace, side by side.
    n_subspaces : int
        If it does not divide `dim`, the first subspaces are one column wider.
    rotation : orthogonal array of shape (dim, dim), optional
        The subspaces are then those of `X @ rotation.T`.
    metric : {"euclidean", "cosine"}
        With "cosine", rows count as of unit length, and a distance is half the squared error.

    Examples
    --------
    >>> book = ProductCodebook([[0.0, 10.0], [1.0, 20.0]], n_subspaces=2)
    >>> book.encode([[0.9, 12.0]]).tolist(), book.decode([[1, 0]]).tolist()
    ([[1, 0]], [[1.0, 10.0]])
    """

    saved_kind = "product"
    saved_arrays = ("vectors", "rotation")

    def __init__(
        self, vectors: Any, *, n_subspaces: int, rotation: Any = None, metric: str = "euclidean"
    ) -> None:
        self._vectors = self._adopt_vectors(vectors, metric)
        count = integer("n_subspaces", n_subspaces, 1)
        check_product_shape(count, self.n_clusters, self.dim, rotation is not None)
        self._spans = subspace_spans(self.dim, count)
        self._rotation = None if rotation is None else _checked_rotation(rotation, self.dim)
        self._searcher = (
            SubspaceSearcher(self._vectors, self._spans)
            if self._rotation is None
            else RotatedSearcher(self._vectors, self._spans, self._rotation)
        )

    @property
    def n_subspaces(self) -> int:
        """The runs of columns, each with its own codevectors."""
        return self.code_length

    @property
    def rotation(self) -> np.ndarray | None:
        """A copy of the rotation, if there is one."""
        return None if self._rotation is None else self._rotation.copy()

    def _search(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        return self._searcher.nearest(rows, pool)

    def _decoded(self, codes: np.ndarray, pool: ThreadPool) -> np.ndarray:
        vectors = decoded(self._vectors, codes, self._spans)
        if self._rotation is None:
            return vectors
        return inner_products(vectors, self._rotation.T, pool).astype(vectors.dtype)

    def _options(self) -> dict[str, Any]:
        return {"n_subspaces": self.n_subspaces, "metric": self.metric}

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        rotation = np.empty(0) if self._rotation is None else self._rotation
        return self._header(), {"vectors": self._vectors, "rotation": rotation}

    @classmethod
    def _from_arrays(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        rotation = arrays["rotation"] if arrays["rotation"].size else None
        return cls(arrays["vectors"], rotation=rotation, **header["options"])


def _checked_rotation(rotation: Any, dim: int) -> np.ndarray:
    matrix = np.array(rotation, float, order="F")  # `_decoded` reads it by columns.
    if matrix.shape != (dim, dim):
        raise ValueError(f"rotation must have shape {(dim, dim)}, not {matrix.shape}")
    probed = slice(None, None, 1 + dim // PROBED_AXES)
    errors = inner_products(matrix[probed], matrix, ThreadPool(1)) - np.eye(dim)[probed]
    if not np.abs(errors).max() <= ORTHOGONAL_TOLERANCE:
        raise ValueError("rotation must be orthogonal: rows of unit length, at right angles")
    return matrix
