"""Reading a table's columns by their roles, with the rows in an order set by their content."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softvq.privacy._columns import NumericColumn
from softvq.privacy._order import ranks
from softvq.privacy._people import People, count_people, select
from softvq.privacy._roles import CATEGORIES, DROP, PERSON_HINT, SENSITIVE, refuse
from softvq.privacy._suspects import refuse_suspects
from softvq.privacy._tables import Input, Quantity, composed, folded, read_codes


@dataclass(frozen=True, eq=False)
class Records:
    """Every array has the sorted rows, so that no tie or rounding can recall the input's order.

    The dicts hold the columns of each role by position. Codes have 0 for a gap.
    """

    input_rows: np.ndarray  # This says where each row stands in the input.
    numbers: dict[int, NumericColumn]
    categories: dict[int, np.ndarray]
    verbatim: dict[int, np.ndarray]  # These are the codes of the kept and sensitive columns.
    restore: dict[int, Callable[[np.ndarray], object]]  # Each turns means or codes into cells.
    verbatim_rank: np.ndarray  # This numbers the rows that look different in verbatim columns.
    people: People

    def __len__(self) -> int:
        return len(self.input_rows)


def read_records(table: Input, named: dict[str, set[int]], k: int) -> Records:
    """The records, or an error for columns that cannot play their roles."""
    if table.n_rows < k:
        raise ValueError(f"the table has {table.n_rows:,} rows, fewer than k = {k:,}")
    people = _read_people(table, min(named["person"]), k) if named["person"] else None
    quantities = _read_quantities(table, named, people, k)
    refuse_suspects(table, quantities, named)
    categories = {at: _read_category(table, at) for at in sorted(named["categories"])}
    verbatim = sorted(named["keep"] | named["sensitive"])
    verbatim_rank = ranks([np.zeros(table.n_rows, np.int64), *map(table.key, verbatim)])

    keys = [each.values for each in quantities.values()]
    keys += [codes for codes, _ in categories.values()]
    keys += [verbatim_rank] if people is None else [verbatim_rank, people]
    order = np.argsort(ranks(keys), kind="stable")
    return Records(
        order,
        {at: NumericColumn(each.values[order], each.seconds, k) for at, each in quantities.items()},
        {at: codes[order] for at, (codes, _) in categories.items()},
        {at: read_codes(table, at)[0][order] for at in verbatim},
        {at: each.restore for at, each in quantities.items()}
        | {at: restore for at, (_, restore) in categories.items()},
        verbatim_rank[order],
        select(people, order),
    )


def _read_quantities(
    table: Input, named: dict[str, set[int]], people: People, k: int
) -> dict[int, Quantity]:
    rest = set(range(len(table.names))).difference(*named.values()) | named["use"]
    quantities = {at: each for at in sorted(rest) if (each := table.quantity(at))}
    refuse(
        table,
        rest - set(quantities),
        "columns that are not numeric: {}. Numbers and dates need a type of their own. "
        + PERSON_HINT,
        CATEGORIES | SENSITIVE | DROP | {"keep": "to publish unchanged and unprotected"},
    )
    if not quantities and not named["categories"]:
        raise ValueError("the table has no numeric column or category to protect")
    refuse(
        table,
        (at for at, quantity in quantities.items() if np.isinf(quantity.values).any()),
        "columns with infinite values: {}. Replace these by NaN, which marks a gap",
        {},
    )
    refuse(
        table,
        (at for at, q in quantities.items() if count_people(np.isnan(q.values), people)[0] < k),
        f"columns with values in fewer than k = {k:,} {'rows' if people is None else 'people'}: "
        "{}. Their means would expose those",
        DROP,
    )
    return quantities


def _read_category(table: Input, at: int) -> tuple[np.ndarray, Callable[[np.ndarray], object]]:
    codes, rows = read_codes(table, at, composed)
    seen: dict[str, str] = {}
    for text in table.take(at, rows[1:]).tolist():
        if isinstance(text, str) and (twin := seen.setdefault(folded(text), text)) != text:
            problem = (
                f"the category {{}} has both {twin!r} and {text!r}. Spell them alike, or if they "
                "are two values, let them differ by more than case or spaces"
            )
            refuse(table, [at], problem, DROP)
    # All cells of one value are copied from one row, so that they are equal bit for bit.
    return codes, lambda published: table.take(at, rows[published])


def _read_people(table: Input, at: int, k: int) -> np.ndarray:
    codes = read_codes(table, at)[0]  # Two spellings must not count as two people.
    if not codes.all():
        problem = f"the person column {{}} has a gap in row {int(codes.argmin()) + 1:,} (from 1)"
        refuse(table, [at], f"{problem}. Fill it in, or remove such rows", {})
    if codes.max() < k:
        problem = f"the person column {{}} has {codes.max():,} people, fewer than k = {k:,}"
        refuse(table, [at], problem, {})
    return codes - 1
