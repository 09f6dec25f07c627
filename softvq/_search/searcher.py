"""Searching among centers, by the routes that `routes` chooses."""

import sys
from typing import Any

import numpy as np

from softvq._core.design import sa_short
from softvq._core.rows import sums
from softvq._core.rows.base import Rows
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search import farthest, radius_scan, runs, scan
from softvq._core.search.bit_scorers import HammingScorer, SoftScorer
from softvq._core.search.byte_filter import ByteBounds, ByteFilter
from softvq._core.search.byte_scorer import ByteScorer
from softvq._core.search.few_codevectors import FewCodevectors
from softvq._core.search.lookup_scorer import LookupScorer
from softvq._core.search.matches import MatchList, Sink
from softvq._core.search.nearest import all_distances, nearest, nearest_listed
from softvq._core.search.pairwise import PairwiseDistances
from softvq._core.search.real_scorer import EuclideanScorer
from softvq._core.search.scorer import OutOfRangeError
from softvq._core.search.shortlists import Shortlists
from softvq._core.search.sliced_scorer import SlicedScorer
from softvq._core.search.sparse_scorer import SparseScorer, squared_lengths
from softvq._encodings.centers import Centers, Centroids, Codevectors, Shares
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals
from softvq._metrics.base import Metric
from softvq._search import blocks, guessing
from softvq._search.routes import Answer, Form, Loop, Query, Route, choose_route, is_by_overlap
from softvq._utils.progress import Share

__all__ = ["OutOfRangeError", "Searcher", "squared_lengths"]

MAX_TABLE_ERROR = 4e-5  # A table of all scores is within this share of the exact ones.


