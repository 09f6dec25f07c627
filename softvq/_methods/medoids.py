"""Codevectors that are rows: FasterPAM (Schubert & Rousseeuw 2021) on the likeliest candidates.

The medoids start as the rows nearest to free codevectors. Then the most central rows of each cell
are offered as swaps, and those that came closest to a gain are offered again. Time is O(N M D),
and memory is linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softvq._data.block import Block
from softvq._data.source import Source, TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._methods.config import FitConfig
from softvq._methods.swaps import Swapper

# A sweep offers its candidates in SWEEP_PARTS iterations. In each of RETRIES more, it offers again
# this share of them.
SWEEP_PARTS, RETRIES, RETRIED_SHARE = 8, 2, 0.2
SWEEP_ITERATIONS, OFFERS_PER_CANDIDATE = SWEEP_PARTS + RETRIES, 1 + RETRIES * RETRIED_SHARE
ABSENT = np.iinfo(np.int64).max


def improve(data: TrainingSet, free: np.ndarray, offers: float, config: FitConfig) -> np.ndarray:
    """Medoids for the cells of these codevectors, or for better ones, by about so many offers."""
    size, monitor = len(free), config.monitor
    candidates = central_first(data, free)[: size + int(offers / OFFERS_PER_CANDIDATE)]
    swapper = Swapper(data, data.take(candidates[:size]))
    sweeps = max(1, round(offers / OFFERS_PER_CANDIDATE / len(candidates)))
    changes = np.full(len(candidates), -np.inf)
    remaining = monitor.allowed(sweeps * SWEEP_ITERATIONS)
    for _ in range(sweeps):
        swaps_before = swapper.n_swaps
        for places in _turns(changes, size, config):
            if remaining == 0:
                return swapper.codevectors
            remaining -= 1
            changes[places] = swapper.offer(candidates[places])
            monitor.improved(data.encoding, swapper.codevectors, remaining)
        if swapper.n_swaps == swaps_before:
            break
    return swapper.codevectors


def _turns(changes: np.ndarray, size: int, config: FitConfig) -> Iterator[np.ndarray]:
    """The candidates of each iteration of a sweep. The `size` that were the start come last."""
    yield from np.array_split(np.roll(np.arange(len(changes)), -size), SWEEP_PARTS)
    for _ in range(RETRIES):
        closest = np.argsort(changes, kind="stable")[: int(RETRIED_SHARE * len(changes))]
        yield config.rng.permutation(closest)


def central_first(data: TrainingSet, codevectors: np.ndarray) -> np.ndarray:
    """All rows, in order of the share of their cell that is nearer to its codevector."""
    found = data.assign(Codevectors(codevectors))
    order = np.lexsort((-data.counts, found.distances, found.labels))
    labels, counts = found.labels[order], np.bincount(found.labels)
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[labels]
    return order[np.argsort(ranks / counts[labels], kind="stable")]


def indices(source: Source, medoids: np.ndarray) -> np.ndarray:
    """For each of these distinct medoids, the first row of positive weight that equals it."""
    if isinstance(source, TrainingSet):
        return source.first_rows()[_places(source.rows, medoids)].astype(np.int64)
    return source.gather(_FirstPlaces.of, medoids).places


@dataclass(frozen=True)
class _FirstPlaces:
    places: np.ndarray  # in the whole input; ABSENT for a medoid that these rows do not have

    @classmethod
    def of(cls, block: Block, medoids: np.ndarray) -> "_FirstPlaces":
        places = _places(block.rows, medoids, block.weights)
        places[places != ABSENT] += block.first
        return cls(places)

    def __add__(self, other: "_FirstPlaces") -> "_FirstPlaces":
        return _FirstPlaces(np.minimum(self.places, other.places))


def _places(rows: np.ndarray, medoids: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Where each medoid first occurs among the rows of positive weight."""
    factors = np.random.default_rng(0).integers(2**32, size=rows.shape[1], dtype=np.uint32) | 1
    likely = np.isin(rows @ factors, medoids @ factors)  # a hash spares most rows the comparison
    suspects = np.flatnonzero(likely if weights is None else likely & (weights > 0))
    whole = np.dtype((np.void, rows.shape[1] * rows.itemsize))
    distinct, first = np.unique(rows[suspects].view(whole).ravel(), return_index=True)
    _, of_medoids, of_rows = np.intersect1d(medoids.view(whole).ravel(), distinct, True, True)
    places = np.full(len(medoids), ABSENT)
    places[of_medoids] = suspects[first[of_rows]]
    return places
