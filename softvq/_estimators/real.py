"""The estimator for real vectors."""

from typing import Any

from softvq._codebooks.real import FloatCodebook
from softvq._data.matrix import Matrix
from softvq._data.real_format import RealFormat
from softvq._estimators.base import Quantizer
from softvq._utils.checks import positive
from softvq._utils.public import public


@public
class FloatVQ(Quantizer[FloatCodebook]):
    """Design a codebook for real vectors, under squared error.

    A 1-D array trains a scalar quantizer; with "auto", the optimal one.

    Parameters
    ----------
    n_clusters : int
        The number of codevectors.
    method : {"auto", "lbg", "mlbg", "gla", "sa", "pnn", "split"}
    effort, init, max_iter, random_state, n_threads, track_history, progress, compute_labels
        As in `BinaryVQ`. For "lbg" and "mlbg", `max_iter` counts at each size of the codebook.
    max_cell_size : int, optional
        As in `BinaryVQ`.
    epsilon : float
        How far "lbg" and "mlbg" part a codevector's halves, in units of the cell's RMS error.
    tol : float
        "lbg" and "mlbg" iterate until the relative gain is under this.
    metric : {"euclidean", "cosine"}
        With "cosine", codevectors have unit length, a row's length does not matter, and
        `distortion_` is the mean of 1 − cosine.

    Attributes
    ----------
    cluster_centers_ : array
        The codevectors: float32 for float32 data, and otherwise float64.
    distortion_, inertia_ : float
        The weighted mean squared error per component, and the sum of squares.
    labels_, cell_sizes_, history_, n_iter_, n_clusters_, codebook_
        As in `BinaryVQ`.

    Examples
    --------
    >>> FloatVQ(n_clusters=2).fit([0, 1, 10, 11]).cluster_centers_.tolist()
    [0.5, 10.5]
    """

    _codebook_class = FloatCodebook
    _means_dtype = float
    _format_parameters = ("metric",)

    def __init__(
        self,
        n_clusters: int = 256,
        method: str = "auto",
        effort: float = 1,
        init: Any = "auto",
        max_iter: int | None = None,
        random_state: Any = 0,
        n_threads: int | None = None,
        track_history: bool = False,
        progress: Any = False,
        epsilon: float = 0.01,
        tol: float = 0.001,
        *,
        metric: str = "euclidean",
        compute_labels: bool = True,
        max_cell_size: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.effort = effort
        self.init = init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.track_history = track_history
        self.progress = progress
        self.epsilon = epsilon
        self.tol = tol
        self.metric = metric
        self.compute_labels = compute_labels
        self.max_cell_size = max_cell_size

    def _format_of(self, matrix: Matrix) -> RealFormat:
        return RealFormat.of(matrix, self.metric)

    def _settings(self) -> dict[str, Any]:
        return {
            "epsilon": positive("epsilon", self.epsilon, 1),
            "tol": 0.0 if self.tol == 0 else positive("tol", self.tol, 1),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
