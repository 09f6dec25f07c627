"""Vectors as other libraries hold them."""

import re

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import softvq
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ, linkage

RNG = np.random.default_rng(0)
REALS = RNG.normal(size=(90, 6)).astype(np.float32)
BYTES = RNG.integers(256, size=(90, 6), dtype=np.uint8)
BITS = np.unpackbits(BYTES, axis=1).view(bool)


def polars():
    return pytest.importorskip("polars")


def xarray():
    return pytest.importorskip("xarray")


def arrow(X, kind=pa.list_):
    return pa.array(X.tolist(), kind(pa.from_numpy_dtype(X.dtype)))


def fixed(X):
    return pa.FixedSizeListArray.from_arrays(pa.array(X.ravel()), X.shape[1])


def in_chunks(column):
    return pa.chunked_array([column[:7], column[:0], column[7:]])


def sliced(make):
    return lambda X: make(np.vstack([X[::-1], X, X]))[len(X) : 2 * len(X)]


def frame(X):
    return pd.DataFrame(X).add_prefix("c")


class OnDisk:
    """Like an array of h5py or zarr, but it may only be sliced."""

    def __init__(self, X):
        self.X, self.shape, self.dtype, self.ndim = X, X.shape, X.dtype, X.ndim

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return self.X[rows].copy()

    def __array__(self, *args, **kwargs):
        raise AssertionError("read whole")


CONTAINERS = {
    "arrow list": arrow,
    "arrow large list": lambda X: arrow(X, pa.large_list),
    "arrow list view": lambda X: arrow(X, pa.list_view),
    "arrow fixed": fixed,
    "arrow sliced": sliced(arrow),
    "arrow fixed sliced": sliced(fixed),
    "arrow chunked": lambda X: in_chunks(arrow(X)),
    "arrow fixed chunked": lambda X: in_chunks(fixed(X)),
    "arrow tensor": lambda X: pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.from_numpy_dtype(X.dtype), X.shape[1:]), fixed(X)
    ),
    "arrow table of vectors": lambda X: pa.table({"v": fixed(X)}),
    "arrow table": lambda X: pa.table(frame(X)),
    "arrow batch": lambda X: pa.record_batch(frame(X)),
    "polars list": lambda X: polars().Series(arrow(X)),
    "polars sliced": sliced(lambda X: polars().Series(arrow(X))),
    "polars array": lambda X: polars().Series(X),
    "polars frame of vectors": lambda X: polars().DataFrame({"v": arrow(X)}),
    "polars frame": lambda X: polars().DataFrame(X, orient="row"),
    "pandas arrays": lambda X: pd.Series(list(X), index=np.arange(len(X))[::-1] + 5),
    "pandas arrow": lambda X: pd.Series(pd.arrays.ArrowExtensionArray(arrow(X))),
    "pandas frame of vectors": lambda X: pd.DataFrame({"v": list(X)}),
    "pandas nullable": lambda X: pd.DataFrame({j: pd.array(x) for j, x in enumerate(X.T)}),
    "array of arrays": lambda X: pd.Series(list(X)).to_numpy(),
    "records": lambda X: frame(X).to_records(index=False),
    "xarray": lambda X: xarray().DataArray(X),
    "xarray over dask": lambda X: xarray().DataArray(da.from_array(X, 40)),
    "on disk": OnDisk,
}


def assert_same_fit(vq, given, plain):
    expected = type(vq)(**vq.get_params()).fit(plain)
    np.testing.assert_array_equal(
        vq.fit(given).cluster_centers_, expected.cluster_centers_, strict=True
    )
    np.testing.assert_array_equal(vq.predict(given), expected.labels_)


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_is_as_its_array(container):
    for vq, X in [(FloatVQ(5), REALS), (BinaryVQ(5, packed=True), BYTES), (BinaryVQ(5), BITS)]:
        assert_same_fit(vq, CONTAINERS[container](X), X)


def strings(X):
    return [row.tobytes() for row in X]


BYTE_STRINGS = {
    "list": strings,
    "pandas": lambda X: pd.Series(strings(X)),
    "polars": lambda X: polars().Series(strings(X)),
    "arrow": lambda X: in_chunks(pa.array(strings(X))),
    "arrow large": sliced(lambda X: pa.array(strings(X), pa.large_binary())),
    "arrow fixed": sliced(lambda X: pa.array(strings(X), pa.binary(X.shape[1]))),
    "arrow view": lambda X: pa.array(strings(X), pa.binary_view()),
    "arrow dictionary": lambda X: pa.array(strings(X)).dictionary_encode(),
}


