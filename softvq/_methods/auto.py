"""The default method: which of the others to run, and for how long.

Every choice follows from the shape of the data and from `effort`, never from the clock or the
machine, so that one seed gives one result.
"""

import itertools

import numpy as np

from softvq._limits import MOST_PNN_ROWS
from softvq._methods import flips, gla, graded, hartigan, pnn, scalar
from softvq._methods.run import Run
from softvq._sources.block import Block
from softvq._sources.source import Source, TrainingSet
from softvq._spaces.base import Space
from softvq._spaces.bits import BitSpace, GappedSpace

ROWS_PER_CODEVECTOR = 2048
FEWEST_SAMPLED = 2**19
SAMPLE_BYTES = 2**28
BIT_PASSES, REAL_PASSES, SWEEPS = 16, 20, 32


def sample_size(space: Space, run: Run) -> int:
    """The most rows that are trained on in memory."""
    if space.dim == 1:
        return 2**24
    wanted = max(FEWEST_SAMPLED, ROWS_PER_CODEVECTOR * run.size * max(1, run.effort))
    return int(min(wanted, max(SAMPLE_BYTES // space.row_bytes, 64 * run.size)))


def design(source: Source, run: Run) -> np.ndarray:
    size = sample_size(source.space, run)
    data = source.sample(size, run.rng)
    bits = isinstance(source.space, BitSpace)
    centroids = _for_bits(data, run) if bits else _for_reals(data, run)
    sampled = source.n_rows > size
    if sampled and not bits and (wider := _with_outliers(source, data, centroids, size)):
        data = wider
        if run.allowed(1):
            centroids = _for_reals(data, run)
    if run.start is not None:
        centroids = _best(data, centroids, run.start)
    del data
    # Passes over all rows remove what is particular to a sample; more if memory kept it small.
    passes = int(np.clip(2 * ROWS_PER_CODEVECTOR * run.size / size - 1, 1, 12)) if sampled else 0
    return gla.iterate(source, centroids, run, run.allowed(passes), bits)


def _with_outliers(
    source: Source, data: TrainingSet, centroids: np.ndarray, size: int
) -> TrainingSet | None:
    """The sample and the far rows that it missed, if their error matters. Unlike rows of bits, a
    few real rows can outweigh all others."""
    distances = data.nearest(centroids, "exact")[1]
    far = source.gather(Block.farthest_rows, centroids, "exact", 4096 + 4 * len(centroids))
    missed, share = far.distances > distances.max(), size / source.n_rows
    if share * far.distances[missed].sum() <= 0.001 * data.weighted(distances).sum():
        return None
    weights = np.full(np.count_nonzero(missed), np.ceil(share * 2**20) / 2**20)
    rows = np.concatenate([data.rows, far.rows[missed]])
    return TrainingSet(data.space, rows, np.concatenate([data.counts, weights]), data.team)


def _all_rows(data: TrainingSet, run: Run) -> np.ndarray:
    """Of a sample with too few distinct rows. The copies are refilled from the whole input."""
    return np.resize(data.space.points(data.rows), (run.size, data.space.dim))


def _for_bits(data: TrainingSet, run: Run) -> np.ndarray:
    n, dim = data.n_rows, data.space.dim
    if n <= run.size:
        return _all_rows(data, run)
    sweeps = 0.0
    if dim <= flips.MOST_BITS and not isinstance(data.space, GappedSpace):
        sweeps = run.effort * min(SWEEPS, 3e5 / (n * (1 + run.size / 1024)))
    passes = BIT_PASSES * run.effort
    if sweeps < 2:  # small inputs can afford more passes, and need them more
        sweeps, passes = 0, passes * np.clip(np.sqrt(8e6 / (n * dim)), 1, 3)
    centroids = graded.design(data, run.first_centroids(data), run, run.allowed(max(1, passes)))
    if run.allowed(sweeps):
        centroids = flips.improve(data, centroids, run, run.allowed(sweeps))
    return centroids


def _for_reals(data: TrainingSet, run: Run) -> np.ndarray:
    n, dim = data.n_rows, data.space.dim
    if n <= run.size:
        return _all_rows(data, run)
    if dim == 1:
        return scalar.design(data, run)
    passes = run.allowed(max(1, REAL_PASSES * run.effort))
    found = [graded.design(data, run.first_centroids(data), run, passes)]
    if run.size == 1:
        return found[0]
    # PNN falls into other traps than the passes do, so where it is cheap it gets a try.
    if run.start is None and n * n * (dim + 8) <= 1e9 * run.effort and n <= MOST_PNN_ROWS:
        labels = pnn.partition(data, np.arange(n), run.size, False, lambda done, total: None)
        merged = data.means(labels, run.size)
        for _ in range(3):
            merged = gla.codebook_step(data, merged, data.step(merged, "exact"), "exact")
        found = [*found, merged] if run.effort >= 2 else [_best(data, *found, merged)]
    if n <= 256 * run.size * run.effort:  # in larger cells, one row moves a centroid too little
        # Long annealing forgets its start, which may have been the better, so a brief one runs too.
        efforts = (2, run.effort) if run.effort > 10 else (run.effort,)
        for effort, centroids in itertools.product(efforts, found.copy()):
            if sweeps := run.allowed(effort * np.clip(4e8 / (n * (dim + 40)), 6, SWEEPS)):
                found.append(hartigan.improve(data, centroids, run, sweeps))
    return _best(data, *found)


def _best(data: TrainingSet, *candidates: np.ndarray) -> np.ndarray:
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda c: data.weighted(data.nearest(c, "final")[1]).sum())
