"""The k nearest of a large real codebook, with a product of bytes in place of one of floats.

Bytes give only lower bounds, which cannot tighten a scan's limit as it goes. So the limit is
guessed from a sample of the codebook. A row's answer is exact if k codevectors turn out to lie
within its guess, and the few other rows are searched again.
"""

import math

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search import scan
from softvq._core.search.scorer import Scorer

STRIDE = 31  # codevectors for each one of the sample; a prime, in case the codebook has a period
DEVIATIONS = 3  # of safety in a guess. More mean more hits to list, and fewer rows to search again
# Floats are quicker for a row with so many times the hits that exact scores would give, or with
# this share of the codebook.
ROUGHNESS, MAX_MEASURED = 8, 0.25


def k_nearest(
    bounds: Scorer,
    sample: Scorer,
    rows: Rows,
    indices: np.ndarray,
    distances: np.ndarray,
    pool: ThreadPool,
) -> np.ndarray:
    """As `scan.k_nearest`, but returns the numbers of the rows that it has left undone."""
    expected = indices.shape[1] / STRIDE  # of the k nearest, in the sample
    rank = min(sample.size, math.ceil(expected + DEVIATIONS * math.sqrt(expected) + 2))
    sampled = np.empty((rows.size, rank))
    scan.k_nearest(sample, rows, np.empty(sampled.shape, np.int64), sampled, pool)
    radii = sampled[:, -1].copy()
    most_hits = min(ROUGHNESS * STRIDE * rank, int(MAX_MEASURED * bounds.size))
    done = scan.k_nearest_within(bounds, rows, radii, most_hits, indices, distances, pool)
    return np.flatnonzero(~done)