@pytest.mark.parametrize("container", BYTE_STRINGS)
def test_strings_of_bytes(container):
    X = BYTES * np.uint8([1, 1, 1, 1, 1, 0])  # NumPy's own strings would lose the last byte
    column = BYTE_STRINGS[container](X)
    assert_same_fit(BinaryVQ(5, packed=True), column, X)
    with pytest.raises(ValueError, match="packed=True"):
        BinaryVQ(5).fit(column)
    with pytest.raises(ValueError, match="frombuffer"):
        FloatVQ(5).fit(column)


@pytest.mark.parametrize("container", [list, pd.Series])
def test_rdkit_bit_vectors(container, monkeypatch):
    structures = pytest.importorskip("rdkit.DataStructs")
    X = BITS[:, :45]
    vectors = [structures.CreateFromBitString("".join(map(str, row * 1))) for row in X]
    monkeypatch.setattr(structures.ExplicitBitVect, "__getitem__", None)  # no loop over bits
    assert_same_fit(BinaryVQ(5), container(vectors), X)
    with pytest.raises(ValueError, match="no vector at row 90"):
        BinaryVQ(5).fit(container([*vectors, None]))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn"])
def test_short_floats_of_other_libraries(name):
    X = REALS.astype(getattr(pytest.importorskip("ml_dtypes"), name))
    for given in (X, X[:, 0], list(X), da.from_array(X, 40)):
        assert_same_fit(FloatVQ(5), given, np.asarray(given).astype(np.float32))


def test_rows_on_disk_are_read_a_run_at_a_time(monkeypatch):
    monkeypatch.setattr("softvq._data.input_format.PIECE_BYTES", 100)
    X = OnDisk(REALS)
    X.columns = list("abcdef")
    assert FloatVQ(5).fit(X).codebook_.feature_names == tuple("abcdef")
    assert_same_fit(FloatVQ(5), OnDisk(REALS[:, 0]), REALS[:, 0])
    X.shape = (100, 6)
    with pytest.raises(ValueError, match="promises a chunk of shape"):
        FloatVQ(5).fit(X)


LISTS = [list, pd.Series, pa.array, lambda rows: in_chunks(pa.array(rows))]
LISTS += [lambda rows: polars().Series(rows), lambda rows: pa.table({"v": rows})]


@pytest.mark.parametrize("container", LISTS)
@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (None, "no vector at row 8"),
        ([1.0], "row 0 has 2 values and row 8 has 1"),
        ([1.0, None], "NaN.* at row 8, column 1"),
    ],
)
def test_an_odd_row_is_named(container, odd, message):
    with pytest.raises(ValueError, match=message):
        FloatVQ(2).fit(container([[0.0, 1.0]] * 8 + [odd, [1.0, 1.0]]))


@pytest.mark.parametrize("container", LISTS)
def test_a_null_among_bytes_is_named_and_among_bits_is_a_gap(container):
    with pytest.raises(ValueError, match="no vector at row 8"):
        BinaryVQ(2, packed=True).fit(container([b"\0\1"] * 8 + [None, b"\1\1"]))
    rows = [[True, False]] * 8 + [[None, True], [False, True]]
    assert BinaryVQ(2, missing="ignore").fit(container(rows)).distortion_ == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (row for row in REALS), r"list\(X\)"),
        (lambda: {"a": [1, 2]}, "not a dict"),
        (lambda: "rows.npy", "not a str"),
        (lambda: None, "not a NoneType"),
        (lambda: [object(), object()], "must hold numbers"),
        (lambda: [{"a": 1}, {"a": 2}], "must hold numbers"),
        (lambda: pa.array(["0101", "0110"]), "holds text"),
        (lambda: pd.Series(["ff00", "0110"]), "fromhex"),
        (lambda: [b"ff00ff00ff", b"0110a0b0c0"], "fromhex"),
        (lambda: pd.Series(pd.date_range("2020", periods=3)), "must hold numbers"),
        (lambda: pa.table({"id": ["a", "b"], "v": [[0, 1], [1, 1]]}), r"pass X\['v'\]"),
        (lambda: pd.DataFrame({"id": [1, 2], "v": [[0, 1], [1, 1]]}), r"pass X\['v'\]"),
        (lambda: polars().DataFrame({"a": [0, 1], "b": ["0", "1"]}), r"not numeric: \['b'\]"),
        (lambda: polars().LazyFrame({"a": [0, 1]}), r"collect\(\)"),
        (lambda: xarray().Dataset({"a": ("x", [0, 1])}), "pass one of them"),
        (lambda: list(scipy.sparse.csr_matrix(np.eye(3))), "vstack"),
        (lambda: pa.array([[[0, 1], [1, 1]]] * 3), "must hold numbers"),
    ],
)
@pytest.mark.parametrize("kind", [BinaryVQ, FloatVQ])
def test_what_cannot_be_read_says_what_can(kind, make, message):
    with pytest.raises(ValueError, match=message):
        kind(2).fit(make())


