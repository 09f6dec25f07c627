"""Local suppression: blanking few cells, so that k people share each combination of categories.

A blank is a value of its own. The fewest blanks are NP-hard to find (A. Meyerson and R. Williams,
"On the complexity of optimal k-anonymity", PODS 2004), so they are sought by annealing.

A class is a combination as published, with its blanks. A unit is one person's rows of one
combination, and is rare if fewer than k people have that combination. A mask is a set of columns
to blank. This file lists the classes that each unit could join; `_reclassify.pyx` chooses.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from softvq.privacy._order import occurrences, ranks, runs
from softvq.privacy._people import People
from softvq.privacy._reclassify import Search

HELPERS = 6  # times k: units of a common combination that may be blanked to make up a class
MASK_WORK = 2e7  # masks × units; more finds fewer blanks where there are many columns
MIN_MASKS, MAX_MASKS = 256, 1024
MAX_OPTIONS = 48  # classes that a rare unit looks for; bounds the memory
NEIGHBOURS = 40  # times k: the nearest units, from which a mask is made for a rare one

ROUNDS = 24
SMALL_TABLE_WORK = 5e6  # steps × k, since a step moves about k units; about a second's worth
MIN_WORK = 10  # for each rare unit in each round, however many there are
MAX_STEPS = 100  # for each rare unit in each round: past that, a few have tried everything
CHUNK = 20_000  # work in one call, which bounds the wait for Ctrl-C
HOT, COLD = 0.5, 0.02  # temperatures, in cells
# The cells that one row's whole variance is worth. It is small, so that it decides only between
# equally many blanks, and the last round all but ignores it.
ERROR_WEIGHT = 0.15


@dataclass
class _Classes:
    """The classes worth trying, and the pairs of a unit and a class that it could join."""

    masks: np.ndarray  # a row for each class
    pair_units: np.ndarray
    pair_classes: np.ndarray
    own: np.ndarray  # for each unit, the class of its combination as it is
    all_blank: int


def choose_blanks(
    codes: np.ndarray, points: np.ndarray, people: People, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Which cells of `codes` to publish as blanks; those with code 0 are gaps, and among them.

    Between choices with equally many blanks, it prefers classes whose `points` lie close together.
    """
    combinations = ranks(codes.T)
    if people is None:
        people = units = np.arange(len(codes))
    else:
        units = ranks([combinations * (int(people.max()) + 1) + people])
    sample_rows = np.empty(int(units.max()) + 1, np.int64)
    sample_rows[units] = np.arange(len(units))
    holders = np.bincount(combinations[sample_rows])
    if holders.min() >= k:
        return codes == 0

    # Of a large combination only a few units take part. The rest keep its class safe.
    sample_rows = rng.permutation(sample_rows)
    large = holders >= (HELPERS + 1) * k
    of_unit = combinations[sample_rows]
    sample_rows = sample_rows[~large[of_unit] | (occurrences(of_unit) < HELPERS * k)]
    sample_rows = sample_rows[np.argsort(holders[combinations[sample_rows]] >= k, kind="stable")]
    of_unit = combinations[sample_rows]
    rare = holders[of_unit] < k
    numbering = np.full(len(units), -1)
    numbering[units[sample_rows]] = np.arange(len(sample_rows))
    units = numbering[units]
    takes_part = units >= 0

    classes = _list_classes(codes[sample_rows], rare, k)
    n_classes = len(classes.masks)
    own_class = np.empty(len(holders), np.int64)
    own_class[of_unit] = classes.own
    safe = np.zeros(n_classes, np.uint8)
    safe[own_class[large]] = True
    all_blank_is_safe = bool(safe[classes.all_blank])
    safe[classes.all_blank] = True  # at first, so that rare units can start there and leave freely

    # Clipped, so that a far row does not outweigh a cell; scaled to a variance of about 1 a row.
    points = points.clip(-4, 4) / np.sqrt(points.shape[1])
    features = [np.ones(len(points)), (points**2).sum(axis=1), *points.T]

    def moments(labels: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
        sums = [np.bincount(labels[rows], each[rows], size) for each in features]
        return np.stack(sums, axis=1, dtype=np.float64)

    blanks = classes.masks.sum(axis=1, dtype=np.int64)
    by_blanks = np.argsort(blanks[classes.pair_classes], kind="stable")
    by_unit, option_starts = runs(classes.pair_units[by_blanks])
    by_class, eligible_starts = runs(classes.pair_classes, n_classes)
    chosen = np.where(rare, classes.all_blank, classes.own)
    search = Search(
        chosen,
        (option_starts, classes.pair_classes[by_blanks][by_unit]),
        (eligible_starts, classes.pair_units[by_class]),
        blanks,
        safe,
        moments(units, takes_part, len(sample_rows)),
        moments(own_class[combinations], ~takes_part, n_classes),
        # In d dimensions, the error of m groups falls as m ** (-2 / d).
        (np.arange(len(points) // k + 1).clip(1) ** (-2 / points.shape[1])).round(6),
        ranks([people[sample_rows]]),
        k,
        int(rng.integers(2**63)),
    )

    n_rare = int(np.count_nonzero(rare))
    work = np.clip(SMALL_TABLE_WORK / ROUNDS, MIN_WORK * n_rare, MAX_STEPS * k * n_rare)
    schedule = [(each, ERROR_WEIGHT) for each in np.geomspace(HOT, COLD, ROUNDS - 1).round(6)]
    for done, (temperature, weight) in enumerate([*schedule, (0, ERROR_WEIGHT / 1000)]):
        if done == ROUNDS // 6 and not all_blank_is_safe:
            search.require_people(classes.all_blank)
        starts = rng.integers(n_rare, size=int(work / k) + 1)
        for chunk in np.array_split(starts, int(work / CHUNK) + 1):
            search.anneal(chunk, temperature, weight)
    return classes.masks[np.where(takes_part, chosen[units], own_class[combinations])]


def _list_classes(codes: np.ndarray, rare: np.ndarray, k: int) -> _Classes:
    """`codes` has a row for each unit, the rare ones first."""
    n_units, width = codes.shape
    gaps, everyone = codes == 0, np.arange(n_units)
    # A class is known by the sum of a random 64-bit number for each of its values.
    rng, terms = np.random.default_rng(0), []
    for column in codes.T:
        numbers = rng.integers(2**64, size=int(column.max()) + 1, dtype=np.uint64)
        terms.append(np.where(column > 0, numbers[column], np.uint64(0)))
    whole = np.sum(terms, axis=0)
    gapped = np.flatnonzero(gaps.any(axis=0))

    masks = _masks(codes, rare, k)
    units, keys = [everyone, everyone], [whole, np.zeros(n_units, np.uint64)]
    mask_numbers = [everyone, np.full(n_units, n_units)]
    # A rare unit looks on for one more column after it has met k rare units in one class.
    last_size, n_options = np.where(rare, width, -1), np.zeros(n_units, np.int64)
    for number, mask in enumerate(masks, n_units + 1):
        looking = (last_size >= mask.sum()) & (n_options < MAX_OPTIONS)
        if not looking.any():
            break
        able = np.flatnonzero(~gaps[:, gapped[~mask[gapped]]].any(axis=1))
        key = (whole - np.sum([terms[j] for j in np.flatnonzero(mask)], axis=0))[able]
        _, labels, sizes = np.unique(key, return_inverse=True, return_counts=True)
        wanted = (sizes >= k) & (np.bincount(labels, looking[able]) > 0)
        able, key, labels = (each[wanted[labels]] for each in (able, key, labels))
        met = able[(np.bincount(labels, rare[able]) >= k)[labels]]
        last_size[met] = np.minimum(last_size[met], mask.sum() + 1)
        listed = looking[able] | (occurrences(labels) < 2 * HELPERS * k)
        n_options[able[listed]] += 1
        units.append(able[listed])
        keys.append(key[listed])
        mask_numbers.append(np.full(len(keys[-1]), number))

    _, first, classes = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    all_masks = np.concatenate([gaps, np.ones((1, width), bool), masks])
    pairs = np.sort(np.concatenate(units) * len(first) + classes)
    pair_units, pair_classes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(first))
    class_masks = all_masks[np.concatenate(mask_numbers)[first]]
    return _Classes(class_masks, pair_units, pair_classes, classes[:n_units], int(classes[n_units]))


def _masks(codes: np.ndarray, rare: np.ndarray, k: int) -> np.ndarray:
    """The masks to try, smallest first: all there are, or else those that suit the data."""
    n_units, width = codes.shape
    budget = int(np.clip(MASK_WORK / n_units, MIN_MASKS, MAX_MASKS))
    if 2**width <= budget:
        masks = np.array(list(itertools.product([False, True], repeat=width)))
    else:
        # Each column; the columns with the most values together; and a mask for some rare units.
        place = np.argsort(np.argsort(-codes.max(axis=0), kind="stable"))
        columns = np.ascontiguousarray(codes.T)
        fitted = [_fit_mask(columns, unit, k) for unit in np.flatnonzero(rare)[:budget]]
        nested = place <= np.arange(width)[:, None]
        masks = np.unique(np.concatenate([np.eye(width, dtype=bool), nested, fitted]), axis=0)
    masks = masks[masks.any(axis=1) & ~masks.all(axis=1)]
    return masks[np.argsort(masks.sum(axis=1), kind="stable")]


def _fit_mask(columns: np.ndarray, unit: int, k: int) -> np.ndarray:
    """A small mask under which a unit equals k - 1 others, grown by the nearest one at a time."""
    differs = columns != columns[:, unit, None]
    distances = differs.sum(axis=0, dtype=np.uint16)
    differs = differs[:, np.argsort(distances, kind="stable")[: NEIGHBOURS * k]]
    mask = columns[:, unit] == 0
    while np.count_nonzero((left := differs[~mask].sum(axis=0)) == 0) < k:
        mask = mask | differs[:, np.where(left > 0, left, len(mask) + 1).argmin()]
    return mask
