"""Product and residual codes in plain NumPy."""

import numpy as np


def subspace_codes(X, vectors, n_subspaces):
    """Each row's nearest codevector in each subspace; the lowest on a tie."""
    gaps = np.square(np.asarray(X, float)[:, None] - vectors)
    parts = np.array_split(gaps, n_subspaces, axis=2)
    return np.column_stack([part.sum(axis=2).argmin(axis=1) for part in parts])


def beam_codes(row, stages, beam):
    """The codes that are left in the beam after the last stage, the best first."""
    codes, left = np.zeros((1, 0), int), np.asarray(row, float)[None]
    for stage in stages:
        left = (left[:, None] - stage).reshape(-1, len(row))
        kept = np.argsort(np.square(left).sum(axis=1), kind="stable")[:beam]
        codes, left = np.column_stack([codes[kept // len(stage)], kept % len(stage)]), left[kept]
    return codes
