"""Jaccard distances by matrix product, and GLA with the codebook step of `set_medians`."""

import numpy as np

MAX_FLIPS = 512


def similarity(both, either):
    return np.divide(both, either, out=np.ones(both.shape, both.dtype), where=either > 0)


def distances(rows, codebook):
    both = rows @ codebook.T
    either = rows.sum(axis=1)[:, None] + codebook.sum(axis=1) - both
    return (either - both) / np.maximum(either, 1)


def median_step(rows, weights, code):
    """The best prefix of the flips that promise a gain, or no bits at all."""
    both = rows @ code
    either = rows.sum(axis=1) + code.sum() - both
    gains = weights / np.maximum(either, 1)
    losses = gains * both / np.maximum(either, 1)
    signs = 1 - 2 * code
    # Sums run row by row, as in the compiled loop, so that close calls come out alike.
    votes = np.cumsum(rows * (gains + losses)[:, None], axis=0)[-1]
    promise = signs * (votes - np.cumsum(losses)[-1])
    flips = np.argsort(-promise, kind="stable")[: min(np.count_nonzero(promise > 0), MAX_FLIPS)]
    both = np.cumsum(np.c_[both, rows[:, flips] * signs[flips]], axis=1)
    either = np.cumsum(np.c_[either, (1 - rows[:, flips]) * signs[flips]], axis=1)
    totals = np.cumsum(weights[:, None] * similarity(both, either), axis=0)[-1]
    if weights[~rows.any(axis=1)].sum() > totals.max():
        return np.zeros_like(code)
    code, made = code.copy(), flips[: totals.argmax()]
    code[made] = 1 - code[made]
    return code


def codebook_step(rows, weights, labels, codebook):
    cells = (labels == j for j in range(len(codebook)))
    return np.array(
        [
            median_step(rows[cell], weights[cell], code) if cell.any() else code
            for cell, code in zip(cells, codebook, strict=True)
        ]
    )


def design(rows, codebook, rounds):
    weights = np.ones(len(rows), rows.dtype)
    for _ in range(rounds):
        labels = distances(rows, codebook).argmin(axis=1)
        codebook = codebook_step(rows, weights, labels, codebook)
    return codebook
