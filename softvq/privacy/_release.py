"""From a table to its release."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softvq._utils import checks
from softvq._utils.progress import Reporter
from softvq._utils.threads import thread_pool
from softvq.privacy._assess import assess
from softvq.privacy._columns import as_points
from softvq.privacy._grouping import METHODS, check_size
from softvq.privacy._mending import mend
from softvq.privacy._order import is_uniform, one_row_each, ranks
from softvq.privacy._people import People, count_people
from softvq.privacy._problem import Problem
from softvq.privacy._records import Records, read_records
from softvq.privacy._report import Report
from softvq.privacy._roles import DROP, named_roles, refuse
from softvq.privacy._rounding import round_means
from softvq.privacy._safety import amounts_of, sensitive_codes
from softvq.privacy._suppression import choose_blanks
from softvq.privacy._tables import Input, as_input

SHUFFLE_SEED = 0x50F7  # It can be public, as it shuffles rows whose order tells nothing already.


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
    sensitive: Any = (),
    dominance: float = 0.85,
) -> Release:
    """Release a table in which each row equals at least `k` − 1 others, in the protected columns.

    Records are put into groups of similar ones with equal categories. Their numbers and dates are
    replaced by the group's means, which is microaggregation. Where a record has a gap, so has its
    group. A group that would give one person's amount away is regrouped, or else gets gaps in all
    its numbers.

    Columns are given by name for a DataFrame and by position for an array, one or a list.

    Parameters
    ----------
    table : 2-D array or DataFrame
        One record a row. Numbers, booleans and dates are grouped on as z-scores. Any other
        column must be named in an argument below. So must one that has just two values, looks like
        an identifier, or seems to hold a code for "missing".
    k : int, default=5
        The least number of records in a group; 2 or more.
    method : {"auto", "mdav", "lbg", "mlbg"}, default="auto"
        "auto" takes time linear in the rows, and as a rule loses least. The others take time in
        proportion to rows × groups, and refuse tables that are too large for that.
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
        To group on and average, though they would stop the call if they were not named.
    round : bool, default=False
        Round the means to the decimals of their column's own values, keeping its total.
    sensitive : columns
        What outsiders must not learn, such as a diagnosis. They are released unchanged and are not
        grouped on. No group has one value alone, unless most of the table has that value.
    dominance : float, default=0.85
        The largest share of a published mean that one person may make up. 1 turns the rule off.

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
    dominance = checks.positive("dominance", dominance, 1)
    rng, pool, reporter = checks.generator(random_state), thread_pool(n_threads), Reporter(progress)
    source = as_input(table)
    roles = {"keep": keep, "drop": drop, "categories": categories, "person": person, "use": use}
    named = named_roles(source, roles | {"sensitive": sensitive})
    records = read_records(source, named, k)
    numbers, people, n_rows = records.numbers, records.people, len(records)

    secrets = [sensitive_codes(records.verbatim[at]) for at in sorted(named["sensitive"])]
    amounts, withheld = amounts_of(list(numbers.values()), n_rows, people, k, dominance)
    # A record that no group could hide is grouped as a row of gaps, which is how it is published.
    shown = [np.where(withheld, np.nan, column.values) for column in numbers.values()]
    points, gap_axes = as_points(list(numbers.values()), shown, n_rows)
    codes = _blank_rare_categories(source, records, points, k, rng)
    strata = ranks([np.zeros(n_rows, np.int64), *codes.T])
    if n_clusters is not None and n_clusters <= strata.max():
        raise ValueError(
            f"n_clusters must be at least {strata.max() + 1:,}, a group for each combination of "
            f"the categories, not {n_clusters:,}"
        )
    max_groups = min(n_clusters or n_rows, n_rows // k)
    rules = amounts, _side_by_side(secrets, n_rows), dominance
    problem = Problem(points, gap_axes, codes, strata, people, *rules, k, max_groups)
    check_size(method, problem)
    with pool:
        groups = group(problem, rng, pool, reporter) if numbers else strata
        _check_floor(groups, people, k)  # The compiled loop that mends relies on it.
        groups, dominated = mend(problem, groups, rng, pool)
    del shown, points, problem, amounts, rules  # The report needs their memory.

    # Each group publishes, by column, a mean or a gap, and a category that all share or 0.
    hidden, member = dominated | (np.bincount(groups, withheld) > 0), one_row_each(groups)
    published = {at: np.where(hidden, np.nan, each.means(groups)) for at, each in numbers.items()}
    pairs, sizes = [(each, published[at]) for at, each in numbers.items()], np.bincount(groups)
    round_means([pair for pair in pairs if pair[0].seconds], sizes, rng)  # Dates have no fractions.
    if round:
        round_means([pair for pair in pairs if not pair[0].seconds], sizes, rng)
    for at, column in zip(records.categories, codes.T, strict=True):
        published[at] = column[member] * is_uniform(column, groups)

    # Groups are counted on the values to be published; any that coincide become one.
    merged = ranks(published.values())
    groups, survivors = merged[groups], one_row_each(merged)
    published = {at: cells[survivors] for at, cells in published.items()}
    _check_floor(groups, people, k)

    released = _assemble(source, records, groups, published, round)
    report = assess(source.names, named, records, groups, published, k, pool.size)
    reporter.finish()
    return Release(released, groups[np.argsort(records.input_rows)], report)


def _check_floor(groups: np.ndarray, people: People, k: int) -> None:
    if count_people(groups, people).min() < k:
        raise RuntimeError(f"a group has fewer than {k} people: this is a bug")


def _side_by_side(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    """Columns of codes as a matrix, even if there are none."""
    return np.array(columns, np.int64).reshape(len(columns), n_rows).T.copy()


def _assemble(
    source: Input, records: Records, groups: np.ndarray, published: dict[int, Any], rounded: bool
) -> Any:
    """The table to publish, of the input's kind."""
    # Sorted by what is published, then shuffled so that rows do not line up with a sorted input.
    rows = np.argsort(ranks([groups, records.verbatim_rank]), kind="stable")
    rows = np.random.default_rng(SHUFFLE_SEED).permutation(rows)
    columns = {at: source.take(at, records.input_rows[rows]) for at in records.verbatim}
    for at, cells in published.items():
        is_typed = rounded or at in records.categories or records.numbers[at].seconds
        columns[at] = records.restore[at](cells[groups[rows]]) if is_typed else cells[groups[rows]]
    return source.assemble(columns)


def _blank_rare_categories(
    source: Input, records: Records, points: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """The codes of the categories, with 0 for a blank, so that k people share each combination."""
    codes = _side_by_side(list(records.categories.values()), len(records))

    def refuse_mostly(blanks: np.ndarray) -> None:
        mostly = 2 * np.count_nonzero(codes * blanks, axis=0) > np.count_nonzero(codes, axis=0)
        problem = (
            f"categories that would be mostly blanked at k = {k:,}: {{}}. Their values are too "
            "rare, alone or with the other categories; merge them into broader ones"
        )
        refuse(source, np.compress(mostly, list(records.categories)), problem, DROP)

    if not records.categories:
        return codes
    # A value that is rare by itself is always blanked, which settles names before any search.
    refuse_mostly(np.transpose([(count_people(c, records.people) < k)[c] for c in codes.T]))
    blanks = choose_blanks(codes, points, records.people, k, rng)
    refuse_mostly(blanks)
    return codes * ~blanks
