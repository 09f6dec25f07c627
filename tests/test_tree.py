"""Vocabulary trees, read back as ORB-SLAM reads them."""

import numpy as np
import pytest

import softvq
from benchmarks import datasets
from softvq import VocabularyTree
from softvq.cli import main


class Reader:
    """A loader that knows only the text format, and descends one row at a time."""

    def __init__(self, path):
        header, *lines = path.read_text().split("\n")  # a final newline would add a node
        self.header = [int(word) for word in header.split()]
        self.nodes, self.words = [{"children": [], "level": 0}], []
        for line in lines:
            parent, is_leaf, *descriptor, weight = line.split()
            assert len(descriptor) == 32
            parent = self.nodes[int(parent)]
            node = {"children": [], "bytes": np.uint8([int(byte) for byte in descriptor])}
            node |= {"level": parent["level"] + 1, "weight": float(weight), "used": False}
            if int(is_leaf):
                node["word"] = len(self.words)
                self.words.append(node)
            parent["children"].append(node)
            self.nodes.append(node)

    def word(self, row):
        node = self.nodes[0]
        while node["children"]:
            node = min(node["children"], key=lambda c: np.bitwise_count(c["bytes"] ^ row).sum())
            node["used"] = True
        return node["word"]


@pytest.mark.parametrize(("branching", "depth"), [(4, 3), (10, 6), (2, 10), (20, 1)])
@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_orbslam_export(tmp_path, rng, branching, depth, bitorder):
    rows = datasets.planted(500, 20, flip=0.004)[0]
    images = [*np.split(rows, 10), None, rows[:0]]
    tree = VocabularyTree(branching, depth, packed=True, bitorder=bitorder).fit(images)
    tree.save_orbslam(tmp_path / "words.txt")
    reader = Reader(tmp_path / "words.txt")
    assert reader.header == [branching, depth, 0, 0]
    assert [reader.word(row) for row in rows] == tree.labels_.tolist()
    for node in reader.nodes[1:]:
        assert node["used"]
        assert node["level"] <= depth
        assert len(node["children"]) <= branching
        assert ("word" in node) == (not node["children"])
    others = rng.integers(256, size=(50, 32), dtype=np.uint8)
    assert [reader.word(row) for row in others] == tree.predict(others).tolist()
    np.testing.assert_array_equal([word["bytes"] for word in reader.words], tree.cluster_centers_)
    seen = sum(
        np.isin(np.arange(tree.n_clusters_), labels) for labels in np.split(tree.labels_, 10)
    )
    np.testing.assert_allclose([word["weight"] for word in reader.words], np.log(12 / seen))
    assert (
        tree.distortion_ == np.bitwise_count(rows ^ tree.cluster_centers_[tree.labels_]).sum() / 500
    )


def test_save_and_load(tmp_path, rng):
    images = list(rng.random((5, 80, 70)) < 0.5)
    tree = VocabularyTree(3, 3).fit(images)
    tree.save(tmp_path / "tree.npz")
    loaded = softvq.load(tmp_path / "tree.npz")
    np.testing.assert_array_equal(loaded.predict(np.concatenate(images)), tree.labels_)
    np.testing.assert_array_equal(loaded.weights_, tree.weights_)
    assert loaded.get_params() == tree.get_params() | {"n_bits": 70}


def test_threads_instruction_sets_and_batches(isa, monkeypatch):
    rows = datasets.planted(3000, 50, flip=0.2)[0]
    tree = VocabularyTree(5, 3, packed=True, n_threads=3).fit(rows)
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
    monkeypatch.setattr("softvq._methods.tree.BATCH_VALUES", 4000)
    other = VocabularyTree(5, 3, packed=True, n_threads=1).fit(rows)
    np.testing.assert_array_equal(tree.cluster_centers_, other.cluster_centers_)
    assert (tree.weights_ == 1).all()


def test_equal_rows_make_one_word():
    tree = VocabularyTree().fit(np.ones((9, 4)))
    assert (tree.n_clusters_, tree.distortion_) == (1, 0)


def test_errors(tmp_path):
    with pytest.raises(ValueError, match="branching"):
        VocabularyTree(21).fit(np.eye(4))
    with pytest.raises(ValueError, match=r"X\[1\] has 3 features"):
        VocabularyTree().fit([np.eye(4), np.eye(3)])
    with pytest.raises(ValueError, match="not fitted"):
        VocabularyTree().predict(np.eye(4))
    with pytest.raises(ValueError, match="32 bytes"):
        VocabularyTree().fit(np.eye(4)).save_orbslam(tmp_path / "words.txt")
    assert not list(tmp_path.iterdir())


def test_the_command_line_says_that_it_takes_no_tree(tmp_path, capsys):
    VocabularyTree().fit(np.eye(4)).save(tmp_path / "tree.npz")
    assert main(["info", str(tmp_path / "tree.npz")]) == 1
    assert "vocabulary tree" in capsys.readouterr().err
