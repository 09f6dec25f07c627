"""Which role the caller gives each column, and the errors for columns that cannot play theirs."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from softvq.privacy._tables import ArrayInput, Input, listing

# What each argument would do for a faulty column, as the remedies of a `ColumnError`.
DROP = {"drop": "to leave out"}
CATEGORIES = {"categories": "to publish protected, if outsiders may know it"}
SENSITIVE = {"sensitive": "to publish as it is, if outsiders must not learn it"}
# Only one column can be the person, so errors that list several give this hint instead.
PERSON_HINT = "A column that says whose each row is belongs in `person`"


class ColumnError(ValueError):
    """Columns cannot be released as asked. The command words the remedies as its own options.

    Parameters
    ----------
    problem : str
        What is wrong, with {} for the columns' names.
    columns : list
        Their names.
    remedies : dict
        For each argument of `anonymize` that would help, what it would do.
    """

    def __init__(self, problem: str, columns: list[Any], remedies: Mapping[str, str]) -> None:
        super().__init__(problem, columns, remedies)
        self.problem, self.columns, self.remedies = problem, columns, remedies

    def worded(self, advice: Callable[[str], str]) -> str:
        """The message; `advice(argument)` tells how to name the columns in that argument."""
        ways = ", or ".join(f"{advice(name)} {effect}" for name, effect in self.remedies.items())
        return self.problem.replace("{}", listing(self.columns), 1) + f". Add {ways}" * bool(ways)

    def __str__(self) -> str:
        return self.worded(lambda argument: f"{argument}=[{listing(self.columns)}]")


def _positions(table: Input, argument: str, names: Any) -> set[int]:
    """The positions of the columns that an argument names: one, or any number."""
    place = {name: at for at, name in enumerate(table.names)}
    if isinstance(table, ArrayInput):
        place |= {at - len(place): at for at in table.names}
    if names is None:
        return set()

    def find(name: Any) -> int | None:
        try:
            at = place[name]
        except (KeyError, TypeError):
            return None
        # True equals 1, so a mask of columns would quietly name the first two.
        is_flag = [isinstance(each, bool | np.bool_) for each in (name, table.names[at])]
        return at if is_flag[0] == is_flag[1] else None

    if isinstance(names, str | bytes) or not np.iterable(names) or find(names) is not None:
        names = [names]
    found = [(name, find(name)) for name in names]
    if unknown := [name for name, at in found if at is None]:
        known = f"0 to {len(table.names) - 1}"
        raise ValueError(
            f"{argument} names columns that the table lacks: {listing(unknown)}; its columns are "
            + (known if isinstance(table, ArrayInput) else listing(table.names))
        )
    return {at for _, at in found if at is not None}


def refuse(table: Input, faulty: Iterable[int], problem: str, remedies: Mapping[str, str]) -> None:
    """Raise a `ColumnError` if any column is faulty."""
    if names := [table.names[at] for at in sorted(faulty)]:
        raise ColumnError(problem, names, remedies)


def named_roles(table: Input, arguments: Mapping[str, Any]) -> dict[str, set[int]]:
    """For each argument that gives a role, the positions of its columns."""
    named = {name: _positions(table, name, value) for name, value in arguments.items()}
    for one, other in itertools.combinations(named, 2):
        both = named[one] & named[other]
        refuse(table, both, f"columns named in both {one} and {other}: {{}}", {})
    if len(named["person"]) > 1:
        refuse(table, named["person"], "person must be one column, not {}", {})
    return named
