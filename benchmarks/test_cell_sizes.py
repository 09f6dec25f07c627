"""What a cap on the size of cells costs, in error and in time; and what unique codes cost."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks import datasets
from benchmarks.test_scale import memory_noted
from softvq import BinaryVQ, FloatVQ, ResidualVQ

N_ROWS, SIZE = 48_000, 256


def shuffled(rows, count=N_ROWS):
    return np.random.default_rng(0).permutation(rows)[:count]


def rows_of(name, folder):
    if name == "blocks":  # They are all the 4 × 4 windows of two pictures.
        pictures = (datasets.picture(picture, folder) for picture in ("bridge", "camera"))
        windows = [sliding_window_view(picture, (4, 4)).reshape(-1, 16) for picture in pictures]
        return shuffled(np.vstack(windows)).astype(np.float32)
    kind, _, set_name = name.partition(" ")
    return shuffled((datasets.bits if kind == "bits" else datasets.reals)(set_name, folder)[0])


def uneven_clusters(rng):
    """They lie apart, and the sizes of the hundred follow Zipf's law."""
    shares = 1 / np.arange(1, 101)
    centres = 3 * rng.normal(size=(100, 32))[rng.choice(100, N_ROWS, p=shares / shares.sum())]
    return centres + rng.normal(size=centres.shape)


def heavy_tails(rng):
    return rng.standard_t(3, (N_ROWS, 8))


def heavy_tails_in_a_plane(rng):
    return rng.lognormal(size=(N_ROWS, 2))


def fit(rows, size=SIZE, cap=None):
    """`cap` is in mean sizes of a cell."""
    rows_each = cap and math.ceil(cap * len(rows) / size)
    if rows.dtype == np.uint8:
        return BinaryVQ(size, packed=True, max_cell_size=rows_each).fit(rows)
    return FloatVQ(size, max_cell_size=rows_each).fit(rows)


@pytest.mark.parametrize("cap", [1, 1.25])
@pytest.mark.parametrize(
    "name", ["reals minilm", "reals sift", "bits minilm", "bits orb", "bits morgan", "blocks"]
)
def test_cost_of_a_cap(race, data_dir, name, cap):
    compare_with_free_fit(race, rows_of(name, data_dir), cap)


@pytest.mark.parametrize("cap", [1, 1.25])
@pytest.mark.parametrize("kind", [uneven_clusters, heavy_tails, heavy_tails_in_a_plane])
def test_cost_of_a_cap_on_hard_rows(race, kind, cap):
    compare_with_free_fit(race, kind(np.random.default_rng(0)), cap)


def compare_with_free_fit(race, rows, cap):
    capped = race.ours(lambda: fit(rows, cap=cap), 2)
    free = race.against("no cap", lambda: fit(rows), 2)
    race.note({"% more error": 100 * (capped.inertia_ / free.inertia_ - 1)})
    assert capped.cell_sizes_.max() <= capped.max_cell_size


@pytest.mark.slow
def test_against_k_means_constrained(race, data_dir):
    """It gets one start, as softvq does, and not its default of ten."""
    peer = pytest.importorskip("k_means_constrained").KMeansConstrained
    rows, size = shuffled(datasets.reals("sift", data_dir)[0], 20_000), 100
    ours = race.ours(lambda: fit(rows, size, 1), 3)
    constrained = peer(size, size_max=ours.max_cell_size, n_init=1, random_state=0)
    theirs = race.against("k-means-constrained", lambda: constrained.fit(rows), 1)
    race.note({"error over its": ours.inertia_ / theirs.inertia_})
    assert ours.inertia_ < theirs.inertia_


@pytest.mark.slow
def test_ten_million_capped_rows(race, tmp_path):
    rows = np.array(datasets.write_clustered(tmp_path / "rows.npy", 10_000_000, 4096))
    with memory_noted(race):
        capped = race.ours(lambda: fit(rows, cap=1), 1)
    race.against("a tenth", lambda: fit(rows[:1_000_000], cap=1), 1)
    race.against("no cap", lambda: fit(rows), 1)
    assert capped.cell_sizes_.max() <= capped.max_cell_size


def test_cost_of_unique_codes(race, data_dir):
    rows = rows_of("reals minilm", data_dir)
    book = ResidualVQ(3).fit(rows).codebook_
    own = race.ours(lambda: book.encode(rows, unique=True), 2)
    shared = race.against("shared codes", lambda: book.encode(rows), 2)
    errors = [np.square(rows - book.decode(codes)).sum(dtype=float) for codes in (own, shared)]
    race.note(
        {
            "% of rows changed": 100 * (own != shared).any(axis=1).mean(),
            "% more error": 100 * (errors[0] / errors[1] - 1),
        }
    )
    assert len(np.unique(own, axis=0)) == len(rows)
