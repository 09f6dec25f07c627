"""The fit that the estimators of product and residual codes share."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Generic, Self, TypeVar

from softvq._codebooks.compound import CompoundCodebook
from softvq._data.absent_rows import with_stand_ins
from softvq._data.matrix import Matrix
from softvq._data.opening import open_source
from softvq._data.real_format import RealFormat
from softvq._data.weights import Weights
from softvq._estimators.conventions import WeightedFit, adopt, column_results
from softvq._methods.code_sample import CodeSample, sample_size
from softvq._utils.checks import generator, integer, positive
from softvq._utils.limits import MAX_EFFORT
from softvq._utils.progress import Share, reporting
from softvq._utils.threads import thread_pool

Book = TypeVar("Book", bound=CompoundCodebook)


class CompoundQuantizer(WeightedFit, ABC, Generic[Book]):
    _book: Book

    n_clusters: int
    metric: str
    effort: float
    random_state: Any
    n_threads: int | None
    progress: Any

    @abstractmethod
    def _check(self, size: int, dim: int) -> None:
        """Refuse bad parameters of this kind, and a shape past the limits."""

    @abstractmethod
    def _design(self, sample: CodeSample, progress: Share) -> Book: ...

    @property
    def codebook_(self) -> Book:
        """The codebook, which encodes, decodes and saves."""
        self._need_fit()
        return self._book

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Design the codebook. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As in `FloatVQ.fit`, but X must be 2-D. Only a sample of it is held.
        """
        matrix = Matrix(X)
        matrix.need_2d()
        input_format = RealFormat.of(matrix, self.metric)
        size, rng = integer("n_clusters", self.n_clusters, 1), generator(self.random_state)
        effort = positive("effort", self.effort, MAX_EFFORT)
        self._check(size, matrix.n_columns)
        weights = None if sample_weight is None else Weights(sample_weight, matrix.n_rows)
        n_rows = int((weights.values > 0).sum()) if weights else matrix.n_rows
        if n_rows < size:
            raise ValueError(
                f"X has {n_rows:,} sample(s){' of weight above 0' if weights else ''}, too few for "
                f"{size:,} codevectors; give more rows, or n_clusters={n_rows} at most"
            )
        matrix = with_stand_ins(matrix, input_format.encoding, weights)
        input_format.check_training(matrix)
        with reporting(self.progress) as progress, thread_pool(self.n_threads) as pool:
            wanted = sample_size(size, matrix.n_columns, effort)
            source = open_source(input_format, matrix, weights, pool, wanted, size).for_drawing()
            sample = CodeSample.of(source.draw(wanted, rng), size, effort, rng)
            del source  # It may hold a converted copy of the rows.
            book = self._design(sample, progress)
        book.input_format = dataclasses.replace(book.input_format, names=input_format.names)
        self._replace_results({"_book": book} | column_results(matrix))
        return self

    def predict(self, X: Any) -> Any:
        """Each row's code; for a Dask array, a lazy Dask array.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        """
        matrix = adopt(self, self.codebook_.input_format, X)
        return self._book.encode(matrix, n_threads=self.n_threads)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X: higher is better.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        matrix = adopt(self, self.codebook_.input_format, X)
        return -self._book.inertia(matrix, sample_weight, n_threads=self.n_threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = None  # A clusterer would give one label a row.
        return tags
