"""From a table to its release."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from softvq._utils import checks
from softvq._utils.progress import Reporter
from softvq._utils.threads import thread_pool
from softvq.privacy._assess import assess
from softvq.privacy._constraints import Constraints
from softvq.privacy._gaps import coordinates, divide_by_gaps, with_gaps
from softvq.privacy._grouping import METHODS, check_size
from softvq.privacy._order import ranks
from softvq.privacy._people import count_people
from softvq.privacy._pooling import Published, publish
from softvq.privacy._records import Records, sorted_records
from softvq.privacy._report import Report
from softvq.privacy._roles import DROP, Roles, assign_roles, refuse
from softvq.privacy._suppression import choose_blanks
from softvq.privacy._tables import BLANK, Input, as_input
from softvq.privacy._totals import gather_values

MIN_QUOTA = 4  # groups for an average stratum, under `n_clusters`, if gaps are to divide strata
SHUFFLE_SEED = 0x50F7  # public: what it shuffles is already in an order that tells nothing


@dataclass(frozen=True, eq=False)
class Release:
    """What `anonymize` returns. Only `table` is for publication.

    Attributes
    ----------
    table : ndarray or DataFrame
        The released rows, in an order that depends on their own content alone.
    groups : ndarray of int
        The group of each input row, in input order. It stays with the data's owner.
    report : Report
        What the release costs, and what risk is left.
    """

    table: Any = field(repr=False)
    groups: np.ndarray = field(repr=False)
    report: Report


def anonymize(
    table: Any,
    k: int = 5,
    method: str = "auto",
    n_clusters: int | None = None,
    keep: Any = (),
    drop: Any = (),
    random_state: Any = 0,
    n_threads: int | None = None,
    progress: Any = False,
    *,
    categories: Any = (),
    person: Any = None,
    use: Any = (),
    round: bool = False,
) -> Release:
    """Release a table in which each row equals at least `k` − 1 others, outside `keep`.

    Records are put into groups of similar ones with equal categories. Their numbers and dates are
    replaced by the group's means, which is microaggregation. No mean gives a single amount away:
    outliers are capped, a group that is mostly gaps gets a gap, and a mean that would rest on too
    few values is shared with other groups.

    Columns are given by name for a DataFrame and by position for an array, one or a list.

    Parameters
    ----------
    table : 2-D array or DataFrame
        One record a row. Numbers, booleans and dates are grouped on as z-scores. Any other
        column, and any that looks like an identifier, must be named in an argument below.
    k : int, default=5
        The least number of records in a group; 2 or more.
    method : {"auto", "mdav", "lbg", "mlbg"}, default="auto"
        "auto" takes time linear in the rows, and as a rule loses least; where many columns
        are mostly gaps, "mdav" may lose a little less. The others take time in proportion to
        rows × groups, and refuse tables that are too large for that.
    n_clusters : int, optional
        At most this many groups. By default, as many as `k` allows.
    keep : columns
        To release unchanged. They are **not protected**.
    drop : columns
        To leave out.
    random_state : int, None or NumPy generator, default=0
        One seed gives one release, for any order of the rows and any number of threads.
        It need not be secret.
    n_threads : int, optional
        By default, the CPUs this process may use.
    progress : bool or callable, default=False
        True shows a bar. A callable gets (done, total).
    categories : columns
        Text, codes or booleans that outsiders may know. They are released in their own values,
        with a few cells blanked where fewer than `k` records share a combination.
    person : column, optional
        Whose each row is. `k` then counts people, and the column is left out.
    use : columns
        To group on as numbers, though they look like identifiers.
    round : bool, default=False
        Round each mean to the decimals of its column's own values.

    Returns
    -------
    Release

    Raises
    ------
    ColumnError
        A ValueError that names columns which cannot be released as asked, and what would work.

    Examples
    --------
    >>> release = anonymize([[30, 1000], [61, 5200], [34, 1200], [65, 5000]], k=2)
    >>> sorted(release.table.tolist())
    [[32.0, 1100.0], [32.0, 1100.0], [63.0, 5100.0], [63.0, 5100.0]]
    """
    k = checks.integer("k", k, 2)
    group = METHODS[checks.choice("method", method, METHODS)]
    if n_clusters is not None:
        n_clusters = checks.integer("n_clusters", n_clusters, 1)
    round = checks.flag("round", round)
    rng, pool = checks.generator(random_state), thread_pool(n_threads)
    reporter = Reporter(progress)
    source = as_input(table)
    named = {"keep": keep, "drop": drop, "categories": categories, "person": person, "use": use}
    roles = assign_roles(source, named, k)
    records = sorted_records(source, roles, k)
    numbers, people = list(records.numbers.values()), records.people

    codes = _blank_rare_categories(source, records, k, rng)
    combinations = ranks([np.zeros(len(records), np.int64), *codes.values()])
    constraints = _constraints(records, combinations, k, n_clusters)
    groups = constraints.strata
    if numbers:
        check_size(method, len(numbers), constraints)
        gapped = with_gaps(numbers, constraints.strata)
        points = _points(records, gapped)
        with pool:
            groups = group(points, constraints, rng, pool, reporter)
        groups = gather_values(groups, [numbers[at] for at in gapped], points, constraints, rng)
        del points
        if gapped and (constraints.strata != combinations).any():
            # What is still short of its total may draw on rows with other gaps.
            wider, gapped = replace(constraints, strata=combinations), with_gaps(numbers)
            columns = [numbers[at] for at in gapped]
            groups = gather_values(groups, columns, _points(records, gapped), wider, rng)

    member = _one_member(groups)
    published = {}
    for at, column in records.numbers.items():
        published[at] = publish(column, groups, constraints.strata[member], people, k, rng)
        if round or roles.quantities[at].is_date:
            published[at].values = column.rounded(published[at].values)

    # Groups are counted on the values to be published; any that coincide become one.
    contents = [each[member] for each in codes.values()] + [p.values for p in published.values()]
    merged = ranks(contents)
    mixed = any((each != each[member][groups]).any() for each in codes.values())
    if mixed or count_people(merged[groups], people).min() < k:
        raise RuntimeError(f"method {method!r} left a group of fewer than {k} rows: this is a bug")
    groups, survivors = merged[groups], _one_member(merged)
    for each in published.values():
        each.values = each.values[survivors]

    released = _assemble(source, roles, records, groups, published, codes, round)
    groups_of_input = np.empty_like(groups)
    groups_of_input[records.input_rows] = groups
    report = assess(source.names, roles, records, groups, published, codes, k, pool.size)
    reporter.finish()
    return Release(released, groups_of_input, report)


def _assemble(
    source: Input,
    roles: Roles,
    records: Records,
    groups: np.ndarray,
    published: dict[int, Published],
    codes: dict[int, np.ndarray],
    rounded: bool,
) -> Any:
    """The table to publish, of the input's kind."""
    # Sorted by what is published, then shuffled so that rows do not line up with a sorted input.
    rows = np.argsort(ranks([groups, records.kept_rank]), kind="stable")
    rows = np.random.default_rng(SHUFFLE_SEED).permutation(rows)
    cells = {at: source.take(at, records.input_rows[rows]) for at in records.kept}
    for at, column in codes.items():
        # All cells of one value are copied from one row, so that they are equal bit for bit.
        examples = np.where(column > 0, records.input_rows[_one_member(column)[column]], BLANK)
        cells[at] = source.take(at, examples[rows])
    for at, quantity in roles.quantities.items():
        means = published[at].values[groups[rows]]
        cells[at] = quantity.restore(means) if rounded or quantity.is_date else means
    return source.assemble(cells)