@pytest.mark.parametrize(
    "labels", [list("abc"), [0, 1, 2], [7, 3, 5], [1.5, 2.5, "x"], [("a", 1), ("a", 2), ("b", 1)]]
)
def test_columns_in_another_order_under_any_kind_of_name(labels, tmp_path):
    X = pd.DataFrame(REALS[:, :3], columns=pd.Index(labels))
    vq = FloatVQ(4).fit(X)
    assert hasattr(vq, "feature_names_in_") == (labels[0] == "a")
    vq.codebook_.save(tmp_path / "book.npz")
    for encode in (vq.predict, softvq.load(tmp_path / "book.npz").encode):
        for same in (X, X.to_numpy()):
            np.testing.assert_array_equal(encode(same), vq.labels_)
        with pytest.raises(ValueError, match="another order"):
            encode(X.iloc[:, [1, 0, 2]])


@pytest.mark.parametrize(
    "convert",
    [pa.table, pa.record_batch, lambda X: polars().from_pandas(X), lambda X: xarray().DataArray(X)],
)
def test_columns_in_another_order_in_any_frame(convert):
    X = frame(REALS)
    vq = FloatVQ(4).fit(convert(X))
    np.testing.assert_array_equal(vq.predict(X), vq.labels_)
    with pytest.raises(ValueError, match="another order"):
        vq.predict(convert(X.iloc[:, ::-1]))


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize(
    "widen",
    [
        np.ndarray.tolist,
        np.int32,
        lambda X: pd.DataFrame(X, dtype=int),
        lambda X: pa.array(X.tolist()),
    ],
)
def test_bytes_in_wider_integers(dtype, widen):
    X = BYTES.view(dtype)
    with pytest.raises(ValueError, match="n_bits=48 if they are bytes"):
        BinaryVQ(5, packed=True).fit(widen(X))
    vq = BinaryVQ(5, packed=True, n_bits=48)
    assert_same_fit(vq, widen(X), X)
    with pytest.raises(ValueError, match=r"at row 0.*offset by 128"):
        vq.predict(widen(BYTES.view("i1" if dtype == "u1" else "u1")))


def test_small_words_are_words_if_n_bits_says_so():
    assert BinaryVQ(5, packed=True, n_bits=384).fit(BYTES.tolist()).codebook_.dim == 384


@pytest.mark.parametrize("container", [list, lambda hashes: pd.Series(hashes, dtype=object)])
def test_python_integers_of_64_bits(rng, container):
    hashes = rng.integers(2**64, size=80, dtype=np.uint64)
    vq = BinaryVQ(5, packed=True)
    assert_same_fit(vq, container(hashes.tolist()), hashes)
    low = hashes < 2**63
    np.testing.assert_array_equal(vq.predict(container(hashes[low].tolist())), vq.labels_[low])
    words = hashes.reshape(-1, 2) >> np.uint64([0, 1])
    assert_same_fit(vq, words.tolist(), words)
    assert_same_fit(vq, pd.DataFrame(words).astype({1: np.int64}), words)


@pytest.mark.parametrize("n_bits", [100, 256, 2048])
@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_wider_python_integers(rng, n_bits, bitorder):
    bits = rng.integers(2, size=(60, n_bits))
    hashes = [int("".join(map(str, row[:: 1 if bitorder == "big" else -1])), 2) for row in bits]
    vq = BinaryVQ(5, packed=True, n_bits=n_bits, bitorder=bitorder)
    assert_same_fit(vq, hashes, np.packbits(bits, 1, bitorder))
    with pytest.raises(ValueError, match=r"row 1 .*wider than n_bits"):
        vq.predict([hashes[0], 1 << n_bits])
    with pytest.raises(ValueError, match="1-D"):
        vq.predict(vq.cluster_centers_[0].tolist())
    with pytest.raises(ValueError, match="full width as n_bits"):
        BinaryVQ(5, packed=True).fit(hashes)


def test_short_hashes_are_not_taken_for_padding(rng):
    hashes = rng.integers(2**36, size=50).tolist()
    with pytest.raises(ValueError, match='bitorder="little"'):
        BinaryVQ(5, packed=True, n_bits=36).fit(hashes)
    assert BinaryVQ(50, packed=True, n_bits=36, bitorder="little").fit(hashes).n_clusters_ == 50


