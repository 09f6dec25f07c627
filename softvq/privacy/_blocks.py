"""Cutting points into blocks of nearby ones, so that quadratic work stays local."""

import itertools

import numpy as np

from softvq.privacy._order import runs

CUT_SAMPLE_POINTS = 128  # This many points choose the direction of a cut.


def blocks(
    points: np.ndarray, labels: np.ndarray, largest: int, unit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An order of the points, and bounds that cut it into blocks of one label and up to `largest`.

    Cuts come at multiples of `unit` into a label's points, of which it has a unit or more, or none.
    `largest` is 2 units or more. Each cut is near the median, across a direction of large spread.
    Both are partly random, so that points which one call parts will meet in another.
    """
    order, bounds = runs(labels)
    cuts, pending = bounds.tolist(), list(itertools.pairwise(bounds.tolist()))
    while pending:
        start, stop = pending.pop()
        if stop - start <= largest:
            continue
        part = points.take(order[start:stop], axis=0)
        sample = part[rng.integers(len(part), size=CUT_SAMPLE_POINTS)]
        sample -= sample.mean(axis=0)
        direction = rng.standard_normal(points.shape[1])
        # Steps towards the principal axis. BLAS would round differently with its thread count.
        for _ in range(2):
            direction = np.einsum("i,ij", np.einsum("ij,j", sample, direction), sample)
        cut = max(1, int(len(part) // unit * rng.uniform(0.4, 0.6))) * unit
        along = np.einsum("ij,j", part, direction)
        # Ties go by position: what argpartition does with them depends on the instruction set.
        bar = np.partition(along, cut)[cut]
        sides = [order[start:stop][side] for side in (along < bar, along == bar, along > bar)]
        order[start:stop] = np.concatenate(sides)
        pending += [(start + cut, stop), (start, start + cut)]
        cuts.append(start + cut)
    return order, np.unique(cuts)
