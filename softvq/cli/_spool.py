"""Rows in a temporary file, for data that is larger than memory."""

import math
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Spool:
    """Rows that are appended in parts and read back by index, as far as `fit` needs an array.

    Reads are plain ones. With a memory map, the whole file would count towards the process's size.

    Attributes
    ----------
    shape : tuple
    dtype : dtype
    columns : list of str or None
        Their names, which a fit saves with the codebook.
    fill : array or None
        For each column, the value that a gap is read as.
    """

    def __init__(self, folder: Path | None, row_shape: tuple[int, ...], dtype: Any) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - it lives as long as we do
        weakref.finalize(self, self._file.close)
        self.shape, self.dtype, self.ndim = (0, *row_shape), np.dtype(dtype), 1 + len(row_shape)
        self.columns: list[str] | None = None
        self.fill: Any = None

    def __len__(self) -> int:
        return self.shape[0]

    def append(self, rows: NDArray[Any]) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(rows, self.dtype).data)
        self.shape = (len(self) + len(rows), *self.shape[1:])

    def __getitem__(self, index: Any) -> NDArray[Any]:
        """A run of rows, or the rows with these numbers."""
        if not isinstance(index, slice):
            rows = np.concatenate([self[row : row + 1] for row in np.ravel(index)])
            return rows if np.ndim(index) else rows[0]
        start, stop, _ = index.indices(len(self))
        rows = np.empty((stop - start, *self.shape[1:]), self.dtype)
        self._file.seek(start * math.prod(self.shape[1:]) * self.dtype.itemsize)
        self._file.readinto(rows.data)
        if self.fill is not None:
            np.copyto(rows, self.fill, "unsafe", np.isnan(rows))
        return rows
