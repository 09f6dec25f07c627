"""The estimator for vocabulary trees."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from softvq._codebooks import orbslam
from softvq._codebooks.tree import TreeCodebook, check_size, checked_shape
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._data.source import TrainingSet
from softvq._data.vector_columns import lengths_of
from softvq._estimators.conventions import Estimator, adopt, column_results
from softvq._methods.tree import grow
from softvq._utils.checks import generator
from softvq._utils.files import PathLike
from softvq._utils.progress import Reporter
from softvq._utils.public import public
from softvq._utils.threads import thread_pool


@public
class VocabularyTree(Estimator):
    """A tree of binary codebooks, whose leaves are the words of a vocabulary.

    Each node's children are designed with soft centroids; siblings differ and all are used. A row
    descends to the nearest child at each level, so its word is near but not always the nearest.

    Parameters
    ----------
    branching : int, from 2 to 20
    depth : int, from 1 to 10
        A node with a single distinct row is a leaf at any level.
    packed, n_bits, bitorder, random_state, n_threads, progress
        As in `BinaryVQ`.

    Attributes
    ----------
    cluster_centers_ : array
        The `n_clusters_` words, in X's form and dtype.
    weights_ : array
        Each word's ln(images / images with the word); 1 if `fit` got a single array.
    labels_, distortion_
        The word of each training row, and the mean Hamming distance to it. They are not saved.

    Examples
    --------
    >>> import numpy as np
    >>> tree = VocabularyTree(branching=2, depth=2).fit(np.eye(4, dtype=bool))
    >>> tree.predict(np.eye(4, dtype=bool)).shape
    (4,)
    """

    saved_kind, saved_arrays = TreeCodebook.saved_kind, TreeCodebook.saved_arrays

    n_clusters_: int
    weights_: np.ndarray
    labels_: np.ndarray
    distortion_: float
    _book: TreeCodebook
    _words: np.ndarray

    def __init__(
        self,
        branching: int = 10,
        depth: int = 6,
        packed: bool = False,
        n_bits: int | None = None,
        bitorder: str = "big",
        random_state: Any = 0,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.branching = branching
        self.depth = depth
        self.packed = packed
        self.n_bits = n_bits
        self.bitorder = bitorder
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @property
    def cluster_centers_(self) -> np.ndarray:
        """The words. They cannot be changed, since the nodes above them were made to suit them."""
        self._need_fit()
        return np.broadcast_to(self._words, self._words.shape)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the tree. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : rows as for `BinaryVQ.fit`, or a list with the rows of each image
            An image without features may be empty or None. With `packed=True`, a 1-D array of
            integers wider than a byte is an image with one hash a feature.
        y : ignored
        """
        shape = checked_shape(self.branching, self.depth)
        rng, progress = generator(self.random_state), Reporter(self.progress)
        matrices, n_images = _matrices(X, self.packed)
        input_format = BitFormat.of(matrices[0], self.packed, self.n_bits, self.bitorder, "error")
        with thread_pool(self.n_threads) as pool:
            for matrix in matrices:
                input_format.check(matrix, matrices[0].name)
            rows = np.concatenate([input_format.rows(m, 0, m.n_rows, pool) for m in matrices])
            data = TrainingSet(input_format.metric, rows, None, pool)
            check_size(shape, data.n_rows, input_format.metric.dim)
            codes, parents = grow(data, *shape, rng, progress)
            book = TreeCodebook(input_format, codes, parents, shape)
            labels, distances = book.assign_rows(rows, pool, True)
        if n_images:
            image = np.repeat(np.arange(len(matrices)), [matrix.n_rows for matrix in matrices])
            sightings = np.unique(image * len(book) + labels) % len(book)
            book.weights = np.log(n_images / np.bincount(sightings))
        progress.finish()
        results = {"labels_": labels, "distortion_": float(distances.mean())}
        self._replace_results(_results_of(book) | results | column_results(matrices[0]))
        return self

    @classmethod
    def from_saved(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The fitted estimator of a saved tree, for `softvq.load`."""
        book = TreeCodebook.from_saved(header, arrays)
        tree = cls(*book.shape, book.packed, book.n_bits, book.bitorder)
        tree._replace_results(_results_of(book) | {"n_features_in_": book.input_format.n_columns})
        return tree

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        if "_book" in state:  # as plain arrays, so that a pickle names no private class
            state["_book"] = self._book.to_saved()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_book" in state:
            self._book = TreeCodebook.from_saved(*state["_book"])

    def _adopt(self, X: Any) -> Matrix:
        self._need_fit()
        return adopt(self, self._book.input_format, X)

    def predict(self, X: Any) -> np.ndarray:
        """The word of each row, by greedy descent; the first child on a tie.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        """
        return self.encode(X, n_threads=self.n_threads)

    def encode(self, X: Any, *, n_threads: int | None = None) -> np.ndarray:
        """`predict`, as a codebook has it.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        n_threads : int, optional
            By default, the CPUs that this process may use.
        """
        matrix = self._adopt(X)
        return np.asarray(self._book.encode(matrix, n_threads=n_threads))

    def decode(self, indices: Any) -> np.ndarray:
        """The words with these indices, in the form of the rows of `fit`.

        Parameters
        ----------
        indices : integers, in any shape
        """
        self._need_fit()
        return self._book.decode(indices)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the word of each row.

        Parameters
        ----------
        X, y
            As in `fit`.
        """
        return self.fit(X).labels_

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the total Hamming distance from the rows to their words: higher is better.

        Parameters
        ----------
        X : rows in the form of those of `fit`
        y : ignored
        sample_weight : array of shape (n_rows,), optional
        """
        matrix = self._adopt(X)
        return -self._book.inertia(matrix, sample_weight, n_threads=self.n_threads)

    def as_codebook(self) -> TreeCodebook:
        """For softvq itself: the tree with `weights_`, which users may have set."""
        self._need_fit()
        weights = np.asarray(self.weights_, float)
        if weights.shape != (len(self._book),) or not ((weights >= 0) & (weights < np.inf)).all():
            raise ValueError("weights_ must hold a finite number, not negative, for each word")
        self._book.weights = weights
        return self._book

    def save(self, path: PathLike, metadata: Mapping[str, Any] | None = None) -> None:
        """Write one .npz file, whole or not at all, that `softvq.load` reads.

        Parameters
        ----------
        path : str or path
        metadata : dict, optional
            Anything small that JSON can hold.
        """
        self.as_codebook().save(path, metadata)

    @property
    def metadata(self) -> dict[str, Any]:
        """What was saved with the tree."""
        self._need_fit()
        return self._book.metadata

    def save_orbslam(self, path: PathLike) -> None:
        """Write the text vocabulary that ORB-SLAM loads. It needs descriptors of 256 bits.

        ORB-SLAM ignores a word of weight 0, so such a word is written with half the least weight
        of the others, or 1 if all are 0. A tree too deep for its loader is refused.

        Parameters
        ----------
        path : str or path
        """
        orbslam.write(path, self.as_codebook())


def _results_of(book: TreeCodebook) -> dict[str, Any]:
    return {
        "_book": book,
        "weights_": book.weights,
        "_words": book.vectors,
        "n_clusters_": len(book),
    }


def _matrices(X: Any, packed: Any) -> tuple[list[Matrix], int]:
    """The matrices that hold rows, and the number of images; 0 if X is just rows."""
    if not (isinstance(X, list | tuple) and _holds_images(X, packed)):
        matrices, n_images = [Matrix(X)], 0
    else:
        given = [(f"X[{i}]", rows) for i, rows in enumerate(X) if rows is not None]
        matrices, n_images = [Matrix(rows, name, may_be_empty=True) for name, rows in given], len(X)
    if any(matrix.lazy for matrix in matrices):
        raise ValueError(
            "a tree needs all rows in memory and cannot be distributed; pass X.compute()"
        )
    if not (matrices := [matrix for matrix in matrices if matrix.n_rows]):
        raise ValueError("no image of X has any rows")
    return matrices, n_images


def _holds_images(items: Sequence[Any], packed: Any) -> bool:
    """Whether the items of a list are images, as opposed to rows. The first with any says."""
    for item in items:
        if item is None:
            continue
        if np.isscalar(item) or isinstance(item, bytearray | memoryview):
            return False
        matrix = Matrix(item, "an item of X", may_be_empty=True)
        if not matrix.flat:
            return True
        if matrix.n_rows and matrix.contents.integers is None:
            return bool(packed) and matrix.dtype.kind in "iu" and matrix.dtype.itemsize > 1
        if matrix.n_rows:  # lists of Python's integers are rows, if they can be
            return bool(packed) and len(np.unique(lengths_of(items))) > 1
    return False
