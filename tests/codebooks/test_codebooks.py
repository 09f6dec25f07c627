"""Codebooks that need no training, and their files."""

import errno
import io
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import softvq
from benchmarks.reference.search import distances
from softvq import BinaryCodebook, FloatCodebook, VocabularyTree

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("kind", [BinaryCodebook, FloatCodebook])
@pytest.mark.parametrize("n", [1, 7, 300])
def test_search_and_friends(isa, rng, kind, n):
    vectors, X = rng.random((200, 150)) < 0.1, rng.random((n, 150)) < 0.1
    book, table = kind(vectors), distances(X, vectors)
    for k in (1, 10, 128, 129, 200):
        found, indices = book.search(X, k)
        np.testing.assert_array_equal(indices, np.argsort(table, kind="stable")[:, :k])
        np.testing.assert_array_equal(found, np.sort(table)[:, :k])
    np.testing.assert_array_equal(book.decode(book.encode(X)), vectors[table.argmin(1)])
    assert book.distortion(X) == pytest.approx(
        table.min(1).mean() / (150 if kind is FloatCodebook else 1)
    )
    assert book.rate == pytest.approx(np.log2(200) / 150)


@pytest.mark.parametrize("kind", [BinaryCodebook, FloatCodebook])
def test_a_codebook_is_immutable(kind):
    vectors = np.eye(3)
    book = kind(vectors)
    vectors[:] = book.vectors[:] = book.decode([0, 1, 2])[:] = book.decode([0])[:] = 0
    np.testing.assert_array_equal(book.vectors, np.eye(3))
    with pytest.raises(AttributeError):
        book.vectors = vectors


def test_decode_keeps_the_shape_and_never_wraps():
    book = BinaryCodebook(np.eye(5, 4, dtype=np.int8))
    assert [book.decode(i).shape for i in (1, [], [[0, 1]])] == [(4,), (0, 4), (1, 2, 4)]
    for indices in ([-1], [0, 5], np.array([2**63], np.uint64), [0.0], [True]):
        with pytest.raises(ValueError, match="indices must be"):
            book.decode(indices)
    for k in (0, 6):
        with pytest.raises(ValueError, match="k must be"):
            book.search(np.eye(4), k)


def test_one_codebook_serves_many_threads(rng):
    book, X = BinaryCodebook(rng.random((300, 90)) < 0.5), rng.random((40, 200, 90)) < 0.5
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(book.encode, X))
    np.testing.assert_array_equal(np.concatenate(found), book.encode(np.concatenate(X)))


BOOKS = {
    "unpacked": lambda: BinaryCodebook(np.eye(3, 11, dtype=bool)),
    "packed": lambda: BinaryCodebook(np.int8([[-3, 1], [5, 0]]), True, 9, "little"),
    "hashes": lambda: BinaryCodebook(np.uint64([2**63 + 1, 7]), packed=True),
    "gaps": lambda: BinaryCodebook(pd.DataFrame(np.eye(2), columns=["é", "b"]), missing="ignore"),
    "float32": lambda: FloatCodebook(np.float32([[0.1, 2], [3, 4]])),
    "scalar": lambda: FloatCodebook([0.1, 7]),
}


BOOKS_OF_FORMAT_2 = {
    "packed": BOOKS["packed"],
    "float32": BOOKS["float32"],
    "cosine": lambda: FloatCodebook(np.float32([[3, 4], [0, -2]]), metric="cosine"),
    "jaccard": lambda: BinaryCodebook(np.eye(3, 11, dtype=bool), metric="jaccard"),
}


def assert_same(loaded, book):
    assert (type(loaded), loaded.input_format) == (type(book), book.input_format)
    np.testing.assert_array_equal(loaded.vectors, book.vectors, strict=True)


@pytest.mark.parametrize("name", BOOKS)
def test_save_and_load(tmp_path, name):
    book = BOOKS[name]()
    book.save(tmp_path / "book", {"block": [4, 4]})
    assert_same(softvq.load(tmp_path / "book"), book)
    assert_same(pickle.loads(pickle.dumps(book)), book)
    assert softvq.load(tmp_path / "book").metadata == {"block": [4, 4]}
    assert np.load(tmp_path / "book", allow_pickle=False)["format_version"] == 2


@pytest.mark.parametrize("name", BOOKS)
def test_files_of_format_1_still_open(name):
    assert_same(softvq.load(SAVED / f"v1-{name}.npz"), BOOKS[name]())