class Searcher:
    """Centers to search among, with each form of them that a search has needed so far.

    Results are scores, which `Metric.distances` turns into distances. The lowest index wins a tie.
    `is_kept` says that many searches will follow, as they do in a codebook.
    """

    def __init__(self, metric: Metric, centers: Centers, is_kept: bool = False) -> None:
        self.metric, self.centers, self.is_kept = metric, centers, is_kept
        self._forms: dict[Form, Any] = {}
        self._sample: Searcher | None = None

    def route(
        self,
        rows: Rows,
        pool: ThreadPool,
        answer: Answer,
        k: int = 1,
        listed: int = 0,
        radius: float = 0,
    ) -> Route:
        metric, centers = self.metric, self.centers
        return choose_route(
            Query(metric, centers, rows, answer, k, listed, pool.size, self.is_kept, radius)
        )

    def nearest(
        self,
        rows: Rows,
        pool: ThreadPool,
        k: int = 1,
        measure: bool = False,
        largest: float = sys.float_info.max,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k nearest centers, nearest first, and with `measure` their scores.

        Without `measure`, it raises `OutOfRangeError` if a real row has NaN, or a value farther
        than `largest` from zero.
        """
        form, loop, _ = self.route(rows, pool, Answer.NEAREST if measure else Answer.LABELS, k)
        if loop is Loop.RANK:
            return self._ranked(form, rows, pool, k, measure, largest)
        indices, scores = np.empty((rows.size, k), np.int64), np.empty((rows.size, k))
        if loop is Loop.GUESS:
            self._guess(rows, indices, scores, pool)
        else:
            scan.k_nearest(self.form(form, pool), rows, indices, scores, pool, loop is Loop.DIRECT)
        return indices, scores

    def one_by_one(self, rows: np.ndarray, pool: ThreadPool, largest: float) -> np.ndarray:
        """The nearest center of each of so few rows that `is_one_by_one` holds; see `nearest`."""
        encoding = self.metric.encoding
        if isinstance(encoding, Reals):
            return self.form(Form.FLOATS, pool).encode(encoding.view(rows, pool=pool), largest)
        return self.form(Form.SLICED, pool).encode(rows)

    def nearest_listed(
        self,
        rows: Rows,
        pool: ThreadPool,
        cells: Cells,
        lists: np.ndarray,
        k: int = 1,
        measure: bool = False,
        handicaps: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`nearest`, among the centers listed for each row's cell, in the order of `cells.order`.

        The first center of a cell's list counts as `handicaps[cell]` farther than it is.
        """
        scorer = self.form(self.route(rows, pool, Answer.LABELS, k, lists.shape[1]).form, pool)
        return nearest_listed(scorer, rows, cells, lists, pool, k, handicaps, measure)

    def cell_sums(self, rows: Rows, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
        """The weight and the sums of the rows that are nearest to each center."""
        (form, loop, _), centers = self.route(rows, pool, Answer.SUMS), self.centers
        if loop is Loop.SHORT:
            assert isinstance(centers, Centroids)
            return sa_short.step(rows, centers.values, centers.rounded, pool)
        labels = self._ranked(form, rows, pool)[0].ravel()
        return sums.totals(rows, Cells(labels, len(centers.values), pool), pool)

    def match(
        self, rows: Rows | None, pool: ThreadPool, radius: float, sink: Sink, progress: Share
    ) -> None:
        """Hand the sink each pair of a row and a center within `radius`, with its score.

        The radius is a distance. Without rows, each pair of two centers comes once.
        """
        is_triangle, radius = rows is None, self.metric.score_of(radius)
        rows = self.metric.encoding.view(self.centers.values) if rows is None else rows
        answer = Answer.PAIRS if is_triangle else Answer.WITHIN
        form, loop, masks = self.route(rows, pool, answer, radius=radius)
        made = self.form(form, pool)
        if loop is Loop.BLOCKS:
            assert masks is not None
            words = made if is_triangle else blocks.wide_words(rows.array)
            runs.match(words, made, is_triangle, masks, int(radius), sink, pool, progress)
            return
        floats = self.form(Form.FLOATS, pool) if form is Form.FILTERED else None
        scorer = made if floats is None else ByteBounds(made, floats)
        radius_scan.match(scorer, rows, is_triangle, radius, sink, pool, progress, floats)

    def within(
        self, rows: Rows, pool: ThreadPool, radius: float, max_matches: int, progress: Share
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Each row's count of centers within the radius, and their scores and indices, by row; or
        None if there are more than `max_matches`."""
        matches = MatchList(rows.size, len(self.centers.values), max_matches)
        self.match(rows, pool, radius, matches, progress)
        return matches.by_row(pool) if matches.is_complete() else None

    def count_within(self, rows: Rows, pool: ThreadPool, radius: float) -> int:
        """How many pairs `within` would give, without the memory for them."""
        counter = Sink(rows.size, len(self.centers.values))
        self.match(rows, pool, radius, counter, Share())
        return counter.count

    def farthest_first(
        self, gaps: np.ndarray, floors: np.ndarray, n: int, pool: ThreadPool
    ) -> np.ndarray:
        """Up to n of the centers by MaxMin, from their gaps to earlier picks, which it lowers.

        A center is picked only while its gap is at least its floor.
        """
        rows = self.metric.encoding.view(self.centers.values)
        scorer = self.form(self.route(rows, pool, Answer.FARTHEST).form, pool)
        return farthest.farthest_first(scorer, rows, gaps, floors, n, pool)

    def transform(self, rows: Rows, pool: ThreadPool, out: np.ndarray) -> None:
        """Write each row's distance to each center, or its root if the metric says so."""
        self._fill(rows, pool, out, self.metric.transforms_to_roots)
        out[:] = self.metric.distances(out)

    def _fill(self, rows: Rows, pool: ThreadPool, out: np.ndarray, roots: bool) -> None:
        form = self.route(rows, pool, Answer.DISTANCES).form
        scorer = self.form(form, pool)
        if form is Form.PAIRWISE:
            scorer.fill(rows, out, pool, squared=not roots)
        elif form is Form.SLICED:
            scorer.fill(rows, out, pool)
        else:
            out[:] = all_distances(scorer, rows, pool)

    def renew_lists(
        self,
        lists: Shortlists,
        ids: np.ndarray,
        rows: Rows,
        prices: np.ndarray,
        noise: np.ndarray,
        pool: ThreadPool,
    ) -> None:
        """See `Shortlists.renew`."""
        table = np.empty((rows.size, lists.size), self.metric.transform_dtype)
        self._fill(rows, pool, table, roots=False)
        roughness = 0 if table.dtype == np.int32 else MAX_TABLE_ERROR
        lists.renew(ids, self._exact(rows, pool), rows, table, roughness, prices, noise, pool)

    def measure_lists(
        self, lists: Shortlists, rows: Rows, labels: np.ndarray, costs: np.ndarray, pool: ThreadPool
    ) -> None:
        """See `Shortlists.measure`."""
        lists.measure(self._exact(rows, pool), rows, labels, costs, pool)

    def _exact(self, rows: Rows, pool: ThreadPool) -> Any:
        """The form that measures one pair at a time."""
        form = self.route(rows, pool, Answer.DISTANCES).form
        return self.form(Form.FLOATS if form is Form.PAIRWISE else form, pool)

    def form(self, form: Form, pool: ThreadPool) -> Any:
        """The centers made ready for one kernel. Each form is made once."""
        if form not in self._forms:
            self._forms[form] = self._made(form, pool)
        return self._forms[form]

    def _made(self, form: Form, pool: ThreadPool) -> Any:
        centers, encoding = self.centers, self.metric.encoding
        values, soft = centers.values, centers if isinstance(centers, Centroids) else None
        if soft and soft.rounded:
            values, soft = encoding.codevectors(values, pool), None
        match form:
            case Form.POPCOUNT:
                return HammingScorer(values)
            case Form.SLICED:
                return SlicedScorer(values, pool, jaccard=is_by_overlap(self.metric, centers))
            case Form.SORTED:
                jaccard = is_by_overlap(self.metric, centers)
                return radius_scan.SortedSlices(values, pool, jaccard=jaccard)
            case Form.WIDE_WORDS:
                return blocks.wide_words(values)
            case Form.UNPACKED | Form.COLUMNS:
                gapped, by_columns = encoding.has_gaps, form is Form.COLUMNS
                # Rounded centers lose nothing as bytes, but `all_distances` needs the exact table.
                exact = soft.exact if soft else gapped and not isinstance(centers, Shares)
                return SoftScorer(
                    values, pool, encoding.dim, gapped=gapped, exact=exact, sparse=by_columns
                )
            case Form.LOOKUP:
                return LookupScorer(values, pool)
            case Form.FLOATS:
                return EuclideanScorer(values, pool)
            case Form.FILTERED:
                return ByteFilter(self.form(Form.FLOATS, pool), pool)
            case Form.FEW:
                return FewCodevectors(values)
            case Form.PAIRWISE:
                return PairwiseDistances(values, self.metric.transform_dtype, pool)
            case Form.BYTES:
                return ByteScorer(values, pool, encoding.dim)
            case Form.ENTRIES:
                assert isinstance(encoding, SparseReals)
                any_row = encoding.view(np.zeros((1, 1), np.int32))
                known = centers.lengths if isinstance(centers, Codevectors) else None
                lengths = squared_lengths(values) if known is None else known
                return SparseScorer(values, lengths, any_row, encoding.max_squared_length)

    def _ranked(
        self,
        form: Form,
        rows: Rows,
        pool: ThreadPool,
        k: int = 1,
        measure: bool = False,
        largest: float = sys.float_info.max,
    ) -> tuple[np.ndarray, np.ndarray]:
        if form not in (Form.FILTERED, Form.FEW):
            return nearest(self.form(form, pool), rows, pool, k, measure, largest)
        scorer, shortcut = self.form(Form.FLOATS, pool), self.form(form, pool)
        return nearest(scorer, rows, pool, k, measure, largest, shortcut)

    def _guess(self, rows: Rows, indices: np.ndarray, scores: np.ndarray, pool: ThreadPool) -> None:
        if self._sample is None:
            sample = self.centers.values[:: guessing.SAMPLE_STRIDE].copy()
            self._sample = Searcher(self.metric, Codevectors(sample))
        floats, sampled = self.form(Form.FLOATS, pool), self._sample.form(Form.FLOATS, pool)
        bounds = ByteBounds(self.form(Form.FILTERED, pool), floats)
        left = guessing.k_nearest(bounds, sampled, rows, indices, scores, pool)
        if len(left):
            rest = indices[left], scores[left]
            scan.k_nearest(floats, self.metric.encoding.view(rows.array[left]), *rest, pool)
            indices[left], scores[left] = rest
