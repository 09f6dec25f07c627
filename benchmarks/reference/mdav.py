"""MDAV (Domingo-Ferrer & Torra, 2005) in plain NumPy, to check and time the compiled one."""

import numpy as np


def mdav(points: np.ndarray, k: int) -> np.ndarray:
    """The group of each row. Ties go to the lowest row."""
    labels = np.zeros(len(points), np.int64)
    left = np.arange(len(points))

    def distances(point: np.ndarray) -> np.ndarray:
        return ((points[left] - point) ** 2).sum(axis=1)

    for turn in range(len(points) // k - 1):
        # Even turns start from the mean of the rows left, odd ones from the last group's seed.
        if turn % 2 == 0:
            point = points[left].mean(axis=0)
        point = points[left[distances(point).argmax()]]
        nearest = np.argsort(distances(point), kind="stable")[:k]
        labels[left[nearest]] = turn + 1
        left = np.delete(left, nearest)
    return labels
