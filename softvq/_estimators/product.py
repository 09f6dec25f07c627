"""The estimator for product codes."""

from typing import Any

from softvq._codebooks.product import ProductCodebook
from softvq._encodings.parts import subspace_spans
from softvq._estimators.compound import CompoundQuantizer
from softvq._methods import product, rotation
from softvq._methods.code_sample import CodeSample
from softvq._utils.checks import flag, integer
from softvq._utils.limits import check_product_shape
from softvq._utils.progress import Share
from softvq._utils.public import public


@public
class ProductVQ(CompoundQuantizer[ProductCodebook]):
    """Design a product code: a codebook for each run of columns.

    Parameters
    ----------
    n_subspaces : int
        The runs of columns, and so the integers in a code. It need not divide the dimension.
    n_clusters : int, up to 65,536
        The codevectors of each subspace.
    rotate : bool
        Learn a rotation first (OPQ). If none lowers the error, the codebook has none.
    metric : {"euclidean", "cosine"}
        With "cosine", rows count as of unit length.
    effort, random_state, n_threads, progress
        As in `BinaryVQ`.

    Attributes
    ----------
    codebook_ : ProductCodebook

    Examples
    --------
    >>> X = [[0, 5], [0, 7], [1, 5], [1, 7]]
    >>> book = ProductVQ(2, n_clusters=2).fit(X).codebook_
    >>> book.decode(book.encode([[0.9, 5.2]])).tolist()
    [[1.0, 5.0]]
    """

    def __init__(
        self,
        n_subspaces: int,
        *,
        n_clusters: int = 256,
        rotate: bool = False,
        metric: str = "euclidean",
        effort: float = 1,
        random_state: Any = 0,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.n_subspaces = n_subspaces
        self.n_clusters = n_clusters
        self.rotate = rotate
        self.metric = metric
        self.effort = effort
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def _check(self, size: int, dim: int) -> None:
        count = integer("n_subspaces", self.n_subspaces, 1)
        check_product_shape(count, size, dim, flag("rotate", self.rotate))

    def _design(self, sample: CodeSample, progress: Share) -> ProductCodebook:
        spans = subspace_spans(sample.rows.shape[1], int(self.n_subspaces))
        if self.rotate:
            vectors, matrix = rotation.design(sample, spans, progress)
        else:
            vectors, matrix = product.design(sample, spans, progress), None
        return ProductCodebook(
            vectors.astype(sample.dtype),
            n_subspaces=len(spans),
            rotation=matrix,
            metric=self.metric,
        )
