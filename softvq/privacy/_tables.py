"""Taking an array or a DataFrame apart into columns, and putting a release together."""

import sys
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from softvq.privacy._order import content_key, ranks


def listing(names: Iterable[Any]) -> str:
    return ", ".join(repr(name.item() if isinstance(name, np.generic) else name) for name in names)


class ArrayTable:
    """A 2-D array or a list of rows. Columns are named by position."""

    def __init__(self, table: Any) -> None:
        if not isinstance(table, np.ndarray | list | tuple):
            raise ValueError(
                f"table must be a 2-D array or a pandas DataFrame, not {type(table).__name__}"
            )
        # As objects, so that one column of text does not turn the numbers into text.
        self.data = np.asarray(table, None if isinstance(table, np.ndarray) else object)
        if self.data.ndim != 2:
            raise ValueError(
                f"table must be 2-D, with rows of equal length, but its shape is {self.data.shape}"
                "; give a single column as table.reshape(-1, 1)"
            )
        self.masked = np.broadcast_to(np.ma.getmask(table), self.data.shape)
        self.n_rows = len(self.data)
        self.names: list[Any] = list(range(self.data.shape[1]))

    def column(self, at: int) -> np.ndarray:
        """The column, without whatever lies under a mask."""
        values, masked = self.data[:, at], self.masked[:, at]
        if masked.any():
            values = values.astype(values.dtype if values.dtype.kind == "f" else object)
            values[masked] = np.nan
        return values

    def numbers(self, at: int) -> np.ndarray | None:
        """The column as float64 with NaN for gaps, or None if it is not numeric."""
        values = self.column(at)
        if self.data.dtype.kind == "O":
            absent = getattr(sys.modules.get("pandas"), "NA", None)
            cells = [np.nan if cell is None or cell is absent else cell for cell in values]
            kinds = set(map(type, cells))
            if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
                return np.array(cells, np.float64)
        return values.astype(np.float64) if self.data.dtype.kind in "biuf" else None

    def key(self, at: int) -> np.ndarray:
        return content_key(self.column(at))

    def assemble(self, released: dict[int, np.ndarray], kept: list[int], rows: np.ndarray) -> Any:
        """A table of the released columns as they are, and these rows of the kept ones."""
        columns = released | {at: self.column(at)[rows] for at in kept}
        as_floats = all(self._fits_float(at) for at in kept)
        table = np.empty((len(rows), len(columns)), np.float64 if as_floats else object)
        for place, at in enumerate(sorted(columns)):
            table[:, place] = columns[at]
        return table

    def _fits_float(self, at: int) -> bool:
        numbers = self.numbers(at)
        # Compared as Python objects, which is exact for integers past 2**53.
        return numbers is not None and all(
            number != number or number == value
            for number, value in zip(numbers.tolist(), self.column(at).tolist(), strict=True)
        )


class FrameTable:
    """A pandas DataFrame. Its index, attrs and axis names are never read."""

    def __init__(self, table: Any) -> None:
        self.pandas = sys.modules["pandas"]
        self.frame = table
        self.n_rows = len(table)
        self.names: list[Any] = list(table.columns)
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"several columns have the same name: {listing(repeated)}")

    def column(self, at: int) -> Any:
        """The column's values, without categories that tell of other rows or of the order."""
        values = self.frame.iloc[:, at].array
        arrow_type: Any = getattr(values.dtype, "pyarrow_dtype", None)
        if hasattr(arrow_type, "index_type"):  # a dictionary, in order of first appearance
            return self.pandas.array(values.tolist(), self.pandas.ArrowDtype(arrow_type.value_type))
        if isinstance(values, self.pandas.Categorical):
            values = values.remove_unused_categories()
            if not values.ordered:
                names = values.categories
                try:
                    names = names.sort_values()
                except TypeError:  # of mixed types
                    names = names[np.argsort(content_key(names.to_numpy()))]
                values = values.reorder_categories(names)
        return values

    def numbers(self, at: int) -> np.ndarray | None:
        """The column as float64 with NaN for gaps, or None if it is not numeric."""
        column, types = self.frame.iloc[:, at], self.pandas.api.types
        if column.dtype.kind == "b" or (
            types.is_numeric_dtype(column.dtype) and column.dtype.kind != "c"
        ):
            return column.to_numpy(np.float64, na_value=np.nan)
        return None

    def key(self, at: int) -> np.ndarray:
        column = self.frame.iloc[:, at]
        if column.dtype.kind in "biumM":
            return column.factorize(sort=True)[0]
        plain = isinstance(column.dtype, np.dtype)
        return content_key(column.to_numpy() if plain else column.astype(object).to_numpy())

    def assemble(self, released: dict[int, np.ndarray], kept: list[int], rows: np.ndarray) -> Any:
        """A table of the released columns as they are, and these rows of the kept ones."""
        columns: dict[int, Any] = dict(released)
        for at in kept:
            values = self.column(at).take(rows)
            # The dtype is spelled out, or pandas would guess a new one for objects.
            columns[at] = self.pandas.Series(values, dtype=values.dtype)
        frame = self.pandas.DataFrame(dict(sorted(columns.items())))
        frame.columns = self.pandas.Index([self.names[at] for at in sorted(columns)])
        return frame


