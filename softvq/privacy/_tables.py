"""Taking an array or a DataFrame apart into columns, and putting a release together."""

import contextlib
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from softvq.privacy._dates import UNITS, DateScale, from_objects
from softvq.privacy._order import content_key, one_row_each, ranks

BLANK = -1  # in place of a row's number, asks `take` for a blank cell


def listing(names: Iterable[Any]) -> str:
    return ", ".join(repr(name.item() if isinstance(name, np.generic) else name) for name in names)


@dataclass
class Quantity:
    """A column that can be averaged."""

    values: np.ndarray  # A gap is NaN. float32 stays float32, since that bounds its decimals.
    restore: Callable[[np.ndarray], Any] = np.asarray  # This gives rounded means the column's type.
    seconds: float = 0  # For dates, this is the length of the unit that `values` count.


def _date_quantity(dates: np.ndarray, dtype: Any) -> Quantity:
    scale = DateScale(dates)
    return Quantity(scale.numbers, lambda means: scale.dates(means).astype(dtype), scale.seconds)


def _gaps(cells: np.ndarray) -> np.ndarray:
    """Which cells of an array of objects are gaps."""
    pandas = sys.modules.get("pandas")
    absent = set(map(id, (None, pandas.NA, pandas.NaT) if pandas else [None]))
    may_be_nan = float | Decimal | np.generic
    gaps = (id(v) in absent or (isinstance(v, may_be_nan) and v != v) for v in cells)
    return np.fromiter(gaps, bool, len(cells))


def _float_type(dtype: Any) -> type[np.floating]:
    return np.float32 if dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4 else np.float64


