"""Grouping rows by a radius, and picking rows that are far apart."""

from typing import Any

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.bit_format import BitFormat
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._encodings.reals import RealEncoding, Reals
from softvq._metrics.base import Metric
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._search import groups
from softvq._search.maxmin import maxmin
from softvq._utils.checks import choice, flag, integer, non_negative
from softvq._utils.limits import MAX_CENTROID_VALUES, MAX_ROWS_HELD
from softvq._utils.progress import reporting
from softvq._utils.threads import thread_pool

METRICS = [*BIT_METRICS, *REAL_METRICS]
MAX_DISTANCES = {"jaccard": 1, "tanimoto": 1, "cosine": 2}  # Each is 1 − a similarity.


def group_within(
    X: Any,
    radius: float,
    *,
    method: str = "connected",
    metric: str = "hamming",
    packed: bool = False,
    n_bits: int | None = None,
    bitorder: str = "big",
    n_threads: int | None = None,
    progress: Any = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows that lie within a radius of each other, exactly, in memory linear in the rows.

    Parameters
    ----------
    X : rows of bits, or of real numbers
    radius : number
        The largest distance of a match, which is included. It is a number of bits for "hamming",
        and a squared distance for "euclidean". For the others it is a distance and not a
        similarity: for a similarity of at least 0.8, pass 0.2.
    method : {"connected", "butina", "leader"}
        "connected" joins chains of matches, and a group's leader is its first row. With "butina",
        the row with the most matches leads those that are in no group yet, and so on; the last
        wins a tie. With "leader", a row leads unless it matches an earlier leader, and any other
        joins the nearest. These two are RDKit's `Butina.ClusterData` and `LeaderPicker`.
    metric : {"hamming", "jaccard", "tanimoto", "euclidean", "cosine"}
    packed, n_bits, bitorder, n_threads, progress
        As in `BinaryVQ`.

    Returns
    -------
    labels : int32 array of shape (n_rows,)
        Each row's group. Groups are numbered in the order in which their leaders were chosen.
    leaders : int64 array of shape (n_groups,)
        The row that stands for each group.

    Examples
    --------
    >>> hashes = np.array([0b0000, 0b1111_0000, 0b0001, 0b0011], np.uint64)
    >>> labels, leaders = group_within(hashes, 1, packed=True)
    >>> labels.tolist(), leaders.tolist()
    ([0, 1, 0, 0], [0, 1])
    """
    group = groups.METHODS[choice("method", method, groups.METHODS)]
    radius = checked_radius(radius, metric)
    matrix = Matrix(X, may_be_empty=True)
    with reporting(progress) as share, thread_pool(n_threads) as pool:
        if matrix.n_rows == 0:
            return np.empty(0, np.int32), np.empty(0, np.int64)
        distance, rows = _read(matrix, _format(matrix, metric, packed, n_bits, bitorder), pool)
        labels, leaders = group(groups.Matcher(distance, radius, pool), rows, share)
    return labels, leaders.astype(np.int64, copy=False)


def pick_diverse(
    X: Any,
    n: int,
    *,
    first: int = 0,
    metric: str = "hamming",
    packed: bool = False,
    n_bits: int | None = None,
    bitorder: str = "big",
    n_threads: int | None = None,
    progress: Any = False,
) -> np.ndarray:
    """The indices (int64) of n rows, each the farthest from those before it (MaxMin).

    The lowest index wins a tie. No row is picked twice, and a copy of one only if nothing else is
    left.

    Parameters
    ----------
    X, metric, packed, n_bits, bitorder, n_threads, progress
        As in `group_within`.
    n : int, from 1 to the number of rows
    first : int
        The index of the first pick.

    Examples
    --------
    >>> pick_diverse([[0.0], [1.0], [4.0], [10.0]], 3, metric="euclidean").tolist()
    [0, 3, 2]
    """
    matrix = Matrix(X)
    if (n := integer("n", n, 1)) > matrix.n_rows:
        raise ValueError(f"cannot pick {n:,} rows, since there are only {matrix.n_rows:,}")
    first = integer("first", first, 0, matrix.n_rows - 1)
    with reporting(progress) as share, thread_pool(n_threads) as pool:
        distance, rows = _read(matrix, _format(matrix, metric, packed, n_bits, bitorder), pool)
        return maxmin(distance, rows, n, first, pool, share)


def checked_radius(radius: Any, metric: Any) -> float:
    """Refuse a radius that was surely meant for another metric."""
    radius, metric = non_negative("radius", radius), choice("metric", metric, METRICS)
    if metric == "hamming" and 0 < radius < 1:
        raise ValueError(
            f"a Hamming radius is a number of bits, and {radius:g} is less than one; for a "
            'fraction use metric="tanimoto", or for real vectors metric="cosine"'
        )
    if radius > MAX_DISTANCES.get(metric, np.inf):
        raise ValueError(
            f"a {metric} radius is 1 − similarity, so it is at most {MAX_DISTANCES[metric]}, not "
            f"{radius:g}; for a similarity of 80% or more give 0.2"
            + (', or for a number of bits use metric="hamming"' * (metric in BIT_METRICS))
        )
    return radius


def _format(matrix: Matrix, metric: Any, packed: Any, n_bits: Any, bitorder: Any) -> InputFormat:
    if choice("metric", metric, METRICS) in BIT_METRICS:
        if matrix.flat and matrix.dtype.kind != "f" and not flag("packed", packed):
            raise ValueError("X is 1-D; if each of its numbers is a hash, pass packed=True")
        return BitFormat.of(matrix, packed, n_bits, bitorder, "error", metric)
    if flag("packed", packed) or n_bits is not None:
        raise ValueError(
            f"packed and n_bits are for bits, but metric={metric!r} is for real vectors; "
            'for bits pass metric="hamming" or "tanimoto"'
        )
    return RealFormat.of(matrix, metric)


def _read(matrix: Matrix, input_format: InputFormat, pool: ThreadPool) -> tuple[Metric, np.ndarray]:
    """The rows as a codebook would hold them, and the metric between rows that are stored so."""
    if matrix.n_rows > MAX_ROWS_HELD:
        raise ValueError(f"X has {matrix.n_rows:,} rows, past the limit of {MAX_ROWS_HELD:,}")
    metric, encoding = input_format.metric, input_format.encoding
    if not isinstance(encoding, RealEncoding):
        try:
            return metric, input_format.rows(matrix, 0, matrix.n_rows, pool)
        except ValueError as error:
            if matrix.dtype.kind != "f":
                raise
            fault = str(error).partition("; ")[0]  # Its advice is for a fit, which takes gaps.
            raise ValueError(
                f"{fault}; leave out rows of bits that have gaps, and for real vectors pass "
                'metric="cosine" or "euclidean"'
            ) from None
    if matrix.n_rows * metric.dim > MAX_CENTROID_VALUES:
        raise ValueError(
            f"{matrix.n_rows:,} rows of {metric.dim:,} numbers are past the limit of "
            f"{MAX_CENTROID_VALUES:,} in all, zeros included; reduce them to fewer columns"
        )
    input_format.check_training(matrix)
    # Directions are not scaled again, so that a distance is the same from both of its ends.
    return metric.over(Reals(metric.dim, encoding.dtype)), input_format.complete_rows(matrix)
