"""The table of routes: which one a search takes, and that the choice cannot change its answer."""

import numpy as np
import pytest

from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.centers import Centroids, Codevectors
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._search.routes import Answer, Form, Loop, Route
from softvq._search.searcher import Searcher

ONE = ThreadPool(1)


def vectors(rng, metric, count, density=0.5):
    return metric.encoding.codevectors(1.0 * (rng.random((count, metric.dim)) < density), ONE)


@pytest.mark.parametrize(
    ("name", "n_rows", "size", "dim", "answer", "k", "expected"),
    [
        ("hamming", 1000, 256, 64, Answer.LABELS, 1, Route(Form.POPCOUNT)),
        ("hamming", 3, 256, 64, Answer.NEAREST, 5, Route(Form.SLICED)),
        ("hamming", 1000, 256, 64, Answer.NEAREST, 25, Route(Form.SLICED, Loop.SCAN)),
        ("hamming", 20, 9000, 64, Answer.NEAREST, 1, Route(Form.SLICED, Loop.SCAN)),
        ("hamming", 1000, 256, 64, Answer.WITHIN, 1, Route(Form.SORTED, Loop.RADIUS)),
        ("jaccard", 256, 256, 64, Answer.FARTHEST, 1, Route(Form.SLICED, Loop.MAXMIN)),
        ("euclidean", 100, 256, 8, Answer.WITHIN, 1, Route(Form.FLOATS, Loop.RADIUS)),
        ("cosine", 256, 256, 128, Answer.PAIRS, 1, Route(Form.FILTERED, Loop.RADIUS)),
        ("jaccard", 1000, 256, 64, Answer.LABELS, 1, Route(Form.SLICED)),
        ("jaccard", 1000, 256, 64, Answer.DISTANCES, 1, Route(Form.SLICED, Loop.FILL)),
        ("euclidean", 1000, 256, 8, Answer.LABELS, 1, Route(Form.FLOATS)),
        ("euclidean", 1000, 5, 3, Answer.NEAREST, 1, Route(Form.FEW)),
        ("euclidean", 1000, 256, 128, Answer.LABELS, 1, Route(Form.FILTERED)),
        ("euclidean", 100, 256, 128, Answer.LABELS, 1, Route(Form.FLOATS)),
        ("euclidean", 100, 256, 128, Answer.NEAREST, 25, Route(Form.FLOATS, Loop.SCAN)),
        ("euclidean", 1, 256, 512, Answer.NEAREST, 25, Route(Form.FLOATS, Loop.DIRECT)),
        ("cosine", 100, 9000, 32, Answer.NEAREST, 10, Route(Form.FILTERED, Loop.GUESS)),
        ("cosine", 100, 256, 32, Answer.DISTANCES, 1, Route(Form.PAIRWISE, Loop.FILL)),
    ],
)
def test_a_codebooks_route_follows_from_the_shape(
    rng, name, n_rows, size, dim, answer, k, expected
):
    is_bits = name in BIT_METRICS
    metric = BIT_METRICS[name](dim) if is_bits else REAL_METRICS[name](dim, np.dtype("f4"))
    searcher = Searcher(metric, Codevectors(vectors(rng, metric, size)), is_kept=True)
    rows = metric.encoding.view(vectors(rng, metric, n_rows))
    for _ in range(10):  # Earlier searches make no difference.
        assert searcher.route(rows, ONE, answer, k) == expected
        searcher.nearest(rows, ONE, k, measure=True)


class OnOneRoute(Searcher):
    def __init__(self, metric, centers, form):
        super().__init__(metric, centers)
        self.route = lambda *args: Route(form)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("rounded", [False, True])
def test_all_forms_of_centroids_of_bits_give_one_answer(isa, rng, rounded, exact):
    """Which is cheapest depends on the processor, and a fit's result must not."""
    metric, size = BIT_METRICS["hamming"](200), 60
    rows = metric.encoding.view(vectors(rng, metric, 1000, np.linspace(0, 0.4, 200)))
    centers = Centroids(rng.integers(5, size=(size, 200)) / 7, rounded, exact)
    cells = Cells(rng.integers(size, size=1000, dtype=np.int32), size, ONE)
    lists = np.argsort(rng.random((size, size)))[:, :9].astype(np.int32)
    forms = [Form.UNPACKED, Form.POPCOUNT if rounded else Form.COLUMNS]
    one, other = (OnOneRoute(metric, centers, form) for form in forms)
    np.testing.assert_array_equal(
        one.nearest(rows, ONE, 3, True), other.nearest(rows, ONE, 3, True)
    )
    np.testing.assert_array_equal(
        one.nearest_listed(rows, ONE, cells, lists)[0],
        other.nearest_listed(rows, ONE, cells, lists)[0],
    )


def test_under_jaccard_only_true_codevectors_are_scored_by_overlap():
    metric = BIT_METRICS["jaccard"](8)
    row, words = np.uint32([[0b11]]), np.uint32([[0], [0b11111]])
    for centers, nearest in [(Codevectors(words), 1), (Codevectors(words, True), 0)]:
        assert Searcher(metric, centers).nearest(metric.encoding.view(row), ONE)[0] == nearest
