"""Moving codevectors from where they do least to where they would do most."""

import numpy as np

from softvq._core.shaping import match_moves

NEIGHBOURS = 8  # cells tried as the partner of a merge


def relocate(
    means: np.ndarray,
    weights: np.ndarray,
    cut: np.ndarray,
    gains: np.ndarray,
    halves: np.ndarray,
    costs: np.ndarray,
    partners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge cells with their partners and use the freed codevectors to cut others, in place.

    Returns the cells that were freed, those that took in their rows, and those that were cut.
    """
    places, freed = match_moves(cut, gains, costs, partners)
    heirs = partners[freed]
    together = weights[freed] + weights[heirs]
    share = weights[freed] / np.where(together > 0, together, 1)
    means[heirs] += share[:, None] * (means[freed] - means[heirs])
    means[cut[places]], means[freed] = halves[places, 0], halves[places, 1]
    return freed, heirs, cut[places]
