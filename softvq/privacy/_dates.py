"""Dates as numbers that can be averaged, and back."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

# The seconds in each unit, coarsest first. Finer units are past float64's precision.
UNITS = {"D": 86400, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}


class DateScale:
    """A datetime64 column, counted in the coarsest unit in which all its values are whole.

    `numbers` are units since 1970, with NaN for each gap. `seconds` is the length of the unit, or
    of a day if it is longer.
    """

    def __init__(self, dates: np.ndarray) -> None:
        self._dtype, known = dates.dtype, ~np.isnat(dates)
        ticks = dates[known].astype(np.int64)
        self._step, self.seconds = 1, UNITS["D"]
        if (own_unit := np.datetime_data(dates.dtype)[0]) not in ("Y", "M", "W", "generic"):
            for unit in UNITS:
                length = np.array(1, f"timedelta64[{unit}]").astype(f"timedelta64[{own_unit}]")
                self._step, self.seconds = max(1, int(length.astype(np.int64))), UNITS[unit]
                if not (ticks % self._step).any():
                    break
        self._range = (ticks.min(), ticks.max()) if len(ticks) else (0, 0)
        self.numbers = np.full(len(dates), np.nan)
        self.numbers[known] = np.sign(ticks) * (np.abs(ticks) // self._step)

    def dates(self, numbers: np.ndarray) -> np.ndarray:
        """Whole `numbers` as dates of the column's own dtype."""
        ticks = (np.nan_to_num(numbers).astype(np.int64) * self._step).clip(*self._range)
        dates = ticks.astype(self._dtype)
        dates[np.isnan(numbers)] = "NaT"
        return dates


def from_objects(cells: Sequence[Any], gaps: np.ndarray) -> np.ndarray | None:
    """Python's dates or times as datetime64; None if there is another value, or a time zone."""
    known = [cell for cell, gap in zip(cells, gaps, strict=True) if not gap]
    if not known or not all(
        isinstance(cell, datetime.date | np.datetime64) and getattr(cell, "tzinfo", None) is None
        for cell in known
    ):
        return None
    unit = "D" if set(map(type, known)) == {datetime.date} else "us"
    dates = np.full(len(gaps), "NaT", f"datetime64[{unit}]")
    dates[~gaps] = np.array(known, dates.dtype)
    return dates
