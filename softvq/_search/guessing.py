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

# The sample has one codevector in this many. It is a prime, in case the codebook has a period.
SAMPLE_STRIDE = 31
# A guess is this many standard deviations too high. More of them mean more hits to list, and fewer
# rows to search again.
SAFETY_DEVIATIONS = 3
# A row is left to floats if it has this many times the hits that exact scores would give, or if
# its hits are this share of the codebook.
MAX_EXCESS_HITS, MAX_HIT_SHARE = 8, 0.25


def k_nearest(
    bounds: Scorer,
    sample: Scorer,
    rows: Rows,
    indices: np.ndarray,
    distances: np.ndarray,
    pool: ThreadPool,
) -> np.ndarray:
    """As `scan.k_nearest`, but returns the numbers of the rows that it has left undone."""
    expected = indices.shape[1] / SAMPLE_STRIDE  # So many of the k nearest are in the sample.
    rank = min(sample.size, math.ceil(expected + SAFETY_DEVIATIONS * math.sqrt(expected) + 2))
    sampled = np.empty((rows.size, rank))
    scan.k_nearest(sample, rows, np.empty(sampled.shape, np.int64), sampled, pool)
    radii = sampled[:, -1].copy()
    max_hits = min(MAX_EXCESS_HITS * SAMPLE_STRIDE * rank, int(MAX_HIT_SHARE * bounds.size))
    done = scan.k_nearest_within(bounds, rows, radii, max_hits, indices, distances, pool)
    return np.flatnonzero(~done)
