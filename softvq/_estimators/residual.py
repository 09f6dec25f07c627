"""The estimator for residual codes."""

from typing import Any

from softvq._codebooks.residual import ResidualCodebook
from softvq._estimators.compound import CompoundQuantizer
from softvq._methods import residual
from softvq._methods.code_sample import CodeSample
from softvq._utils.checks import integer
from softvq._utils.limits import MAX_BEAM, check_residual_shape
from softvq._utils.progress import Share
from softvq._utils.public import public


@public
class ResidualVQ(CompoundQuantizer[ResidualCodebook]):
    """Design a residual code, in which a row is the sum of one codevector from each stage.

    Parameters
    ----------
    n_stages : int, up to 64
        The integers in a code. The first is the coarsest.
    n_clusters : int
        The codevectors of each stage. All stages together may have 16,384.
    beam : int, from 1 to 256
        So many partial codes go on from each stage to the next. With 1 the search is greedy.
    metric : {"euclidean", "cosine"}
        With "cosine", rows count as of unit length.
    effort, random_state, n_threads, progress
        As in `BinaryVQ`.

    Attributes
    ----------
    codebook_ : ResidualCodebook

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 8))
    >>> ResidualVQ(3, n_clusters=16).fit(X).codebook_.encode(X).shape
    (1000, 3)
    """

    def __init__(
        self,
        n_stages: int,
        *,
        n_clusters: int = 256,
        beam: int = 5,
        metric: str = "euclidean",
        effort: float = 1,
        random_state: Any = 0,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.n_stages = n_stages
        self.n_clusters = n_clusters
        self.beam = beam
        self.metric = metric
        self.effort = effort
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def _check(self, size: int, dim: int) -> None:
        integer("beam", self.beam, 1, MAX_BEAM)
        check_residual_shape(integer("n_stages", self.n_stages, 1), size, dim)

    def _design(self, sample: CodeSample, progress: Share) -> ResidualCodebook:
        plan = residual.choose_plan(sample, int(self.beam))
        stages = residual.design(sample, int(self.n_stages), plan, progress)
        return ResidualCodebook(stages.astype(sample.dtype), beam=self.beam, metric=self.metric)
