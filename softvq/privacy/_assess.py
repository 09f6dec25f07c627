"""Computing the report from the records and what is published for them."""

from typing import Any

import numpy as np

from softvq import FloatCodebook, FloatVQ
from softvq.privacy._columns import NumericColumn, Scale, as_points
from softvq.privacy._order import is_uniform, ranks, runs
from softvq.privacy._people import count_people
from softvq.privacy._records import Records
from softvq.privacy._report import ColumnReport, Report

MAX_ASSESSED_ROWS = 5000  # Accuracy and linkage risk come from a sample of this many.
N_CLASSES = 8  # The k-means behind accuracy has this many clusters.


def f_measure(classes: np.ndarray, clusters: np.ndarray) -> float:
    """Each class's F score with the cluster that suits it best, averaged over the records."""
    shared = np.zeros((classes.max() + 1, clusters.max() + 1))
    np.add.at(shared, (classes, clusters), 1)
    in_class, in_cluster = shared.sum(axis=1), shared.sum(axis=0)
    scores = 2 * shared / np.maximum(in_class[:, None] + in_cluster, 1)
    return float(np.average(scores.max(axis=1), weights=in_class))


def accuracy(original: np.ndarray, released: np.ndarray, n_classes: int, n_threads: int) -> float:
    """The F-measure between k-means on the original rows and on the released ones.

    The second run starts where the first ended. From a start of its own it would mostly measure
    how far two runs of k-means differ, even on the same table.
    """
    size = min(n_classes, int(ranks(original.T).max()) + 1)
    first = FloatVQ(size, n_threads=n_threads).fit(original)
    clusters = ranks(released.T)
    if clusters.max() >= size:
        second = FloatVQ(size, method="gla", init=first.cluster_centers_, n_threads=n_threads)
        clusters = second.fit(released).labels_
    return f_measure(first.labels_, clusters)


def linkage_risk(
    sample: np.ndarray,
    originals: np.ndarray,
    centers: np.ndarray,
    groups: np.ndarray,
    known: np.ndarray,
    n_threads: int,
) -> float:
    """The share of the rows `sample` that an outsider finds, who holds their `originals`.

    The outsider picks the nearest published row, by lot among equals, of those with the record's
    label in `known`. Row i is published as `centers[groups[i]]`.
    """
    equals = ranks([known, groups])
    sizes = np.bincount(equals)
    group_of, label_of = np.empty((2, len(sizes)), np.int64)
    group_of[equals], label_of[equals] = groups, known
    choices = runs(label_of)[1]  # `equals` is in order of the labels
    order, bounds = runs(known[sample], len(choices) - 1)
    picked = choices[known[sample]]
    for label in np.flatnonzero((np.diff(bounds) > 0) & (np.diff(choices) > 1)).tolist():
        asked = order[bounds[label] : bounds[label + 1]]
        codebook = FloatCodebook(centers[group_of[choices[label] : choices[label + 1]]])
        picked[asked] += codebook.encode(originals[asked], n_threads=n_threads)
    return float(np.mean((picked == equals[sample]) / sizes[picked]))


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def _numeric_report(column: NumericColumn, shown: np.ndarray) -> tuple[dict[str, Any], float]:
    """The figures of a column that is published as `shown`, and its mean squared error."""
    values, shown = column.values[column.known], shown[column.known]
    scale, blanked = Scale(values), np.isnan(shown)
    scores = scale.scores(shown)
    with np.errstate(over="ignore"):  # Errors past 1e154 have no finite square.
        error = np.mean((values - np.where(blanked, scale.mean, shown)) ** 2)
    return {
        "role": "date" if column.seconds else "number",
        "loss": 100 * float(np.mean((scale.scores(values) - scores) ** 2)),
        "gaps": _count(~column.known),
        "blanked": _count(blanked),
        "mean_change": None if blanked.all() else abs(float(scores[~blanked].mean())),
    }, float(error)