@pytest.mark.parametrize(
    ("vq", "X"), [(FloatVQ(5), REALS), (BinaryVQ(5), BITS), (BinaryVQ(5, packed=True), BYTES)]
)
def test_no_rows_give_an_empty_result(vq, X):
    book = vq.fit(X).codebook_
    book.encode(X[:1])
    for none in (X[:0], [], pd.DataFrame(X)[:0], arrow(X)[:0], da.from_array(X)[:0]):
        labels = np.asarray(vq.predict(none))
        assert (labels.shape, labels.dtype) == ((0,), np.int32)
        assert [found.shape for found in book.search(none, 3)] == [(0, 3)] * 2
        assert vq.transform(none).shape == (0, 5)
        with pytest.raises(ValueError, match="no rows"):
            vq.score(none)
    with pytest.raises(ValueError, match="2 features"):
        vq.predict(X[:0, :2])


def test_a_row_of_gaps_is_named():
    X = np.eye(5)
    X[3] = np.nan
    book = BinaryCodebook(np.eye(5), missing="ignore")
    for call in (
        BinaryVQ(2, missing="ignore").fit,
        book.encode,
        lambda X: linkage(X, missing="ignore"),
    ):
        with pytest.raises(ValueError, match="row 3 of X is all gaps"):
            call(X)


def test_weights_in_other_containers():
    weights = np.arange(90.0)
    expected = FloatVQ(5).fit(REALS, sample_weight=weights).inertia_
    for convert in (pa.array, polars().Series, xarray().DataArray, np.ma.masked_invalid, OnDisk):
        assert FloatVQ(5).fit(REALS, sample_weight=convert(weights)).inertia_ == expected
    for holed in (np.ma.masked_equal(weights, 4), pa.array(weights, mask=weights == 4)):
        with pytest.raises(ValueError, match=r"sample_weight.*row 4"):
            FloatVQ(5).fit(REALS, sample_weight=holed)


def test_dask_chunks_of_another_float_type_are_cast():
    halved = da.from_array(REALS.astype(float), (40, -1)).map_blocks(lambda b: b / 2, dtype="f4")
    assert_same_fit(FloatVQ(5), halved, REALS / 2)
    assert_same_fit(FloatVQ(5, "gla", init=REALS[:5]), halved, REALS / 2)


@pytest.mark.parametrize("columns", [-1, 24])
@pytest.mark.parametrize(
    "change", [lambda b: np.packbits(b, axis=1), lambda b: b[1:], lambda b: b.astype(np.int64)]
)
def test_dask_chunks_that_are_not_as_promised(change, columns):
    X = BITS.view(np.uint8)
    wrong = da.from_array(X, (40, columns)).map_blocks(change, dtype=np.uint8)
    book = BinaryCodebook(X[:5], packed=True)
    for call in (BinaryVQ(5, packed=True).fit, book.search, lambda X: book.encode(X).compute()):
        with pytest.raises(ValueError, match="promises a chunk"):
            call(wrong)


def test_a_dask_array_of_unknown_length_is_left_as_it_is():
    rows, keep = da.from_array(REALS, (40, -1)), REALS[:, 0] > 0
    X, weights = rows[rows[:, 0] > 0], rows[:, 0][rows[:, 0] > 0]
    expected = FloatVQ(5).fit(REALS[keep], sample_weight=REALS[keep, 0]).cluster_centers_
    vq = FloatVQ(5).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(vq.cluster_centers_, expected)
    assert np.isnan([X.shape[0], weights.shape[0]]).all()


def test_vanishing_values_are_refused_before_training():
    def never(done, total):
        raise AssertionError("training began")

    for X in (REALS.astype(float) * 1e-120, scipy.sparse.csr_matrix(np.eye(40) * 1e-120)):
        with pytest.raises(ValueError, match="scale X up"):
            FloatVQ(2, progress=never).fit(X)
    assert FloatVQ(2).fit(np.r_[np.full(5000, 1e-120), 1]).n_clusters_ == 2
    assert FloatCodebook(np.zeros((1, 3))).distortion(np.zeros((2, 3))) == 0


def followed(error, pattern, X):
    """The value of the expression that an error advises."""
    return eval(re.search(pattern, str(error.value))[0], {"np": np, "X": X})