class ArrayInput:
    """A 2-D array or a list of rows. Columns are named by position."""

    def __init__(self, table: Any) -> None:
        if not isinstance(table, np.ndarray | list | tuple):
            advice = "; convert it with to_pandas()" * hasattr(table, "to_pandas")
            raise ValueError(
                "table must be a 2-D array or a pandas DataFrame, "
                f"not {type(table).__name__}{advice}"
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

    def _column(self, at: int) -> np.ndarray:
        """The column, without whatever lies under a mask."""
        return self._blanked(self.data[:, at], self.masked[:, at])

    @staticmethod
    def _blanked(values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        if blank.any():
            values = values.astype(values.dtype if values.dtype.kind in "fM" else object)
            values[blank] = None  # which floats hold as NaN, and dates as NaT
        return values

    def _numbers(self, values: np.ndarray) -> np.ndarray | None:
        if values.dtype.kind == "O":
            cells = np.where(_gaps(values), np.nan, values)
            if all(issubclass(kind, Real | Decimal | np.bool_) for kind in set(map(type, cells))):
                try:
                    return cells.astype(np.float64)
                except OverflowError:  # A Python integer is past the largest float.
                    return np.full(len(cells), np.inf)
        with np.errstate(over="ignore"):  # So may a long double be.
            return values.astype(_float_type(values.dtype)) if values.dtype.kind in "biuf" else None

    def quantity(self, at: int) -> Quantity | None:
        """The column as numbers, or None if it holds neither numbers nor dates."""
        values = self._column(at)
        if (numbers := self._numbers(values)) is not None:
            return Quantity(numbers)
        dates = values if values.dtype.kind == "M" else None
        if values.dtype.kind == "O":
            dates = from_objects(values.tolist(), _gaps(values))
        return None if dates is None else _date_quantity(dates, values.dtype)

    def key(self, at: int) -> np.ndarray:
        """Something to sort by that tells apart all cells that look different."""
        return content_key(self._column(at))

    def take(self, at: int, rows: np.ndarray) -> np.ndarray:
        """The column's cells in these rows, in its own type as far as blanks allow."""
        return self._blanked(self._column(at)[rows], rows == BLANK)

    def assemble(self, columns: dict[int, np.ndarray]) -> np.ndarray:
        """An array of the columns, by position: float64 if that holds every value exactly."""
        parts = [columns[at] for at in sorted(columns)]
        if self.data.dtype.kind == "M":
            return np.stack(parts, axis=1)
        floats = [self._as_exact_floats(part) for part in parts]
        exact = [part for part in floats if part is not None]
        if len(exact) == len(parts):
            return np.stack(exact, axis=1, dtype=np.float64)
        return np.stack(parts, axis=1, dtype=object)

    def _as_exact_floats(self, values: np.ndarray) -> np.ndarray | None:
        if values.dtype == np.float64:
            return values
        numbers = self._numbers(values)
        # Compared as Python objects, which is exact for integers past 2**53.
        exact = numbers is not None and all(
            number != number or number == value
            for number, value in zip(numbers.tolist(), values.tolist(), strict=True)
        )
        return numbers if exact else None


class FrameInput:
    """A pandas DataFrame, with the methods of `ArrayInput`. Its index and attrs are never read."""

    def __init__(self, table: Any) -> None:
        self.pandas = sys.modules["pandas"]
        self.frame = table
        self.n_rows = len(table)
        self.names: list[Any] = list(table.columns)
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"several columns have the same name: {listing(repeated)}")

    def quantity(self, at: int) -> Quantity | None:
        column = self.frame.iloc[:, at]
        dtype = column.dtype
        if dtype.kind == "b" or (
            self.pandas.api.types.is_numeric_dtype(dtype) and dtype.kind != "c"
        ):
            numbers = column.to_numpy(_float_type(dtype), na_value=np.nan)
            return Quantity(numbers, lambda means: self._in_own_type(means, dtype))
        if dtype.kind == "M":
            return self._dates(column)
        if dtype == np.dtype(object):
            dates = from_objects(column.tolist(), column.isna().to_numpy())
            return None if dates is None else _date_quantity(dates, dtype)
        return None

    def _in_own_type(self, means: np.ndarray, dtype: Any) -> Any:
        """Whole means as the integers or booleans that their column held, if float64 is exact."""
        if dtype.kind not in "biu" or (np.abs(means) > 2**53).any():
            return means
        if isinstance(dtype, self.pandas.SparseDtype):
            dtype = dtype.subtype
        if isinstance(dtype, np.dtype) and np.isnan(means).any():
            dtype = self.pandas.array(np.empty(0, dtype)).dtype  # This type can hold gaps.
        return self.pandas.array(means, "Float64").astype(dtype)

    def _dates(self, column: Any) -> Quantity:
        dtype = column.dtype
        if isinstance(dtype, self.pandas.ArrowDtype):
            column = column.array.__arrow_array__().to_pandas(date_as_object=False)
        # Whole days in a time zone are counted by its calendar, and other times in UTC.
        zone = getattr(column.dtype, "tz", None)
        scale = DateScale((column.dt.tz_localize(None) if zone else column).to_numpy())
        counted_in = zone if scale.seconds == UNITS["D"] else "UTC"
        if zone and counted_in is not zone:
            scale = DateScale(column.dt.tz_convert(None).to_numpy())

        def restore(means: np.ndarray) -> Any:
            dates = self.pandas.Series(scale.dates(means))
            if zone:
                summer = np.ones(len(dates), bool)
                dates = dates.dt.tz_localize(counted_in, summer, "shift_forward")
                dates = dates.dt.tz_convert(zone)
            return dates.astype(dtype).array

        return Quantity(scale.numbers, restore, scale.seconds)

    def key(self, at: int) -> np.ndarray:
        column = self.frame.iloc[:, at]
        if isinstance(column.dtype, np.dtype):
            return content_key(column.to_numpy())
        if column.dtype.kind != "f":  # Of floats, pandas would take 0.0 and -0.0 to be one.
            with contextlib.suppress(NotImplementedError):  # Arrow's lists and structs raise this.
                codes, distinct = column.factorize(use_na_sentinel=False)
                return content_key(np.asarray(distinct.astype(object)))[codes]
        return content_key(column.astype(object).to_numpy())

    def take(self, at: int, rows: np.ndarray) -> Any:
        """The cells, without a list of categories that tells of other rows or of their order."""
        column = self.frame.iloc[:, at]
        if (rows == BLANK).any() and column.dtype.kind in "biu":
            if isinstance(column.dtype, self.pandas.SparseDtype):
                column = column.sparse.to_dense()
            if isinstance(column.dtype, np.dtype):
                column = column.convert_dtypes()  # to the type of the same width that has gaps
        values = column.array
        arrow_type: Any = getattr(values.dtype, "pyarrow_dtype", None)
        if hasattr(arrow_type, "index_type"):  # a dictionary, in order of first appearance
            values = self.pandas.array(
                values.tolist(), self.pandas.ArrowDtype(arrow_type.value_type)
            )
        values = values.take(rows, allow_fill=bool((rows == BLANK).any()))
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

    def assemble(self, columns: dict[int, Any]) -> Any:
        places = sorted(columns)
        # The dtype is spelled out, or pandas would guess a new one for objects.
        frame = self.pandas.DataFrame(
            {at: self.pandas.Series(columns[at], dtype=columns[at].dtype) for at in places}
        )
        frame.columns = self.pandas.Index([self.names[at] for at in places])
        return frame


Input = ArrayInput | FrameInput


def as_input(table: Any) -> Input:
    # Whoever holds a DataFrame has imported pandas already.
    pandas = sys.modules.get("pandas")
    is_frame = pandas and isinstance(table, pandas.DataFrame)
    return FrameInput(table) if is_frame else ArrayInput(table)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Text without what merely spells it: case, outer spaces, and how Unicode composes letters."""
    return composed(text).casefold().strip()


def read_codes(
    table: Input, at: int, spelling: Callable[[str], str] = folded
) -> tuple[np.ndarray, np.ndarray]:
    """Number a column's values from 1, with 0 for a gap; and give a row that shows each code.

    Equal numbers of different types are one value. So are texts with one `spelling`.
    Neither the codes nor the cells that show them depend on the order of the rows.
    """

    def name(cell: Any) -> str:
        cell = cell.item() if isinstance(cell, np.number | np.bool_ | np.character) else cell
        if isinstance(cell, str):
            return repr(spelling(cell))
        return repr(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    looks = ranks([table.key(at)])
    rows = one_row_each(looks)
    cells = np.fromiter(table.take(at, rows), object, len(rows))
    names = ["" if gap else name(cell) for cell, gap in zip(cells, _gaps(cells), strict=True)]
    code_of = {text: code for code, text in enumerate(sorted({"", *names}))}
    codes = np.array([code_of[text] for text in names])
    return codes[looks], np.append(BLANK, rows[one_row_each(codes)[1:]])