Table = ArrayTable | FrameTable


def as_table(table: Any) -> Table:
    # Whoever holds a DataFrame has imported pandas already.
    pandas = sys.modules.get("pandas")
    return (
        FrameTable(table) if pandas and isinstance(table, pandas.DataFrame) else ArrayTable(table)
    )


def positions(table: Table, argument: str, names: Any) -> set[int]:
    """The positions of the columns that `keep` or `drop` names: one, or any number."""
    place = {name: at for at, name in enumerate(table.names)}
    if isinstance(table, ArrayTable):
        place |= {at - len(place): at for at in table.names}
    if names is None:
        return set()
    if isinstance(names, str | bytes) or not np.iterable(names):
        names = [names]

    def find(name: Any) -> int | None:
        try:
            at = place[name]
        except (KeyError, TypeError):
            return None
        # True equals 1, so a mask of columns would quietly name the first two.
        is_flag = [isinstance(each, bool | np.bool_) for each in (name, table.names[at])]
        return at if is_flag[0] == is_flag[1] else None

    found = [(name, find(name)) for name in names]
    if unknown := [name for name, at in found if at is None]:
        known = f"0 to {len(table.names) - 1}"
        raise ValueError(
            f"{argument} names columns that the table lacks: {listing(unknown)}; its columns are "
            + (known if isinstance(table, ArrayTable) else listing(table.names))
        )
    return {at for _, at in found if at is not None}


def take_apart(
    table: Table, keep: Any, drop: Any, k: int
) -> tuple[dict[int, np.ndarray], list[int]]:
    """The checked columns to group on, by position, and the positions of those to keep."""
    kept, dropped = positions(table, "keep", keep), positions(table, "drop", drop)

    def refuse(faulty: Iterable[int], message: str) -> None:
        if names := listing(table.names[at] for at in sorted(faulty)):
            raise ValueError(message.format(names))

    refuse(kept & dropped, "columns named in both keep and drop: {}")
    if table.n_rows < k:
        raise ValueError(f"the table has {table.n_rows:,} rows, fewer than k = {k:,}")
    columns = {}
    rest = set(range(len(table.names))) - kept - dropped
    for at in sorted(rest):
        try:
            with np.errstate(over="ignore"):
                numbers = table.numbers(at)
        except OverflowError:  # a Python integer past the largest float
            numbers = np.array([np.inf])
        if numbers is not None:
            columns[at] = numbers
    refuse(
        rest - set(columns),
        "columns that are not numeric: {}. Name each in keep, to publish it unchanged, or in "
        "drop, to leave it out, or convert it to a numeric type",
    )
    if not columns:
        raise ValueError("the table has no numeric column to group on, outside keep and drop")
    refuse(
        (at for at, column in columns.items() if np.isinf(column).any()),
        "columns with infinite values: {}. Replace these by NaN to have them filled",
    )
    refuse(
        (at for at, column in columns.items() if np.count_nonzero(~np.isnan(column)) < k),
        f"columns with values in fewer than k = {k:,} rows: {{}}. Their means would expose "
        "those rows; name them in drop",
    )
    return columns, sorted(kept)


def kept_ranks(table: Table, kept: list[int]) -> np.ndarray:
    """Each row's place among the distinct rows of the kept columns."""
    return ranks(map(table.key, kept)) if kept else np.zeros(table.n_rows, np.int64)