def _one_member(labels: np.ndarray) -> np.ndarray:
    """The last row with each label."""
    rows = np.zeros(int(labels.max()) + 1, np.int64)
    np.maximum.at(rows, labels, np.arange(len(labels)))
    return rows


def _points(records: Records, gapped: list[int]) -> np.ndarray:
    numbers = list(records.numbers.values())
    return coordinates(numbers, [column.values for column in numbers], len(records), gapped)


def _blank_rare_categories(
    source: Input, records: Records, k: int, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """The codes of the categories as they will be published, with 0 for a blank."""
    if not records.categories:
        return {}

    def refuse_mostly(blanked: dict[int, np.ndarray]) -> None:
        faulty = (
            at
            for at, codes in records.categories.items()
            if 2 * np.count_nonzero(codes[blanked[at]]) > np.count_nonzero(codes)
        )
        problem = (
            f"categories that would be mostly blanked at k = {k:,}: {{}}. Their values are too "
            "rare, alone or with the other categories; merge them into broader ones"
        )
        refuse(source, faulty, problem, DROP)

    # A value that is rare by itself is always blanked, which settles names before any search.
    refuse_mostly(
        {at: (count_people(c, records.people) < k)[c] for at, c in records.categories.items()}
    )
    codes = np.stack(list(records.categories.values()), axis=1)
    points = _points(records, with_gaps(list(records.numbers.values())))
    blanks = choose_blanks(codes, points, records.people, k, rng)
    refuse_mostly(dict(zip(records.categories, blanks.T, strict=True)))
    return dict(zip(records.categories, np.where(blanks, 0, codes).T, strict=True))


def _constraints(
    records: Records, strata: np.ndarray, k: int, n_clusters: int | None
) -> Constraints:
    """The `strata` of equal categories, divided by their gaps as far as that is cheap."""
    most = most_strata = len(records) // k
    if n_clusters is not None and n_clusters < most:
        most, most_strata = n_clusters, n_clusters // MIN_QUOTA
    if strata.max() >= most:
        raise ValueError(
            f"n_clusters must be at least {strata.max() + 1:,}, a group for each combination of "
            f"the categories, not {most:,}"
        )
    numbers = list(records.numbers.values())
    strata = divide_by_gaps(strata, numbers, records.people, k, most_strata)
    return Constraints(strata, records.people, k, most)