@pytest.mark.parametrize("index", [None, "sample"])
def test_an_index_that_pandas_stored_is_not_data(index):
    chosen = frame(REALS).rename_axis(index)[REALS[:, 0] > 0]
    table = pa.Table.from_pandas(chosen)
    assert table.num_columns == 7
    for X in (table, table.to_batches()[0]):
        vq = FloatVQ(4).fit(X)
        assert list(vq.feature_names_in_) == list(chosen.columns)
        np.testing.assert_array_equal(vq.labels_, FloatVQ(4).fit_predict(chosen))


@pytest.mark.parametrize("dtype", ["S6", "V6"])
def test_numpys_array_of_bytes_keeps_its_trailing_zeros(dtype):
    rows = BYTES * np.uint8([1, 1, 1, 1, 1, 0])
    X = np.array([row.tobytes() for row in np.repeat(rows, 2, axis=0)], dtype)[::2]
    np.testing.assert_array_equal(BinaryCodebook(X, packed=True).vectors, rows)
    with pytest.raises(ValueError, match="holds text"):
        BinaryCodebook(np.array([b"0a1b", "Zoë".encode()]), packed=True)


@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pa.array])
def test_the_advice_for_the_bytes_of_reals_gives_the_reals(hold):
    rows = REALS * np.float32([1, 1, 1, 1, 1, 0]) + 0
    with pytest.raises(ValueError, match="strings of bytes") as error:
        FloatVQ(3).fit(X := hold([row.tobytes() for row in rows]))
    np.testing.assert_array_equal(followed(error, r"np\.frombuffer.*-1\)", X), rows)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("hold", [lambda tensor: tensor, list], ids=["tensor", "rows"])
def test_a_tensor_is_read_without_its_gradient(dtype, hold):
    torch = pytest.importorskip("torch")
    rows = np.rint(8 * REALS) / 8
    tensor = torch.tensor(rows, requires_grad=True).to(getattr(torch, dtype))
    np.testing.assert_array_equal(FloatCodebook(hold(tensor)).vectors, rows, strict=True)


def test_types_that_numpy_lacks_are_refused_in_our_own_words():
    with pytest.raises(ValueError, match="must hold numbers"):
        FloatVQ(1).fit(pa.array([[("a", 1.0)]], pa.map_(pa.string(), pa.float64())))
    pl = polars()
    column = pl.Series("h", [-(2**100), 2**90], pl.Int128)
    for X in (column, column.to_frame(), column.reshape((1, 2)), column.implode()):
        with pytest.raises(ValueError, match="128 bits") as error:
            FloatVQ(1).fit(X)
    hashes = eval(re.search(r"\[h .*\]", str(error.value))[0], {"column": column})
    assert BinaryCodebook(hashes, packed=True, n_bits=128).bits.sum(axis=1).tolist() == [28, 1]


@pytest.mark.parametrize(("order", "other"), [("little", "big"), ("big", "little")])
@pytest.mark.parametrize("hold", [np.array, np.ndarray.tolist, lambda X: list(map(bytes, X))])
def test_set_bits_are_not_dropped_as_padding(order, other, hold):
    X = hold(np.packbits(BITS[:, :47], axis=1, bitorder=order))
    for use in (linkage, BinaryCodebook, lambda X, **form: BinaryVQ(3, **form).fit(X)):
        with pytest.raises(ValueError, match=f'pass bitorder="{order}"'):
            use(X, packed=True, n_bits=47, bitorder=other)
    book = BinaryCodebook(X, packed=True, n_bits=47, bitorder=order)
    np.testing.assert_array_equal(book.bits, BITS[:, :47])


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_counts_are_not_offered_as_packed_bits(dtype):
    with pytest.raises(ValueError, match="FloatVQ") as error:
        BinaryVQ(3).fit(counts := (BYTES // 16).astype(dtype))
    assert "packed" not in str(error.value)
    assert BinaryVQ(3).fit(followed(error, "X > 0", counts)).codebook_.dim == 6
    for packed in (BYTES.astype(dtype), BYTES.view(np.int8), BYTES.view(np.uint16)):
        with pytest.raises(ValueError, match="packed=True"):
            BinaryVQ(3).fit(packed)


@pytest.mark.parametrize(("shape", "rows"), [((12, 15, 3), (180, 3)), ((15, 6, 6), (15, 36))])
def test_a_picture_is_advised_to_give_its_pixels_and_a_stack_its_pictures(shape, rows):
    with pytest.raises(ValueError, match="3-D") as error:
        FloatVQ(3).fit(X := BYTES.reshape(shape))
    assert followed(error, r"X\.reshape\(.*?, -?\d+\)", X).shape == rows
