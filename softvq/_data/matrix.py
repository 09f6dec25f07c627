"""Whatever holds a user's vectors, as one thing that yields runs of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from softvq._data.containers import Contents, conformed, read

Names = tuple[str, ...] | None
NATIVE_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))
MAX_PEEKED = 2**20  # values that `peek` yields at once
MAX_NAMED = 10  # columns in a message
COLOUR_CHANNELS = (3, 4)  # RGB and RGBA


class ColumnNamesError(ValueError):
    """The names of a frame's columns are not the ones that were known."""

    given: tuple[str, ...] = ()
    known: tuple[str, ...] = ()


class Matrix:
    """Numbers in rows and columns. Nothing is copied until a run of rows is asked for.

    Parameters
    ----------
    X : anything that `containers.read` takes
    name : str
        What messages call it.
    first : int
        The number of the first row, for messages about a chunk of something larger.
    may_be_empty : bool
        Whether X may have no rows.

    Attributes
    ----------
    data : array-like
        A 2-D NumPy array if `plain`, a SciPy CSR matrix if `sparse`, a 2-D Dask array if `lazy`,
        and otherwise something that only `run` should read.
    flat : bool
        X was 1-D, and is taken as one column.
    contents : Contents
        What else was learnt in reading X.
    """

    # These hold for a 2-D NumPy array, which must cost next to nothing: it may be a single query.
    contents = Contents(None)
    names: Names = None
    plain, flat, lazy, sparse = True, False, False, False

    def __init__(self, X: Any, name: str = "X", first: int = 0, may_be_empty: bool = False) -> None:
        self.name, self.first = name, first
        self.data: Any = X
        self.dtype: np.dtype
        if type(X) is np.ndarray and X.dtype in NATIVE_DTYPES and X.ndim == 2:
            self.dtype, (self.n_rows, self.n_columns) = X.dtype, X.shape
        else:
            self._take(read(X, name))
        if self.n_rows == 0:
            if not may_be_empty:
                self.need_some_rows()
        elif self.n_columns == 0:
            raise ValueError(
                f"{name} has no columns: 0 feature(s) (shape={self.data.shape}) "
                "while a minimum of 1 is required."
            )

    def _take(self, found: Contents) -> None:
        X, name, shape = found.values, self.name, found.values.shape
        if len(shape) not in (1, 2):
            raise ValueError(
                f"{name} must have one vector a row, but it is {len(shape)}-D with shape {shape}"
                + _reshaping(name, shape)
            )
        self.contents, self.names = found, _names(found.labels)
        self.lazy, self.sparse, self.flat = found.lazy, found.sparse, len(shape) == 1
        self.plain = type(X) is np.ndarray and found.read_as is None
        if self.flat and (self.plain or self.lazy or self.sparse):
            X = X.reshape((shape[0], 1))
        self.data = X.tocsr() if self.sparse else X
        dtype = found.read_as or X.dtype
        self.dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
        self.n_rows, self.n_columns = shape[0], 1 if self.flat else shape[1]

    @property
    def shapeless(self) -> bool:
        """Whether X is empty and, like `[]`, says nothing of its columns or their type."""
        return self.n_rows == 0 and (self.flat or self.n_columns == 0)

    def run(self, start: int, stop: int) -> np.ndarray:
        """The rows from `start` up to `stop`, as a 2-D array that must not be written."""
        if self.plain:
            return self.data[start:stop]
        if self.sparse:
            return self.data[start:stop].toarray()
        height = min(stop, self.n_rows) - start
        rows = np.asanyarray(self.data[start : start + height])
        if np.ma.is_masked(rows):
            rows = np.where(np.ma.getmaskarray(rows), np.nan, np.asarray(rows))
        rows = conformed(rows, (height, *self.data.shape[1:]), self.data.dtype, self.name)
        return np.asarray(rows, self.dtype).reshape(height, self.n_columns)

    def peek(self) -> Iterator[np.ndarray]:
        """All values (the stored ones, if `sparse`), for a search that may end early."""
        if self.sparse:
            yield self.data.data if self.data.nnz else np.zeros(1, self.dtype)
            return
        start, step = 0, 16
        while start < self.n_rows:
            yield self.run(start, start + step)
            start, step = start + step, max(step, min(16 * step, MAX_PEEKED // self.n_columns))

    def place(self, row: int, column: int) -> str:
        """A value's place, in words."""
        label = repr(self.names[column]) if self.names else column
        return f"row {self.first + row}, column {label}"

    def need_some_rows(self) -> None:
        if self.n_rows == 0:
            raise ValueError(f"{self.name} has no rows (shape={self.data.shape})")

    def need_2d(self) -> None:
        if self.flat:
            raise ValueError(
                f"{self.name} must have one vector a row, but it is 1-D. Reshape your data: "
                "reshape(1, -1) makes it one vector, and reshape(-1, 1) one column"
            )

    def match(self, n_columns: int, names: Names, owner: str) -> None:
        """Check that the columns are the ones that `owner` was made for."""
        if self.contents.labels is not None:
            given, known = tuple(map(str, self.contents.labels)), names or _positions(n_columns)
            # Columns that are only numbered have no names to miss, but they do have an order.
            if given != known and ((names and self.names) or set(given) == set(known)):
                error = ColumnNamesError(
                    f"the columns of {self.name} are not those of the fit; "
                    + _difference(given, known)
                )
                error.given, error.known = given, known
                raise error
        if self.n_columns != n_columns and not self.shapeless:
            self.need_2d()
            raise ValueError(
                f"{self.name} has {self.n_columns} features, "
                f"but {owner} is expecting {n_columns} features as input"
            )


def _reshaping(name: str, shape: tuple[int, ...]) -> str:
    """The advice for an array that is not a matrix."""
    if not shape:
        return ""
    if shape[-1] in COLOUR_CHANNELS:
        return (
            f"; for the colours of a picture pass {name}.reshape(-1, {shape[-1]}), and otherwise "
            "flatten each vector into one row"
        )
    return (
        f"; pass {name}.reshape(len({name}), -1) if each {name}[i] is one vector, or "
        f"{name}.reshape(-1, {shape[-1]}) if it holds several"
    )


def _positions(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _names(labels: tuple[Any, ...] | None) -> Names:
    """The labels of a frame's columns as text, unless they are just 0, 1, 2 and so on."""
    if labels is None or labels == tuple(range(len(labels))):
        return None
    return tuple(map(str, labels))


def _difference(given: tuple[str, ...], known: tuple[str, ...]) -> str:
    is_given, is_known = set(given), set(known)
    if is_given != is_known:
        unseen = [label for label in given if label not in is_known]
        absent = [label for label in known if label not in is_given]
        return f"unseen: {unseen[:MAX_NAMED]}, missing: {absent[:MAX_NAMED]}"
    swaps = [f"{a!r} in place of {b!r}" for a, b in zip(given, known, strict=False) if a != b]
    if not swaps:
        return f"there are {len(given)} in place of {len(known)}"
    return f"they come in another order: {', '.join(swaps[:5])}"
