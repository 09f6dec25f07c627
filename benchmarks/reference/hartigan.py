"""A cold sweep of Hartigan's method, with every price worked out from the cells' rows."""

import numpy as np

from benchmarks.reference.search import distances, means

TILE_ROWS, BATCHES = 64, 16  # A batch is whole tiles, and gets its offers before any row moves.
HALF_MOMENTUM_ROWS = 32


def led_means(rows, weights, labels, size, leads):
    """Each cell's weight, and its mean once its row of `leads` is added to its sums."""
    totals, centres = means(rows, labels, size, weights)
    return totals, centres + leads / np.maximum(totals, 1e-300)[:, None]


def prices(rows, weights, labels, size, i, leads=0):
    """What row i adds to the error of each cell, its own included, when it is not yet in any."""
    others = np.arange(len(rows)) != i
    totals, centres = led_means(rows[others], weights[others], labels[others], size, leads)
    return np.square(rows[i] - centres).sum(axis=1) * totals / (totals + weights[i])


def leads_of(rows, weights, before, labels, size, momentum):
    """What momentum adds to the cells' sums, after a sweep that began with the labels `before`."""
    totals, centres = means(rows, labels, size, weights)
    shares = momentum * totals / (totals + HALF_MOMENTUM_ROWS * weights.mean())
    return (totals * shares)[:, None] * (centres - means(rows, before, size, weights)[1])


def sweep(rows, weights, labels, size, leads=0):
    """The labels after each row has taken its best offer, if that pays when its turn comes."""
    labels, batch_rows = labels.copy(), TILE_ROWS * -(-len(rows) // (TILE_ROWS * BATCHES))
    for first in range(0, len(rows), batch_rows):
        batch = np.arange(first, min(first + batch_rows, len(rows)))
        totals, centres = led_means(rows, weights, labels, size, leads)
        gaps = distances(rows[batch], centres)
        costs = gaps * totals / (totals + weights[batch, None])
        costs[batch - first, labels[batch]] = np.inf
        for i, its_gaps, its_costs in zip(batch, gaps, costs, strict=True):
            own, offer = labels[i], its_costs.argmin()
            whole, now = weights[labels == own].sum(), prices(rows, weights, labels, size, i, leads)
            is_promising = its_costs[offer] * (whole - weights[i]) < its_gaps[own] * whole
            labels[i] = offer if is_promising and now[offer] < now[own] else own
    return labels
