"""A cold sweep of Hartigan's method, with every price worked out from the cells' rows."""

import numpy as np

from benchmarks.reference.search import distances, means

TILE_ROWS, BATCHES = 64, 16  # A batch is whole tiles, and gets its offers before any row moves.


def prices(rows, weights, labels, size, i):
    """What row i adds to the error of each cell, its own included, when it is not yet in any."""
    others = np.arange(len(rows)) != i
    totals, centres = means(rows[others], labels[others], size, weights[others])
    return np.square(rows[i] - centres).sum(axis=1) * totals / (totals + weights[i])


def sweep(rows, weights, labels, size):
    """The labels after each row has taken its best offer, if that pays when its turn comes."""
    labels, batch_rows = labels.copy(), TILE_ROWS * -(-len(rows) // (TILE_ROWS * BATCHES))
    for first in range(0, len(rows), batch_rows):
        batch = np.arange(first, min(first + batch_rows, len(rows)))
        totals, centres = means(rows, labels, size, weights)
        gaps = distances(rows[batch], centres)
        costs = gaps * totals / (totals + weights[batch, None])
        costs[batch - first, labels[batch]] = np.inf
        for i, its_gaps, its_costs in zip(batch, gaps, costs, strict=True):
            own, offer = labels[i], its_costs.argmin()
            whole, now = weights[labels == own].sum(), prices(rows, weights, labels, size, i)
            is_promising = its_costs[offer] * (whole - weights[i]) < its_gaps[own] * whole
            labels[i] = offer if is_promising and now[offer] < now[own] else own
    return labels
