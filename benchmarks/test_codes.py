"""Product and residual codes against faiss's: error and recall on held-out rows, and speed."""

import faiss
import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.conftest import seconds
from softvq import ProductVQ, ResidualVQ
from softvq.interop import to_faiss

TRAINED, HELD_OUT, QUERIES, NEIGHBOURS = 48_000, 10_000, 2_000, 10
EFFORTS = (0.25, 0.5, 2, 4)
RECALL_NOISE = 0.005  # It is about the standard error of a recall over so many queries.
# The subspaces of a product code of 8 bits; one of 4 bits has twice as many.
SUBSPACES = {"minilm": 48, "sift": 16, "embeddings": 48}
# A kind's estimator and faiss's index, from that number. "np" spares faiss its polysemous training.
KINDS = {
    "8 bits": lambda m: (ProductVQ(m), f"PQ{m}np"),
    "4 bits": lambda m: (ProductVQ(2 * m, n_clusters=16), f"PQ{2 * m}x4np"),
    "rotated": lambda m: (ProductVQ(m, rotate=True), f"OPQ{m},PQ{m}np"),
    "residual": lambda m: (ResidualVQ(8), "RQ8x8"),
}
# The most error, and the least lead in training as a geometric mean of these two sets.
TARGETS = {
    "8 bits": ({"minilm": 0.2825, "sift": 11_470}, 4),
    "4 bits": ({"minilm": 0.310, "sift": 18_100}, 2),
    "rotated": ({"minilm": 0.154, "sift": 10_750}, 10),
    "residual": ({"minilm": 0.346, "sift": 20_900}, 4),
}


def split(name, folder):
    """The training rows, the held-out ones and the queries."""
    if name == "blocks":
        pictures = (datasets.picture(picture, folder) for picture in ("bridge", "camera"))
        windows = (np.lib.stride_tricks.sliding_window_view(p, (8, 8)) for p in pictures)
        rows = np.concatenate([w.reshape(-1, 64) for w in windows]).astype(np.float32)
    else:
        rows = datasets.reals(name, folder)[0][: 60_000 if name == "fashion" else None]
    order = np.random.default_rng(0).permutation(len(rows))[: TRAINED + HELD_OUT + QUERIES]
    return np.split(rows[order], [-HELD_OUT - QUERIES, -QUERIES])


def trained_by_faiss(rows, description, metric):
    index = faiss.index_factory(rows.shape[1], description, metric)
    if description.startswith("RQ"):
        index.rq.max_beam_size = 5
    index.train(rows)
    return index


def at_its_quickest(index):
    """Turn on the tables with which faiss encodes quickest."""
    inner = faiss.downcast_index(index.index) if hasattr(index, "chain") else index
    if hasattr(inner, "pq"):
        inner.pq.sync_transposed_centroids()
    else:
        inner.rq.use_beam_LUT = 1
        inner.rq.compute_codebook_tables()


def recall(index, rows, queries):
    index.add(rows)
    found = index.search(queries, NEIGHBOURS)[1]
    true = faiss.knn(queries, rows, NEIGHBOURS, index.metric_type)[1]
    return float((found[:, :, None] == true[:, None]).sum() / true.size)


def compare(race, name, folder, kind):
    """Notes the figures, and returns softvq's error and faiss's."""
    rows, held_out, queries = split(name, folder)
    vq, description = KINDS[kind](SUBSPACES.get(name))
    metric = faiss.METRIC_INNER_PRODUCT if name == "minilm" else faiss.METRIC_L2
    vq.set_params(metric="cosine" if name == "minilm" else "euclidean")

    def error(restored):
        return float(np.square(held_out - restored, dtype=float).sum(axis=1).mean())

    turns = 3 if "bits" in kind else 1
    book = race.ours(lambda: vq.fit(rows).codebook_, turns)
    index = race.against("faiss", lambda: trained_by_faiss(rows, description, metric), turns)
    ours = error(book.decode(book.encode(held_out)))
    theirs = error(index.sa_decode(index.sa_encode(held_out)))
    at_its_quickest(index)
    times = [
        [seconds(lambda f=encode: f(held_out))[0] for encode in (book.encode, index.sa_encode)]
        for _ in range(5)
    ]
    our_time, their_time = np.min(times, axis=0)
    race.note({"distortion": ours, "faiss's": theirs, "× faiss's encode": their_time / our_time})
    our_recall, their_recall = (recall(each, held_out, queries) for each in (to_faiss(book), index))
    race.note({"recall": our_recall, "faiss's recall": their_recall})
    assert our_recall > their_recall - RECALL_NOISE
    return ours, theirs


@pytest.mark.parametrize("name", ["minilm", "sift"])
@pytest.mark.parametrize(
    "kind", [k if "bits" in k else pytest.param(k, marks=pytest.mark.slow) for k in KINDS]
)
def test_codes(race, data_dir, kind, name):
    ours, theirs = compare(race, name, data_dir, kind)
    most, lead = TARGETS[kind]
    race.note({"target lead": lead})
    assert ours <= min(theirs, most[name])


def test_codes_of_generated_rows(race):
    ours, theirs = compare(race, "embeddings", None, "8 bits")
    assert ours < theirs


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fashion", "blocks"])
def test_residual_codes_of_pictures(race, data_dir, name):
    if name == "fashion" and not datasets.FASHION.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    ours, theirs = compare(race, name, data_dir, "residual")
    assert ours < 0.97 * theirs


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_codes_by_effort(race, data_dir, kind):
    """Error against training time, to set beside faiss's in `test_codes`."""
    rows, held_out, _ = split("sift", data_dir)
    vq = KINDS[kind](SUBSPACES["sift"])[0]
    for effort in EFFORTS:
        taken, _ = seconds(lambda effort=effort: vq.set_params(effort=effort).fit(rows))
        error = -vq.score(held_out) / len(held_out)
        race.note({f"effort={effort} ms": 1e3 * taken, f"effort={effort}'s": error})
