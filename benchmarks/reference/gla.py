"""GLA and stochastic relaxation. An empty cell keeps its centroid."""

import numpy as np

from benchmarks.reference.search import means, nearest


def step(rows, centroids, weights):
    totals, after = means(rows, nearest(rows, centroids), len(centroids), weights)
    return np.where(totals[:, None] > 0, after, centroids)


def gla(rows, centroids, passes, binary=False, weights=None):
    for _ in range(passes):
        before, centroids = centroids, step(rows, centroids, weights)
        if binary:
            centroids = (centroids > 0.5).astype(float)
        if np.array_equal(before, centroids):
            break
    return centroids


def sa(rows, size, rng, binary=False, weights=None, passes=100):
    chances = None if weights is None else weights / weights.sum()
    centroids = rows[rng.choice(len(rows), size, False, chances)]
    for noise in 0.33 * np.sqrt(np.linspace(1, 0, passes - 2)[1:]):
        centroids = step(rows, centroids, weights) + rng.uniform(-noise, noise, centroids.shape)
        centroids = (centroids > 0.5).astype(float) if binary else centroids.clip(0, 1)
    return gla(rows, centroids, 3, binary, weights)
