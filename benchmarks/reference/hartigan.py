"""A cold sweep of Hartigan's method, with every price worked out from the cells' rows."""

import numpy as np

from benchmarks.reference.search import distances, means

TILE_ROWS = 64  # So many rows get their offers before any of them moves.


def prices(rows, weights, labels, size, i):
    """What row i adds to the error of each cell, its own included, when it is not yet in any."""
    others = np.arange(len(rows)) != i
    totals, centres = means(rows[others], labels[others], size, weights[others])
    return np.square(rows[i] - centres).sum(axis=1) * totals / (totals + weights[i])


def sweep(rows, weights, labels, size):
    """The labels after each row has taken its best offer, if that pays when its turn comes."""
    labels = labels.copy()
    for first in range(0, len(rows), TILE_ROWS):
        tile = np.arange(first, min(first + TILE_ROWS, len(rows)))
        totals, centres = means(rows, labels, size, weights)
        gaps = distances(rows[tile], centres)
        costs = gaps * totals / (totals + weights[tile, None])
        costs[tile - first, labels[tile]] = np.inf
        for i, its_gaps, its_costs in zip(tile, gaps, costs, strict=True):
            own, offer = labels[i], its_costs.argmin()
            whole, now = weights[labels == own].sum(), prices(rows, weights, labels, size, i)
            is_promising = its_costs[offer] * (whole - weights[i]) < its_gaps[own] * whole
            labels[i] = offer if is_promising and now[offer] < now[own] else own
    return labels
