"""Grouping rows by a radius, and picking rows that are far apart."""

from typing import Any

import numpy as np

from softvq._core.rows.distinct import collapse
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.bit_format import BitFormat
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._encodings.centers import Codevectors
from softvq._encodings.reals import RealEncoding, Reals
from softvq._metrics.base import Metric
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._search import groups
from softvq._search.searcher import Searcher
from softvq._utils.checks import choice, flag, integer, non_negative
from softvq._utils.limits import MAX_ROWS_HELD
from softvq._utils.progress import Reporter, Share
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
    group, reporter = groups.METHODS[choice("method", method, groups.METHODS)], Reporter(progress)
    radius = checked_radius(radius, metric)
    matrix = Matrix(X, may_be_empty=True)
    with thread_pool(n_threads) as pool:
        if matrix.n_rows == 0:
            return np.empty(0, np.int32), np.empty(0, np.int64)
        distance, rows = _read(matrix, _format(matrix, metric, packed, n_bits, bitorder), pool)
        is_reversed = group is groups.butina  # In RDKit the last row wins a tie.
        rows = np.ascontiguousarray(rows[::-1]) if is_reversed else rows
        firsts, weights, inverse = _distinct(distance, rows, pool)
        rows = rows if len(firsts) == len(rows) else rows.take(firsts, axis=0)
        matcher = groups.Matcher(distance, radius, pool)
        labels, leaders = group(matcher, rows, weights, Share(reporter))
    del rows, weights
    labels, leaders = labels.take(inverse), firsts.take(leaders).astype(np.int64)
    reporter.finish()
    return (labels[::-1].copy(), len(labels) - 1 - leaders) if is_reversed else (labels, leaders)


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
    matrix, reporter = Matrix(X), Reporter(progress)
    if (n := integer("n", n, 1)) > matrix.n_rows:
        raise ValueError(f"cannot pick {n:,} rows, since there are only {matrix.n_rows:,}")
    first = integer("first", first, 0, matrix.n_rows - 1)
    with thread_pool(n_threads) as pool:
        distance, rows = _read(matrix, _format(matrix, metric, packed, n_bits, bitorder), pool)
        picks = Searcher(distance, Codevectors(rows)).farthest_first(
            n, first, pool, Share(reporter)
        )
    reporter.finish()
    return picks


def checked_radius(radius: Any, metric: Any) -> float:
    """Refuse a radius that was surely meant for another metric."""
    radius, metric = non_negative("radius", radius), choice("metric", metric, METRICS)
    if metric == "hamming" and 0 < radius < 1:
        raise ValueError(
            f"a Hamming radius is a number of bits, and {radius:g} is less than one; for a "
            "fraction choose the metric tanimoto, or for real vectors cosine or euclidean"
        )
    if radius > MAX_DISTANCES.get(metric, np.inf):
        raise ValueError(
            f"a {metric} radius is 1 − similarity, so it is at most {MAX_DISTANCES[metric]}, not "
            f"{radius:g}; for a similarity of 80% or more give 0.2"
            + (", or for a number of bits choose the metric hamming" * (metric in BIT_METRICS))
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
    input_format.check_training(matrix)
    # Directions are not scaled again, so that a distance is the same from both of its ends.
    return metric.over(Reals(metric.dim, encoding.dtype)), input_format.complete_rows(matrix)


def _distinct(
    metric: Metric, rows: np.ndarray, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row of each kind, in order; how many equal each; and each row's kind."""
    firsts, weights, inverse = collapse(metric.encoding.view(rows), pool, copy=False)
    del weights
    firsts = firsts.take(inverse)  # Now of each row.
    is_first = firsts == np.arange(len(rows), dtype=np.int32)
    inverse = (np.cumsum(is_first, dtype=np.int32) - 1).take(firsts)
    firsts = np.flatnonzero(is_first).astype(np.int32)
    return firsts, np.bincount(inverse).astype(np.int32), inverse
