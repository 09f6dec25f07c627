"""Nearest-codevector search by matrix product, and the sums of cells."""

import numpy as np

CHUNK_SCORES = 2**19  # stays in cache between the product and the argmin


def nearest(rows, centroids):
    slopes = np.ascontiguousarray(-2 * centroids.T, rows.dtype)
    norms = np.einsum("ij,ij->i", centroids, centroids).astype(rows.dtype)
    labels = np.empty(len(rows), np.intp)
    step = max(512, CHUNK_SCORES // len(centroids))
    for at in range(0, len(rows), step):
        scores = rows[at : at + step] @ slopes
        scores += norms
        labels[at : at + step] = scores.argmin(axis=1)
    return labels


def encode_packed(packed, codebook):
    """Several times faster than XOR and `np.bitwise_count`, although it unpacks."""
    centroids = np.unpackbits(codebook, axis=1).astype(np.float32)
    chunks = np.array_split(packed, 1 + packed.size // 2**17)
    return np.concatenate(
        [nearest(np.unpackbits(chunk, axis=1).astype(np.float32), centroids) for chunk in chunks]
    )


def distances(rows, centroids):
    """Every squared distance, by differences; NaN is a gap. Plain and slow, for the tests."""
    gaps = np.asarray(rows, float)[:, None] - np.asarray(centroids, float)
    return np.nansum(gaps * gaps, axis=2)


def means(rows, labels, size, weights=None):
    """Each cell's weight and mean; 0 where it is empty."""
    totals = np.bincount(labels, weights, size)
    if rows.shape[1] <= 32:
        columns = rows.T if weights is None else rows.T * weights
        sums = np.stack([np.bincount(labels, column, size) for column in columns], axis=1)
    else:
        order = np.argsort(labels.astype(np.min_scalar_type(size)), kind="stable")
        weights = np.ones(len(rows), rows.dtype) if weights is None else weights.astype(rows.dtype)
        cells = np.split(order, np.cumsum(np.bincount(labels, minlength=size))[:-1])
        sums = np.stack([weights[cell] @ rows[cell] for cell in cells])
    return totals, sums / np.where(totals > 0, totals, 1)[:, None]


def distortion(rows, centroids, weights=None):
    """The mean Hamming distance to the nearest of the binarised centroids."""
    codebook = (centroids > 0.5).astype(rows.dtype)
    errors = np.count_nonzero(rows != codebook[nearest(rows, codebook)], axis=1)
    return float(np.average(errors, weights=weights))
