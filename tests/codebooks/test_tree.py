"""Vocabulary trees, read back as ORB-SLAM reads them."""

import numpy as np
import pytest

import softvq
from benchmarks import datasets
from softvq import VocabularyTree
from softvq._codebooks.tree import check_size


class Reader:
    """A loader that knows only the text format, and descends one row at a time."""

    def __init__(self, path):
        header, *lines = path.read_text().split("\n")  # a final newline would add a node
        self.header = [int(word) for word in header.split()]
        branching, self.depth = self.header[:2]
        assert 2 <= branching <= 20
        assert 1 <= self.depth <= 10
        assert 8 * branching ** (self.depth + 1) < 2**32  # the bytes reserved for the words
        # Words point into the nodes, which therefore must not outgrow what is reserved for them.
        assert len(lines) < (branching ** (self.depth + 1) - 1) // (branching - 1)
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
        assert node["weight"] > 0  # or the feature is dropped
        assert node["level"] >= self.depth - 4  # or it is filed under a node that was never set
        return node["word"]


@pytest.mark.parametrize(("branching", "depth"), [(4, 3), (10, 6), (2, 10), (20, 1)])
@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_orbslam_export(tmp_path, rng, branching, depth, bitorder):
    rows = datasets.planted(500, 20, flip=0.004)[0]
    images = [*np.split(rows, 10), None, rows[:0]]
    tree = VocabularyTree(branching, depth, packed=True, bitorder=bitorder).fit(images)
    tree.save_orbslam(tmp_path / "words.txt")
    reader = Reader(tmp_path / "words.txt")
    assert reader.header == [branching, max(node["level"] for node in reader.nodes), 0, 0]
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


def exported(tree, rows, folder):
    tree.save_orbslam(folder / "words.txt")
    reader = Reader(folder / "words.txt")
    assert [reader.word(row) for row in rows] == tree.predict(rows).tolist()
    return reader


@pytest.mark.parametrize("n_images", [1, 3])
def test_words_that_are_in_every_image_are_still_heard(tmp_path, n_images):
    rows = datasets.planted(300, 20)[0]
    tree = VocabularyTree(4, 3, packed=True).fit(np.split(rows, n_images))
    weights = np.array([word["weight"] for word in exported(tree, rows, tmp_path).words])
    rare = tree.weights_ > 0
    assert not rare.all()
    np.testing.assert_array_equal(weights[rare], tree.weights_[rare])
    assert (weights[~rare] < weights[rare].min(initial=np.inf)).all()


def test_high_leaves_are_extended(tmp_path):
    rows = np.packbits(np.eye(256, dtype=bool), axis=1)  # each level parts a few from the rest
    reader = exported(VocabularyTree(2, 10, packed=True).fit(rows), rows, tmp_path)
    assert reader.depth == 10
    assert any(len(node["children"]) == 1 for node in reader.nodes)


def test_the_real_depth_is_written_and_too_much_is_refused(tmp_path, rng):
    rows = rng.integers(256, size=(300, 32), dtype=np.uint8)
    assert exported(VocabularyTree(10, 9, packed=True).fit(rows), rows, tmp_path).depth < 6
    deep = VocabularyTree(10, 9).fit(np.eye(256))
    with pytest.raises(ValueError, match=r"would reserve .* GB .*depth=7 or less"):
        deep.save_orbslam(tmp_path / "deep.txt")
    assert not (tmp_path / "deep.txt").exists()


def test_a_tree_past_the_limit_is_refused_before_it_grows(monkeypatch):
    monkeypatch.setattr("softvq._utils.limits.MAX_CODEVECTORS", 100)
    assert VocabularyTree(10, 6).fit(np.eye(20).repeat(50, axis=0)).n_clusters_ == 20
    monkeypatch.setattr("softvq._estimators.tree.grow", None)
    with pytest.raises(ValueError, match=r"past the limit.*depth"):
        VocabularyTree(10, 3).fit(np.eye(200))


def test_only_the_words_count_towards_the_limit(monkeypatch, tmp_path):
    monkeypatch.setattr("softvq._utils.limits.MAX_CODEVECTORS", 16)
    monkeypatch.setattr("softvq._utils.limits.MAX_CENTROID_VALUES", 1)
    X = np.unpackbits(np.arange(16, dtype=np.uint8)[:, None], axis=1)
    VocabularyTree(2, 10).fit(X).save(tmp_path / "tree.npz")
    assert softvq.load(tmp_path / "tree.npz").n_clusters_ == 16


@pytest.mark.parametrize(("shape", "dim"), [((10, 6), 4096), ((10, 7), 256), ((20, 5), 512)])
def test_usual_trees_may_have_any_number_of_rows(shape, dim):
    check_size(shape, 10**9, dim)
    with pytest.raises(ValueError, match="lower its depth"):
        check_size((shape[0], shape[1] + 1), 10**9, dim)


def test_lists_of_images_and_of_rows(rng):
    hashes = rng.integers(2**64, size=(6, 20), dtype=np.uint64)
    tree = VocabularyTree(3, 2, packed=True)
    expected = tree.fit(hashes.ravel()).labels_
    for images in (list(hashes), [None, [], *hashes], [*hashes.tolist(), []]):
        np.testing.assert_array_equal(tree.fit_predict(images), expected)
        assert not (tree.weights_ == 1).any()
    rows = hashes.view(np.uint8)
    for given in (list(rows), [row.tobytes() for row in rows], hashes.tolist()):
        assert len(tree.fit_predict(given)) == 6
    assert tree.predict([]).shape == (0,)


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
    monkeypatch.setattr("softvq._methods.tree.BATCH_VALUES", 4000)
    tree = VocabularyTree(5, 3, packed=True, n_threads=3).fit(rows)
    assert tree.predict(rows).tolist() == tree.labels_.tolist()
    monkeypatch.setenv("SOFTVQ_ISA", "portable")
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


def test_a_loaded_tree_encodes_decodes_and_saves_as_a_codebook_does(tmp_path):
    rows = datasets.planted(400, 20)[0]
    tree = VocabularyTree(3, 3, packed=True).fit(rows)
    tree.save(tmp_path / "tree.npz", {"camera": "left"})
    loaded = softvq.load(tmp_path / "tree.npz")
    np.testing.assert_array_equal(loaded.encode(rows), tree.labels_)
    np.testing.assert_array_equal(loaded.decode(tree.labels_), tree.cluster_centers_[tree.labels_])
    assert loaded.metadata == {"camera": "left"}


def test_single_rows_descend_as_many_do(rng):
    X = rng.random((400, 64)) < 0.5
    tree = VocabularyTree(3, 3).fit(X)
    assert [tree.predict(row[None])[0] for row in X] == tree.labels_.tolist()


def test_the_words_cannot_be_changed_in_vain():
    tree = VocabularyTree(2, 2).fit(np.eye(4, dtype=bool))
    with pytest.raises(ValueError, match="read-only"):
        tree.cluster_centers_[0] = True
    with pytest.raises(AttributeError):
        tree.cluster_centers_ = np.eye(4, dtype=bool)
