"""The linear algebra of rotations and residual codes, with one result for any number of threads."""

import numpy as np

from softvq._core.design.eigen import eigen
from softvq._core.rows.linear_map import LinearMap, inner_products
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool

SUMMED_TERMS = 384  # A product adds up this many terms at once, so that they stay in the cache.
MIN_SINGULAR_SHARE = 1e-8  # Of the largest singular value. Smaller ones are lost in squaring.


def view(rows: np.ndarray, weights: np.ndarray | None = None) -> RealRows:
    return RealRows(rows, rows.shape[1], weights)


def times(a: np.ndarray, b: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """a @ b in float32."""
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for at in range(0, len(b), SUMMED_TERMS):
        terms = slice(at, at + SUMMED_TERMS)
        total += LinearMap(b[terms]).apply(view(np.ascontiguousarray(a[:, terms])), pool)
    return total


def principal_axes(
    rows: np.ndarray, weights: np.ndarray, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]:
    """The variances from the largest down, and their axes as rows."""
    shares = (weights / weights.sum()).astype(np.float32)[:, None]
    centred = rows - (shares * rows).sum(axis=0)
    centred *= np.sqrt(shares)
    return eigen(times(centred.T, centred, pool))


def nearest_rotation(matrix: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """The orthogonal factor of the polar decomposition, which solves Procrustes' problem."""
    squares, left = eigen(inner_products(matrix, matrix, pool))
    lengths = np.sqrt(np.maximum(squares, MIN_SINGULAR_SHARE**2 * squares[0]))
    return inner_products(left.T, inner_products(matrix.T, left, pool) / lengths, pool)