def _category_report(codes: np.ndarray, shown: np.ndarray, restore: Any) -> dict[str, Any]:
    holders, lost = np.bincount(codes), np.bincount(codes, codes != shown)
    shares = lost / holders.clip(1)
    worst = np.lexsort([lost, shares])[-1:]
    figures = {"worst_value": restore(worst).tolist()[0], "worst_loss": 100 * shares[worst].item()}
    return (figures if lost.any() else {}) | {
        "role": "category",
        "loss": 100 * float(lost.sum()) / max(_count(codes), 1),
        "gaps": int(holders[0]),
        "blanked": int(lost.sum()),
        "disclosed": _count(shown),
    }


def assess(
    names: list[Any],
    named: dict[str, set[int]],
    records: Records,
    groups: np.ndarray,
    published: dict[int, np.ndarray],
    k: int,
    n_threads: int,
) -> Report:
    """`published` has each group's means, and its codes of the categories."""
    columns = dict.fromkeys(range(len(names)), ColumnReport("dropped", None))
    columns |= dict.fromkeys(named["person"], ColumnReport("person", None))
    losses, errors, disclosed = [], [], np.zeros(len(records), bool)
    for at, column in records.numbers.items():
        figures, error = _numeric_report(column, published[at][groups])
        uniform = (is_uniform(column.values, groups) & ~np.isnan(published[at]))[groups]
        columns[at] = ColumnReport(**figures, disclosed=_count(uniform))
        errors.append(error)
        if np.nanmin(column.values) < np.nanmax(column.values):
            losses.append(figures["loss"])
            disclosed |= uniform
    for at, codes in records.categories.items():
        figures = _category_report(codes, published[at][groups], records.restore[at])
        columns[at] = ColumnReport(**figures)
    for at, codes in records.verbatim.items():
        role, uniform = "kept" if at in named["keep"] else "sensitive", is_uniform(codes, groups)
        columns[at] = ColumnReport(role, 0.0, _count(codes == 0), disclosed=_count(uniform[groups]))
        disclosed |= uniform[groups]

    sizes, numbers = np.bincount(groups), list(records.numbers.values())
    n_sampled = min(MAX_ASSESSED_ROWS, len(records))
    sample = np.random.default_rng(0).choice(len(records), n_sampled, replace=False)
    # The sample and the groups become points together, so that their gaps get the same axes.
    both = [np.append(each.values[sample], published[at]) for at, each in records.numbers.items()]
    originals, centers = np.split(as_points(numbers, both, n_sampled + len(sizes))[0], [n_sampled])
    strata = ranks([np.zeros_like(sizes), *(published[at] for at in records.categories)])[groups]
    known = ranks([strata, records.verbatim_rank])
    risk = risk_with_kept = linkage_risk(sample, originals, centers, groups, strata, n_threads)
    if records.verbatim:
        risk_with_kept = linkage_risk(sample, originals, centers, groups, known, n_threads)
    equal_rows, axes = np.bincount(ranks([groups, known])), slice(max(1, len(numbers)))
    n_classes = min(N_CLASSES, len(records) // k)
    with np.errstate(over="ignore"):
        distortion = float(np.mean(errors or 0))
    return Report(
        information_loss=float(np.mean(losses or 0)),
        distortion=distortion,
        accuracy=accuracy(originals[:, axes], centers[groups[sample], axes], n_classes, n_threads),
        linkage_risk=risk,
        linkage_risk_with_kept=risk_with_kept,
        unique_rows=_count(equal_rows == 1),
        rows_below_k=int(equal_rows[equal_rows < k].sum()),
        disclosed_rows=_count(disclosed),
        suppressed=sum(columns[at].blanked for at in records.categories),
        n_groups=len(sizes),
        smallest_group=int(sizes.min()),
        largest_group=int(sizes.max()),
        fewest_people=int(count_people(groups, records.people).min()),
        group_sizes=sizes,
        columns={names[at]: column for at, column in columns.items()},
    )
