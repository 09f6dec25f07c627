"""The rules that make a group of a release safe, in plain NumPy, to check the compiled ones."""

import numpy as np


def is_safe(
    amounts: np.ndarray, sensitive: np.ndarray, people: np.ndarray, dominance: float
) -> bool:
    """Whether the group of these rows is safe. Negative amounts and codes are exempt."""
    for person in np.unique(people):
        own = amounts[people == person]
        dominates = np.abs(own).sum(axis=0) > dominance * np.abs(amounts).sum(axis=0)
        if (dominates & (own > 0).any(axis=0)).any():
            return False
    return not ((sensitive == sensitive[0]).all(axis=0) & (sensitive[0] >= 0)).any()
