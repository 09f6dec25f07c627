"""The commands take a vocabulary tree as they take a codebook."""

import numpy as np
import pandas as pd
import pytest

from softvq import BinaryCodebook, VocabularyTree


@pytest.fixture
def rows(rng):
    return rng.integers(256, size=(300, 4), dtype=np.uint8)


@pytest.fixture
def tree(sh, rows):
    tree = VocabularyTree(3, 3, packed=True).fit(rows)
    tree.save("tree.npz")
    return tree


@pytest.mark.parametrize("packed", [True, False])
def test_rows_get_the_word_that_they_descend_to(sh, rows, tree, packed):
    np.save("x.npy", rows if packed else np.unpackbits(rows, axis=1))
    figures = sh("encode tree.npz x.npy -o labels.csv")
    assert pd.read_csv("labels.csv")["label"].tolist() == tree.labels_.tolist()
    assert figures["distortion"] == pytest.approx(tree.distortion_)
    assert BinaryCodebook(tree.cluster_centers_, packed=True).distortion(rows) < tree.distortion_
    sh("decode tree.npz labels.csv -o words.npy")
    np.testing.assert_array_equal(np.load("words.npy"), tree.decode(tree.labels_))


def test_info_gives_the_shape(sh, tree):
    figures = sh("info tree.npz")
    assert [figures[key] for key in ("branching", "depth", "n_clusters", "dim")] == [3, 3, 27, 32]


def test_a_gap_stops_the_descent(sh, rows, tree):
    bits = np.unpackbits(rows, axis=1).astype(float)
    bits[7, 3] = np.nan
    np.save("x.npy", bits)
    assert "without gaps" in sh.fails("encode tree.npz x.npy -o labels.csv --missing ignore")
