"""The form in which a user holds vectors, and the way between it and the kernels' rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from softvq._core.team import Team
from softvq._input.table import Names, Table
from softvq._spaces.base import Space

PIECE_BYTES = 2**22


@dataclass(frozen=True)
class Form(ABC):
    dtype: np.dtype
    n_columns: int
    flat: bool  # one column, held as a 1-D array
    names: Names
    space: Space

    @abstractmethod
    def check(self, table: Table, owner: str = "the codebook") -> None:
        """Refuse a table of another form."""

    @abstractmethod
    def convert(self, table: Table, start: int, stop: int, team: Team) -> np.ndarray:
        """Check the values of a short run of rows and convert them."""

    @abstractmethod
    def restore(self, codevectors: np.ndarray) -> np.ndarray:
        """Codevectors, as `space.codevectors` gives them, in this form."""

    def complete_rows(self, table: Table) -> np.ndarray:
        """A table of codevectors, as `space.codevectors` would give them."""
        return self.rows(table, 0, table.n_rows, Team(1))

    def rows(self, table: Table, start: int, stop: int, team: Team) -> np.ndarray:
        """Convert piece by piece, so that no temporary is as large as the input."""
        step = max(1, PIECE_BYTES // (table.n_columns * table.dtype.itemsize))
        piece = self.convert(table, start, min(stop, start + step), team)
        if stop - start <= step:
            return piece
        rows = np.empty((stop - start, piece.shape[1]), piece.dtype)
        rows[:step] = piece
        for at in range(start + step, stop, step):
            rows[at - start :][:step] = self.convert(table, at, min(stop, at + step), team)
        return rows
