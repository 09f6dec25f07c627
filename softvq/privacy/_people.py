"""Counting people. `people` numbers each row's person from 0; None makes each row a person."""

import numpy as np

People = np.ndarray | None


def select(people: People, rows: np.ndarray) -> People:
    """The people of some rows."""
    return None if people is None else people[rows]


def count_people(labels: np.ndarray, people: People, n_labels: int = 0) -> np.ndarray:
    """How many different people have rows with each label."""
    if people is not None and len(people):
        n_people = int(people.max()) + 1
        pairs = np.sort(labels.astype(np.int64) * n_people + people)
        labels = pairs[np.diff(pairs, prepend=-1) > 0] // n_people
    return np.bincount(labels, minlength=n_labels)
