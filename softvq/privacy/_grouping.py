"""The methods. Each numbers the rows into at most `most` groups of `k` rows or more."""

import numpy as np

from softvq._core.mdav import mdav
from softvq._core.team import Team

# Rows × groups × (columns + 4), of which a core does some 10⁹ a second.
LIMITS = {"mdav": 5e11}


def check_size(method: str, n_rows: int, n_columns: int, n_groups: int) -> None:
    work = n_rows * n_groups * (n_columns + 4)
    if work > LIMITS.get(method, work):
        raise ValueError(
            f"{n_rows:,} rows of {n_columns:,} columns in {n_groups:,} groups are too many for "
            f"method {method!r}, whose limit on rows × groups × (columns + 4) is "
            f'{LIMITS[method]:.0e}; use method "auto", which has none'
        )


def equal_size(n_rows: int, most: int) -> int:
    """The size of groups that fill the table when there may be `most` of them."""
    size = n_rows // most
    return size + (n_rows // size > most)


def by_mdav(
    points: np.ndarray, k: int, most: int, rng: np.random.Generator, team: Team
) -> np.ndarray:
    size = k if most == len(points) // k else equal_size(len(points), most)
    return mdav(points, np.array([0, len(points)]), size, team)


METHODS = {"auto": by_mdav, "mdav": by_mdav}
