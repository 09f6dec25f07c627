"""The fit that binary and real estimators share."""

import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import numpy as np

from softvq._codebooks.flat import FlatCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.absent_rows import with_stand_ins
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.source import Source
from softvq._data.weights import Weights
from softvq._encodings.centers import Codevectors
from softvq._estimators.conventions import Transformer, adopt, column_results
from softvq._estimators.fit_call import FitCall, Outcome
from softvq._methods import capped, minibatch
from softvq._methods.catalogue import find_method
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.running_means import TrainingState
from softvq._methods.train import medoid_results, source_for
from softvq._utils.checks import choice, flag, generator, integer, positive
from softvq._utils.limits import MAX_EFFORT, check_codebook_shape
from softvq._utils.progress import Reporter
from softvq._utils.threads import thread_pool

Book = TypeVar("Book", bound=FlatCodebook)


class Quantizer(Transformer, ABC, Generic[Book]):
    _codebook_class: type[Book]
    _means_dtype: type  # in which the running means are kept between batches
    _format_parameters: tuple[str, ...]  # those that `_format_of` reads

    # What `partial_fit` goes on from. They are plain arrays, so a pickle names no private class.
    _cells: tuple[np.ndarray, np.ndarray]  # means and weights
    _fitted_with: dict[str, Any]
    _book: Book
    # `cluster_centers_` once a user has it, and a copy of it as it was when `_book` was made.
    _centers: tuple[Any, np.ndarray] | None

    n_clusters: int
    method: str
    effort: float
    init: Any
    max_iter: int | None
    random_state: Any
    n_threads: int | None
    track_history: bool
    progress: Any
    metric: str
    compute_labels: bool
    max_cell_size: int | None

    labels_: Any
    cell_sizes_: np.ndarray
    distortion_: float
    inertia_: float
    history_: np.ndarray | None
    n_iter_: int

    @property
    def cluster_centers_(self) -> Any:
        """The codevectors, in the form of the rows. They may be assigned or edited."""
        self._need_fit()
        if self._centers is None:
            self._centers = self._book.vectors, self._book.vectors
        return self._centers[0]

    @cluster_centers_.setter
    def cluster_centers_(self, centers: Any) -> None:
        self._need_fit()
        self._centers = centers, self._book.vectors

    @property
    def codebook_(self) -> Book:
        """The codebook of `cluster_centers_` as they are now."""
        self._need_fit()
        if self._centers is not None and not np.array_equal(*self._centers):
            self._follow_centers()
        return self._book

    @codebook_.setter
    def codebook_(self, book: Book) -> None:
        self.cluster_centers_ = book.vectors

    def _follow_centers(self) -> None:
        """Make the codebook anew. Each cell goes on from the nearest of the earlier ones."""
        input_format, encoding = self._book.input_format, self._book.input_format.encoding
        centers = input_format.adopt(Matrix(self.cluster_centers_, "cluster_centers_"), "the fit")
        points = encoding.points(input_format.complete_rows(centers))
        codevectors = encoding.codevectors(points, ThreadPool(1))
        book = self._codebook_class.of_codevectors(input_format, codevectors)
        earlier = self._book.encode(centers)
        means, weights = (values[earlier] for values in self._cells)
        moved = (codevectors != self._book.codevectors[earlier]).any(axis=1)
        means[moved] = points[moved]
        vars(self).update(
            _book=book,
            _cells=(means, weights),
            n_clusters_=len(book),
            _centers=(self.cluster_centers_, np.array(self.cluster_centers_)),
        )

    @abstractmethod
    def _format_of(self, matrix: Matrix) -> InputFormat: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The checked settings of a `FitConfig` that belong to this kind."""

    def _more_results(self, means: np.ndarray) -> dict[str, Any]:
        """What this kind reports of the final cells' means."""
        return {}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Design the codebook. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array, list, frame, column of vectors, sparse matrix, array on disk or Dask array
            One vector a row. It is never written.
        y : ignored
            It is there for scikit-learn, so pass weights by name.
        sample_weight : array of shape (n_rows,), optional
            A weight of w counts as w copies of the row, and 0 as none.
        """
        matrix = _training_matrix(X, y)
        call = self._checked_call(self._format_of(matrix), matrix, sample_weight, self.init)
        results = self._run(call, call.design) | column_results(matrix)
        if results["n_clusters_"] < self.n_clusters:
            warnings.warn(
                f"X has only {results['n_clusters_']} distinct rows, so the codebook has "
                f"{results['n_clusters_']} codevectors instead of {self.n_clusters}",
                stacklevel=2,
            )
        self._replace_results(results)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. If this fails or is interrupted, nothing has changed.

        It goes on from the last `fit` or `partial_fit`, or else from `init`, or from nothing. Cells
        keep their numbers, and there are fewer than `n_clusters` only until enough distinct rows
        have come. `labels_`, `distortion_`, `inertia_` and `cell_sizes_` are those of this batch.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Every batch must have the form of the first.
        """
        if self.max_cell_size is not None:
            raise ValueError(
                "partial_fit cannot keep max_cell_size, since it does not see the earlier rows; "
                "use fit, or leave out the cap and call codebook_.assign(X, max_cell_size)"
            )
        matrix, fitted = _training_matrix(X, y), self.__sklearn_is_fitted__()
        input_format = self._unchanged_format(matrix) if fitted else self._format_of(matrix)
        call = self._checked_call(
            input_format, matrix, sample_weight, "auto" if fitted else self.init
        )
        minibatch.check_usable(input_format.metric, call.config)
        earlier, columns = None, column_results(matrix)
        if fitted:
            means, weights = self._cells
            state = TrainingState(means.astype(self._means_dtype, copy=False), weights)
            earlier = Outcome(self.codebook_.codevectors, state)
            names = vars(self).keys() & {"n_features_in_", "feature_names_in_"}
            columns = {name: getattr(self, name) for name in names}
        self._replace_results(self._run(call, lambda source: call.learn(source, earlier)) | columns)
        return self

    def _format_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._format_parameters}

    def _unchanged_format(self, matrix: Matrix) -> InputFormat:
        """The format of the fit, if the parameters and the next batch still agree with it."""
        for name, value in self._format_settings().items():
            if value != self._fitted_with[name]:
                raise ValueError(
                    f"{name} was {self._fitted_with[name]!r} in the earlier batches, and cannot "
                    f"become {value!r}; call fit to start again"
                )
        if integer("n_clusters", self.n_clusters, 1) < len(self.codebook_):
            raise ValueError(
                f"n_clusters cannot fall from {self.n_clusters_} to {self.n_clusters} between "
                "batches; call fit to start again"
            )
        most = min(self.n_clusters, self.n_clusters_ + matrix.n_rows)
        check_codebook_shape(most, self.codebook_.dim)
        self._adopt(matrix)
        return self.codebook_.input_format

    def _checked_call(
        self, input_format: InputFormat, matrix: Matrix, sample_weight: Any, init: Any
    ) -> FitCall:
        """Check the parameters, and gather all that a fit needs."""
        progress = Reporter(self.progress)
        find_method(self.method, input_format.metric)
        size = integer("n_clusters", self.n_clusters, 1)
        check_codebook_shape(min(size, matrix.n_rows), input_format.metric.dim)
        max_iter = None if self.max_iter is None else integer("max_iter", self.max_iter, 1)
        flag("track_history", self.track_history)
        compute_labels = flag("compute_labels", self.compute_labels)
        cap = self.max_cell_size
        config = FitConfig(
            size=size,
            rng=generator(self.random_state),
            monitor=Monitor(progress, max_iter),
            method=self.method,
            effort=positive("effort", self.effort, MAX_EFFORT),
            start=self._start(init, input_format, matrix),
            max_cell_size=None if cap is None else integer("max_cell_size", cap, 1),
            **self._settings(),
        )
        if cap is not None:
            capped.check_usable(config, matrix)
        weights = None if sample_weight is None else Weights(sample_weight, matrix.n_rows)
        matrix = with_stand_ins(matrix, input_format.encoding, weights)
        return FitCall(input_format, matrix, weights, config, progress, compute_labels)

    def _start(self, vectors: Any, input_format: InputFormat, matrix: Matrix) -> np.ndarray | None:
        """`init`, as centroids."""
        if isinstance(vectors, str):
            choice("init", vectors, ("auto", "random"))
            return None
        if not find_method(self.method, input_format.metric).takes_start:
            raise ValueError(f"method={self.method!r} makes its own start, so init cannot give one")
        if isinstance(vectors, FlatCodebook):
            if not isinstance(vectors, self._codebook_class):
                wanted, given = self._codebook_class.__name__, type(vectors).__name__
                raise ValueError(f"init must be a {wanted}, not a {given}")
            matrix.match(matrix.n_columns, vectors.feature_names, "init")
            vectors = vectors.vectors
        init = input_format.adopt(Matrix(vectors, "init"), "X")
        if init.n_rows != self.n_clusters:
            raise ValueError(f"init has {init.n_rows} rows, but n_clusters is {self.n_clusters}")
        return input_format.encoding.points(input_format.complete_rows(init))

    def _run(self, call: FitCall, work: Callable[[Source], Outcome]) -> dict[str, Any]:
        """Open the rows, do the work on them, and return the attributes that it gives."""
        monitor = call.config.monitor
        with thread_pool(self.n_threads) as pool:
            source = source_for(call.input_format, call.matrix, call.weights, call.config, pool)
            if self.track_history:
                monitor.measure = functools.partial(_distortion, source)
            codevectors, state, partition, _ = outcome = work(source)
            book = self._codebook_class.of_codevectors(call.input_format, codevectors)
            means = state.centroids  # If they are the codevectors, they are not held twice.
            means = means if means is codevectors else means.astype(self._means_dtype, copy=False)
            results: dict[str, Any] = medoid_results(source, call.config, codevectors)
            if partition:
                results |= call.measured(source, book, outcome) | self._more_results(means)
                monitor.history[-1:] = [results["distortion_"]]
            elif self.track_history:
                monitor.history[-1:] = [_distortion(source, source.encoding.points(codevectors))]
        call.progress.finish()
        return results | {
            "_book": book,
            "_centers": None,
            "history_": np.array(monitor.history) if self.track_history else None,
            "n_iter_": max(1, monitor.n_iter),
            "n_clusters_": len(book),
            "_cells": (means, state.weights),
            "_fitted_with": self._format_settings(),
        }

    def _adopt(self, X: Any) -> Matrix:
        self._need_fit()
        return adopt(self, self._book.input_format, X)

    def predict(self, X: Any) -> Any:
        """The index of each row's nearest codevector; for a Dask array, a lazy Dask array.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        """
        matrix = self._adopt(X)
        return self.codebook_.encode(matrix, n_threads=self.n_threads)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the label of each row.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        self.fit(X, sample_weight=sample_weight)
        if self.compute_labels:
            return self.labels_
        if self.max_cell_size is None:
            return self.predict(X)
        return self.codebook_.assign(self._adopt(X), self.max_cell_size, n_threads=self.n_threads)

    def transform(self, X: Any) -> Any:
        """The distance from each row to every codevector. Euclidean ones are not squared.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        """
        matrix = self._adopt(X)
        return self._as_output(self.codebook_.transform(matrix, n_threads=self.n_threads), X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and transform X.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X: higher is better.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        matrix = self._adopt(X)
        matrix.need_some_rows()
        return -self.codebook_.inertia(matrix, sample_weight, n_threads=self.n_threads)


def _training_matrix(X: Any, y: Any) -> Matrix:
    matrix = Matrix(X)
    if y is not None:  # a supervised pipeline, where 1-D is a mistake; or misplaced weights
        matrix.need_2d()
    return matrix


def _distortion(source: Source, centroids: np.ndarray) -> float:
    """Of the codebook that these centroids would become."""
    codevectors = Codevectors(source.encoding.codevectors(centroids, source.pool))
    stats = source.step(codevectors, measure=True)
    error = source.metric.distances(stats.errors).sum()
    return source.metric.distortion(float(error / stats.weights.sum()))
