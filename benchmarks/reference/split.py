"""Iterative splitting along the principal axis."""

import heapq

import numpy as np


def best_cut(rows, weights, binary):
    """The gain of the best cut across the principal axis, and the rows on either side."""
    if len(rows) < 2:
        return -1.0, None
    centred = rows - weights @ rows / weights.sum()
    axis = np.linalg.eigh(centred.T * weights @ centred)[1][:, -1]
    order = np.argsort(centred @ axis)
    sums, totals = np.cumsum((rows * weights[:, None])[order], axis=0), np.cumsum(weights[order])
    left, taken = sums[:-1], totals[:-1, None]
    right, rest = sums[-1] - left, totals[-1] - taken
    if binary:
        errors = (np.minimum(left, taken - left) + np.minimum(right, rest - right)).sum(axis=1)
        gains = np.minimum(sums[-1], totals[-1] - sums[-1]).sum() - errors
    else:
        gains = ((left / taken - right / rest) ** 2 * (taken * rest / totals[-1])).sum(axis=1)
    return float(gains.max()), np.split(order, [gains.argmax() + 1])


def split(rows, size, binary=False, weights=None):
    weights = np.ones(len(rows), rows.dtype) if weights is None else weights.astype(rows.dtype)
    heap = []

    def offer(members):
        gain, halves = best_cut(rows[members], weights[members], binary)
        heapq.heappush(heap, (-gain, members[0], members, halves))

    offer(np.arange(len(rows)))
    while len(heap) < size:
        *_, members, halves = heapq.heappop(heap)
        for half in halves:
            offer(members[half])
    return np.stack([weights[cell] @ rows[cell] / weights[cell].sum() for _, _, cell, _ in heap])
