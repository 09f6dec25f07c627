"""Real vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softvq._core.team import Team
from softvq._input.forms import Form
from softvq._input.table import Table
from softvq._limits import LARGEST_VALUE, check_width
from softvq._spaces.reals import RealSpace


def _row_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


@dataclass(frozen=True)
class RealForm(Form):
    """Codevectors are float32 for float32 or float16 data, and otherwise float64."""

    @classmethod
    def of(cls, table: Table) -> Self:
        check_width(table.name, table.n_columns)
        dtype = _row_dtype(table.dtype)
        space = RealSpace(table.n_columns, dtype)
        return cls(dtype, table.n_columns, table.flat, table.names, space)

    def check(self, table: Table, owner: str = "the codebook") -> None:
        table.match(self.n_columns, self.names, owner)

    def convert(self, table: Table, start: int, stop: int, team: Team) -> np.ndarray:
        values = table.run(start, stop)
        rows = np.require(values, _row_dtype(table.dtype), ["C", "A"])
        if not -LARGEST_VALUE <= float(rows.min()) <= float(rows.max()) <= LARGEST_VALUE:
            row, column = np.argwhere(~(np.abs(rows, dtype=float) <= LARGEST_VALUE))[0]
            value = "NaN" if np.isnan(values[row, column]) else values[row, column]
            raise ValueError(
                f"{table.name} has {value} at {table.place(start + row, column)}; "
                f"values must be finite and within {LARGEST_VALUE:g} of zero"
            )
        return rows

    def restore(self, codevectors: np.ndarray) -> np.ndarray:
        vectors = codevectors.astype(self.dtype)
        return vectors[:, 0] if self.flat else vectors
