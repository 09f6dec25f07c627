"""Groups within a radius, and MaxMin, from the whole matrix of distances."""

import numpy as np


def connected(distances, radius):
    matches, firsts = distances <= radius, np.arange(len(distances))
    while True:
        lowered = np.where(matches, firsts, len(firsts)).min(axis=1)
        if np.array_equal(lowered, firsts):
            leaders, labels = np.unique(firsts, return_inverse=True)
            return labels, leaders
        firsts = lowered[lowered]


def _claims(matches, order):
    labels, leaders = np.full(len(matches), -1), []
    for row in order:
        if labels[row] < 0:
            labels[matches[row] & (labels < 0)] = len(leaders)
            leaders.append(row)
    return labels, np.array(leaders)


def butina(distances, radius):
    matches = distances <= radius
    return _claims(matches, np.argsort(matches.sum(axis=1), kind="stable")[::-1])


def leader(distances, radius):
    leaders = _claims(distances <= radius, range(len(distances)))[1]
    return distances[:, leaders].argmin(axis=1), leaders


def maxmin(distances, n, first):
    picks, gaps = [first], np.full(len(distances), np.inf)
    while len(picks) < n:
        gaps = np.minimum(gaps, distances[picks[-1]])
        gaps[picks[-1]] = -1
        picks.append(int(gaps.argmax()))
    return picks
