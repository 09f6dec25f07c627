"""Residual codes that no two rows share.

The codes that start with some prefix are as many as the later stages can make. So each stage has a
cap on the rows that take one codevector after one prefix, which is 1 in the last stage. Wherever it
is passed, the rows with that prefix are assigned anew by `CappedSearch`.
"""

from collections.abc import Callable

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Codevectors
from softvq._search.bidding import CappedRows
from softvq._search.capped import CappedSearch
from softvq._search.codes import BeamSearcher, squared_error
from softvq._search.searcher import Searcher

MAX_CELLS_AT_ONCE = 2**21  # Each prefix has a cell for each codevector.


def make_unique(
    codes: np.ndarray,
    stages: np.ndarray,
    beam: int,
    read: Callable[[np.ndarray], np.ndarray],
    pool: ThreadPool,
) -> None:
    """Change the codes in place. `read` gives a copy of the rows with these ascending numbers."""
    count, size, _ = stages.shape
    # These are the rows that share their prefix so far, and a number for each such prefix.
    ids, prefixes = np.arange(len(codes)), np.zeros(len(codes), np.int64)
    for stage in range(count):
        cap = min(size ** (count - 1 - stage), len(codes))
        cells, sizes = _cells(prefixes, codes[ids, stage], size)
        is_crowded = np.isin(prefixes, prefixes[sizes > cap])
        if is_crowded.any():
            crowded = ids[is_crowded]
            residuals = read(crowded)
            for earlier in range(stage):
                residuals -= stages[earlier][codes[crowded, earlier]]
            labels = _capped_labels(residuals, prefixes[is_crowded], stages[stage], cap, pool)
            moved = np.flatnonzero(labels != codes[crowded, stage])
            codes[crowded, stage] = labels
            if stage + 1 < count:
                rest = residuals[moved] - stages[stage][labels[moved]]
                view = squared_error(rest).encoding.view(rest)
                found = BeamSearcher(stages[stage + 1 :]).search(view, pool, beam)
                codes[crowded[moved], stage + 1 :] = found[:, 0]
            cells, sizes = _cells(prefixes, codes[ids, stage], size)
        ids, prefixes = ids[sizes > 1], cells[sizes > 1]


def _cells(prefixes: np.ndarray, labels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row: a number for its prefix and label together, and how many rows have those."""
    _, cells, sizes = np.unique(prefixes * size + labels, return_inverse=True, return_counts=True)
    return cells, sizes[cells]


def _capped_labels(
    residuals: np.ndarray, prefixes: np.ndarray, vectors: np.ndarray, cap: int, pool: ThreadPool
) -> np.ndarray:
    searcher = Searcher(squared_error(vectors), Codevectors(vectors))
    groups = np.unique(prefixes, return_inverse=True)[1].astype(np.int32)
    batches, groups = np.divmod(groups, MAX_CELLS_AT_ONCE // len(vectors))
    order, labels = np.argsort(batches, kind="stable"), np.empty(len(groups), np.int32)
    for ids in np.split(order.astype(np.int32), np.bincount(batches).cumsum()[:-1]):
        rows = CappedRows(residuals, ids, cap, groups=groups[ids])
        labels[ids] = CappedSearch(rows, searcher, pool).fine().labels
    return labels
