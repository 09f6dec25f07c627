"""The estimator for binary vectors."""

from typing import Any

import numpy as np

from softvq._codebooks.binary import BinaryCodebook
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._estimators.base import Quantizer
from softvq._methods.config import CENTROID_KINDS
from softvq._utils.checks import choice
from softvq._utils.public import public


@public
class BinaryVQ(Quantizer[BinaryCodebook]):
    """Design a codebook for binary vectors, under Hamming or Jaccard distance.

    The same data and seed give the same bytes for every thread count and instruction set.

    Parameters
    ----------
    n_clusters : int
        The number of codevectors.
    method : {"auto", "gla", "sa", "pnn", "split"}
        "auto" is the fastest and the best; the others are the paper's.
    centroids : {"soft", "binary", "medoid"}
        Whether centroids are rounded only at the end, or after every step. With "medoid", every
        codevector is a row of X.
    effort : float
        For "auto" and "sa": about this many times the default work, for lower distortion.
    init : {"auto", "random"}, or an array or a codebook in X's form
        The start of "auto", "gla", "sa" and `partial_fit`: training rows that the method draws,
        or these `n_clusters` vectors.
    max_iter : int, optional
        The most iterations of "auto", "gla" and "sa".
    packed : bool
        False: a column is a bit. True: a row is packed bytes or wider integers. Never guessed.
    n_bits : int, optional
        The width of packed rows whose last column is partly padding.
    bitorder : {"big", "little"}
        As in `numpy.packbits`.
    missing : {"error", "ignore"}
        With "ignore", NaN is a gap: distances and centroids use the known bits only.
    random_state : int, None or a NumPy generator
    n_threads : int, optional
        By default, the CPUs that this process may use.
    track_history : bool
        Record `history_`, at the cost of one more pass an iteration.
    progress : bool or callable
        True shows a bar. A callable gets (done, total).
    metric : {"hamming", "jaccard", "tanimoto"}
        The last two are one: 1 − both / either, and 0 between two empty rows.
    compute_labels : bool
        False skips the last exact pass over all rows, and so `labels_`, `distortion_`, `inertia_`,
        `cell_sizes_` and `soft_centers_` are not set.
    max_cell_size : int, optional
        No cell of `labels_` has more rows, whatever their weights. The codevectors are designed for
        such cells, and `predict` still gives the nearest.

    Attributes
    ----------
    cluster_centers_ : array
        The binary codevectors, in X's form and dtype.
    soft_centers_ : float32 array of shape (n_clusters_, n_bits)
        The share of ones per bit in each final cluster.
    labels_ : int32 array
        Equal to `predict(X)`, unless `max_cell_size` keeps rows from their nearest.
    distortion_, inertia_ : float
        The weighted mean and total distance to the codevectors of `labels_`.
    cell_sizes_ : array
        The rows, or their weight, in each cluster.
    history_ : array or None
        The distortion of the binarised codebook after each of the `n_iter_` iterations.
    n_clusters_ : int
        `n_clusters`, unless X has fewer distinct rows.
    medoid_indices_ : int64 array
        With `centroids="medoid"`: for each codevector, the first row of X that equals it and has a
        weight above 0.
    codebook_ : BinaryCodebook

    Examples
    --------
    >>> X = [[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0], [1, 1, 1, 1]]
    >>> BinaryVQ(n_clusters=2).fit(X).distortion_
    0.5
    """

    _codebook_class = BinaryCodebook
    _means_dtype = np.float32
    _format_parameters = ("packed", "n_bits", "bitorder", "missing", "metric")

    soft_centers_: np.ndarray
    medoid_indices_: np.ndarray

    def __init__(
        self,
        n_clusters: int = 256,
        method: str = "auto",
        centroids: str = "soft",
        effort: float = 1,
        init: Any = "auto",
        max_iter: int | None = None,
        packed: bool = False,
        n_bits: int | None = None,
        bitorder: str = "big",
        random_state: Any = 0,
        n_threads: int | None = None,
        track_history: bool = False,
        progress: Any = False,
        missing: str = "error",
        *,
        metric: str = "hamming",
        compute_labels: bool = True,
        max_cell_size: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.centroids = centroids
        self.effort = effort
        self.init = init
        self.max_iter = max_iter
        self.packed = packed
        self.n_bits = n_bits
        self.bitorder = bitorder
        self.random_state = random_state
        self.n_threads = n_threads
        self.track_history = track_history
        self.progress = progress
        self.missing = missing
        self.metric = metric
        self.compute_labels = compute_labels
        self.max_cell_size = max_cell_size

    def _format_of(self, matrix: Matrix) -> BitFormat:
        return BitFormat.of(
            matrix, self.packed, self.n_bits, self.bitorder, self.missing, self.metric
        )

    def _settings(self) -> dict[str, Any]:
        return {"centroids": choice("centroids", self.centroids, CENTROID_KINDS)}

    def _more_results(self, means: np.ndarray) -> dict[str, Any]:
        return {"soft_centers_": means}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags
