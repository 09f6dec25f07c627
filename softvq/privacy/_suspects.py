"""Stopping at numbers that should not be averaged unasked. `use` overrides each of these rules."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from softvq._utils.identifiers import is_identifier
from softvq.privacy._columns import PROBE_VALUES, Scale
from softvq.privacy._roles import CATEGORIES, DROP, PERSON_HINT, SENSITIVE, ColumnError, refuse
from softvq.privacy._tables import Input, Quantity, listing, read_codes

MIN_PANEL_PEOPLE = 15  # Fewer distinct numbers are more likely the codes of a category.
MIN_PANEL_EVIDENCE = 15  # Chance would have made this many of a person's rows differ.
MIN_CODE_DISTANCE = 2  # A code is more than this from the true values, and a standard deviation.
# Codes for "missing" are such as 9, 98, 999.9, -1 and -888; or a date at the turn of a year.
_NUMBER_CODE = re.compile(r"-?(9+[78]?|9+\.9+|7{2,}|8+)|-[178]")
_DATE_CODE = re.compile(r"9999-.*|\d+-(01-01|12-3[01])")


class MissingCodeError(ColumnError):
    """Columns hold codes for "missing". `cells` has a column's name and a row for each code."""

    cells: list[tuple[Any, int]]


def refuse_suspects(
    table: Input, quantities: dict[int, Quantity], named: dict[str, set[int]]
) -> None:
    """Raise a `ColumnError` for the first rule that some column breaks."""
    unnamed = {at: each for at, each in quantities.items() if at not in named["use"]}
    if not named["person"] and (panel := _find_panel(table, quantities, unnamed)):
        problem = (
            "the numbers in {} repeat as a person's do, each with one value of "
            f"{listing([table.names[panel[1]]])}. One person's rows could then fill a group"
        )
        remedies = {"person": "if it says whose each row is", "use": "if it is a measure"}
        refuse(table, panel[:1], problem, remedies | {"categories": "if it stands for a place"})
    alone = len(quantities) + len(named["categories"]) == 1
    refuse(
        table,
        _identifiers(table, quantities, alone) - named["use"],
        "columns that look like identifiers: {}. " + PERSON_HINT,
        DROP | {"categories": "if it stands for a place", "use": "to group on them as numbers"},
    )
    distinct = {at: np.unique(each.values, return_counts=True) for at, each in unnamed.items()}
    refuse(
        table,
        (at for at, (values, _) in distinct.items() if _is_two_valued(values, table.n_rows)),
        "columns of just two values: {}. Grouping on them sorts people by their answer",
        CATEGORIES | SENSITIVE | {"use": "to publish each group's mean all the same"},
    )
    codes = [(at, *code) for at in unnamed for code in _missing_codes(unnamed[at], *distinct[at])]
    if codes:
        error = MissingCodeError(
            'columns with a far value that reads as a code for "missing": {} '
            f"({', '.join(dict.fromkeys(text for _, text, _ in codes))}). Replace it by a gap",
            list(dict.fromkeys(table.names[at] for at, _, _ in codes)),
            {"use": "if it is a true value"},
        )
        error.cells = [(table.names[at], row) for at, _, row in codes]
        raise error


def _identifiers(table: Input, quantities: dict[int, Quantity], alone: bool) -> set[int]:
    def is_numeric(at: int) -> bool:
        quantity = quantities.get(at) or table.quantity(at)
        return quantity is not None and not quantity.seconds

    def name(at: int) -> str:
        label = table.names[at]
        return str(label[-1] if isinstance(label, tuple) else label)

    first = next(filter(is_numeric, range(max(quantities, default=-1) + 1)), None)
    return {
        at
        for at, each in quantities.items()
        if not each.seconds and is_identifier(name(at), each.values, first=at == first, alone=alone)
    }


def _is_two_valued(distinct: np.ndarray, n_rows: int) -> bool:
    """A column of ticks and gaps counts too. Two rows are bound to have two values."""
    return n_rows > 2 and 2 in (len(distinct), np.count_nonzero(~np.isnan(distinct)))


def _missing_codes(
    column: Quantity, distinct: np.ndarray, counts: np.ndarray
) -> Iterator[tuple[str, int]]:
    """The spelling and a row of each code: the outermost values, if they stand apart."""
    distinct, counts = distinct[~np.isnan(distinct)], counts[~np.isnan(distinct)]
    for step in (1, -1):
        inwards, texts = distinct[::step], list[str]()
        for value, following in itertools.pairwise(inwards[:-1]):
            if column.seconds:
                texts.append(str(column.restore(np.array([value]))[0])[:10])
            else:
                texts.append(np.format_float_positional(value, trim="-"))
            if not (_DATE_CODE if column.seconds else _NUMBER_CODE).fullmatch(texts[-1]):
                break
            rest = column.values[step * column.values > step * value].astype(np.float64)
            deviations = np.ptp(Scale(rest).scores(np.array([value, following], np.float64)))
            is_far = abs(value - following) > MIN_CODE_DISTANCE and deviations > 1
            if not column.seconds and step == 1:
                # A low code is negative. If nothing else is, as among amounts, that sets it apart.
                is_far = value < 0 and (is_far or (following >= 0 and rest.max() > 1))
            if is_far and counts[::step][: len(texts)].sum() > 1:
                rows = (int(np.argmax(column.values == code)) for code in inwards)
                yield from zip(texts, rows, strict=False)
                break


def _find_panel(
    table: Input, quantities: dict[int, Quantity], unnamed: dict[int, Quantity]
) -> tuple[int, int] | None:
    """The finest column of repeated whole numbers that has a trait, and the trait's column."""

    @functools.cache
    def values_of(at: int) -> np.ndarray:
        if quantity := quantities.get(at) or table.quantity(at):
            return quantity.values
        codes = read_codes(table, at)[0]
        return np.where(codes, codes, np.nan)

    counts = {
        at: np.unique(each.values[~np.isnan(each.values)], return_counts=True)[1]
        for at, each in unnamed.items()
        if not each.seconds and not (each.values % 1 > 0).any()
    }
    for at in sorted(counts, key=lambda at: -len(counts[at])):
        keys, n_people, n_rows = values_of(at), len(counts[at]), counts[at].sum()
        if n_people < MIN_PANEL_PEOPLE or n_rows - n_people < MIN_PANEL_EVIDENCE:
            continue
        order = np.argsort(keys)[:n_rows]
        is_balanced = 2 * np.bincount(counts[at], counts[at])[2:].max() > n_rows
        later = np.flatnonzero(np.diff(keys[order]) == 0)[:PROBE_VALUES] + 1
        for other in range(len(table.names)):
            values = values_of(other)
            one, two = values[order[later]], values[order[later - 1]]
            if other == at or ((one < two) | (one > two)).any():
                continue
            if _is_trait(keys[order], values[order], is_balanced):
                return at, other
    return None


def _is_trait(keys: np.ndarray, values: np.ndarray, is_balanced: bool) -> bool:
    """Whether `values` are constant for each of the sorted `keys`, and not by chance.

    A column that rises with the keys or puts them in bands, as a year of birth or an age group does
    with ages, counts only in a balanced panel, where most keys have equally many rows.
    """
    keys, values = keys[~np.isnan(values)], values[~np.isnan(values)]
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    repeats, steps = np.diff(keys) == 0, np.diff(codes)
    evidence = (1 - counts[codes[1:][repeats]] / len(codes)).sum()
    if steps[repeats].any() or evidence < MIN_PANEL_EVIDENCE:
        return False
    is_band = np.count_nonzero(steps) < len(counts) <= np.count_nonzero(~repeats) / 2
    return is_balanced or not (is_band or steps.min() >= 0 or steps.max() <= 0)
