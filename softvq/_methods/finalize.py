"""The end of a fit: assign every row exactly, and leave no codevector unused."""

import numpy as np

from softvq._data.source import Partition, Source
from softvq._encodings.centers import Codevectors

SAMPLED_PER_COPY = 16


def finalize(source: Source, codevectors: np.ndarray) -> Partition:
    """The exact partition by these codevectors, after mending those that get no rows.

    An unused codevector, such as the second of two that round alike, moves to a row that is served
    worst. The loop goes on only while such a move wins a row. No row's distance ever rises, so it
    ends under any metric. Codevectors that are unused then are dropped.
    """
    partition = source.partition(Codevectors(codevectors))
    while len(unused := np.flatnonzero(partition.stats.weights == 0)):
        codevectors = partition.codevectors.values.copy()
        if partition.stats.errors.any():
            worst = source.metric.centroids(source.worst_served(partition, len(unused)))
            moved = unused[: len(worst)]
            codevectors[moved] = source.encoding.codevectors(worst, source.pool)
            partition = source.partition(Codevectors(codevectors), partition)
            if partition.stats.weights[moved].any():
                continue
        return source.partition(Codevectors(np.delete(codevectors, unused, axis=0)))
    return partition


def distinct_codevectors(source: Source, codevectors: np.ndarray) -> np.ndarray:
    """For a fit without labels: no codevector twice, at the cost of a search of few rows.

    Copies move to the rows of a small sample that are served worst. Only if that has too few
    distinct rows are all searched.
    """
    copies = _copies(codevectors)
    if len(copies) == 0:
        return codevectors
    sample = source.sample(SAMPLED_PER_COPY * len(copies), np.random.default_rng(0))
    few = sample.head(SAMPLED_PER_COPY * len(copies))
    worst = few.farthest_rows(Codevectors(codevectors), len(copies)).rows
    mended = codevectors.copy()
    centroids = source.metric.centroids(source.encoding.points(worst))
    if len(worst):
        mended[copies[: len(worst)]] = source.encoding.codevectors(centroids, source.pool)
    return finalize(source, mended).codevectors.values if len(_copies(mended)) else mended


def _copies(codevectors: np.ndarray) -> np.ndarray:
    """The indices of the codevectors that equal an earlier one."""
    whole = np.dtype((np.void, codevectors.shape[1] * codevectors.itemsize))
    is_copy = np.ones(len(codevectors), bool)
    is_copy[np.unique(codevectors.view(whole), return_index=True)[1]] = False
    return np.flatnonzero(is_copy)