@pytest.mark.parametrize("name", BOOKS_OF_FORMAT_2)
def test_files_of_format_2_still_open(name):
    assert_same(softvq.load(SAVED / f"v2-{name}.npz"), BOOKS_OF_FORMAT_2[name]())


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_tree_still_opens(version):
    tree = softvq.load(SAVED / f"v{version}-tree.npz")
    assert isinstance(tree, VocabularyTree)
    rows = np.uint8([[0], [1], [254], [255]])
    np.testing.assert_array_equal(tree.cluster_centers_[tree.predict(rows)], rows)
    np.testing.assert_allclose(tree.weights_[tree.predict(rows)], np.log([1, 2, 2, 2]))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "book.npz"
    BOOKS["scalar"]().save(path)
    before = path.read_bytes()

    def interrupted(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        BOOKS["packed"]().save(path)
    with pytest.raises(ValueError, match="metadata"):
        BOOKS["packed"]().save(path, {"f": print})
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_read_only_file_is_kept_and_errors_name_the_target(tmp_path, monkeypatch):
    path = tmp_path / "book.npz"
    path.write_bytes(b"mine")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"book\.npz"):
        BOOKS["scalar"]().save(path)
    assert path.read_bytes() == b"mine"

    def refuse(draft, mode):
        raise PermissionError(errno.EACCES, "Permission denied", str(draft))

    monkeypatch.setattr("softvq._utils.files.open", refuse, raising=False)
    with pytest.raises(PermissionError, match=r"denied: '.*other\.npz'$"):
        BOOKS["scalar"]().save(tmp_path / "other.npz")


def rewritten(path, name="packed", compression=zipfile.ZIP_STORED, **changes):
    """A well-formed archive with some members replaced, by arrays or by bytes."""
    with (
        zipfile.ZipFile(SAVED / f"v1-{name}.npz") as old,
        zipfile.ZipFile(path, "w", compression) as new,
    ):
        for member in old.namelist():
            content = changes.get(member.removesuffix(".npy"), old.read(member))
            with new.open(member, "w") as file:
                file.write(content) if isinstance(content, bytes) else np.save(file, content)
    return path


def claim(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        buffer, {"descr": "|i1", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": np.int64(3)}, "version is 3.*upgrade"),
        ({"vectors": claim((2**40, 2))}, "claims"),
        ({"vectors": np.array([[print]])}, "claims"),
        ({"vectors": np.zeros((2**23, 2), np.int8), "compression": zipfile.ZIP_DEFLATED}, "claims"),
        ({"vectors": np.zeros((2, 9), np.int8)}, "n_bits"),
        ({"header": np.frombuffer(b"[" * 10**5, np.uint8)}, "damaged"),
        ({"name": "tree", "parents": np.int32([0, 0, 1, 1, 2, 6])}, "not form a tree"),
        ({"name": "tree", "weights": np.ones(3)}, "weights"),
    ],
)
def test_files_that_lie(tmp_path, changes, message):
    with pytest.raises(ValueError, match=f"not a readable softvq codebook.*{message}"):
        softvq.load(rewritten(tmp_path / "book.npz", **changes))


def test_other_files(tmp_path):
    np.savez(tmp_path / "other.npz", a=1)
    with pytest.raises(ValueError, match="format_version"):
        softvq.load(tmp_path / "other.npz")
    with pytest.raises(FileNotFoundError):
        softvq.load(tmp_path / "absent.npz")


@settings(max_examples=300)
@given(
    st.sampled_from(list(BOOKS)), st.integers(0, 2**32), st.sampled_from(["cut", "flip", "ones"])
)
def test_damage_is_an_error_or_harmless(tmp_path, name, seed, damage):
    rng, content = np.random.default_rng(seed), bytearray((SAVED / f"v1-{name}.npz").read_bytes())
    at = rng.integers(len(content))
    changed = {"cut": b"", "flip": bytes([content[at] ^ 1 << rng.integers(8)]), "ones": b"\xff" * 8}
    content[at : len(content) if damage == "cut" else at + len(changed[damage])] = changed[damage]
    (tmp_path / "book.npz").write_bytes(content)
    try:
        loaded = softvq.load(tmp_path / "book.npz")
    except ValueError as error:
        message = str(error)
    else:
        return assert_same(loaded, BOOKS[name]())
    assert "is not a readable softvq codebook: " in message


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"\x93NUMPY\x01\x00"])
def test_a_file_of_another_kind_is_called_that(tmp_path, content):
    (path := tmp_path / "book.npz").write_bytes(content)
    with pytest.raises(
        ValueError, match=r"codebook: it is not a whole \.npz file, as save writes$"
    ):
        softvq.load(path)
