"""The forms that rows come in, and the errors for those that are wrong."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ, linkage


def misaligned(X):
    copy = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    copy[:] = X
    return copy


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


LAYOUTS = {
    "reversed": lambda X: X[::-1].copy()[::-1],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "fortran": np.asfortranarray,
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "misaligned": misaligned,
    "read-only": read_only,
    "frame": pd.DataFrame,
    "csr": scipy.sparse.csr_matrix,
    "coo": scipy.sparse.coo_array,
}
FORMS = LAYOUTS | {
    **{name: lambda X, name=name: X.astype(name) for name in ("?", "i1", "u2", "i8", "f8", "O")},
    "list": np.ndarray.tolist,
    "mixed frame": lambda X: pd.DataFrame(X).astype({0: bool, 1: "Int64", 2: "boolean"}),
}


@pytest.mark.parametrize("kind", [BinaryVQ, FloatVQ])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_is_as_a_plain_copy(rng, kind, form):
    X = (rng.random((120, 21)) < 0.4) * 1.0
    plain, given_form = kind(6).fit(X.copy()), FORMS[form](X.copy())
    vq = kind(6).fit(given_form)
    np.testing.assert_array_equal(vq.cluster_centers_, plain.cluster_centers_)
    np.testing.assert_array_equal(vq.predict(given_form), plain.labels_)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "u8"])
def test_packed_layouts(rng, layout, dtype):
    X = rng.integers(256, size=(120, 24), dtype=np.uint8).view(dtype)
    plain, vq = (BinaryVQ(6, packed=True).fit(rows) for rows in (X, LAYOUTS[layout](X)))
    np.testing.assert_array_equal(vq.cluster_centers_, plain.cluster_centers_, strict=True)
    assert vq.cluster_centers_.dtype == dtype


def test_a_read_only_map(rng, tmp_path):
    X = rng.integers(256, size=(120, 5), dtype=np.uint8)
    np.save(tmp_path / "X.npy", X)
    mapped = BinaryVQ(6, packed=True).fit(np.load(tmp_path / "X.npy", mmap_mode="r"))
    np.testing.assert_array_equal(mapped.labels_, BinaryVQ(6, packed=True).fit_predict(X))


@given(st.sampled_from([1, 7, 8, 31, 33, 64, 166, 488]), st.sampled_from(["big", "little"]))
def test_padding_is_ignored_on_input_and_zero_on_output(rng, n_bits, bitorder):
    bits = np.vstack([rng.random((98, n_bits)) < 0.5, np.eye(2, n_bits, dtype=bool)])
    rubbish = rng.random((100, -n_bits % 8)) < 0.5
    packed = np.packbits(np.hstack([bits, rubbish]), 1, bitorder)
    before = packed.copy()
    vq = BinaryVQ(2, packed=True, n_bits=n_bits, bitorder=bitorder).fit(packed)
    plain = BinaryVQ(2).fit(bits)
    np.testing.assert_array_equal(
        vq.cluster_centers_, np.packbits(plain.cluster_centers_, 1, bitorder)
    )
    np.testing.assert_array_equal(vq.soft_centers_, plain.soft_centers_)
    np.testing.assert_array_equal(vq.predict(packed), plain.labels_)
    np.testing.assert_array_equal(packed, before)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_a_column_of_hashes(rng, shape):
    hashes = rng.integers(2**64, size=200, dtype=np.uint64).reshape(shape)
    vq = BinaryVQ(5, packed=True).fit(hashes)
    coded = vq.codebook_.decode(vq.labels_)
    assert (coded.dtype, coded.shape) == (hashes.dtype, hashes.shape)
    assert np.bitwise_count(coded ^ hashes).sum() == vq.inertia_
    assert BinaryCodebook(np.array([2**63], np.uint64), packed=True).bits[0, 0]
    assert BinaryCodebook(np.array([1], np.uint64), packed=True, n_bits=20, bitorder="little").bits[
        0, 0
    ]


def with_value(value, dtype=float):
    X = np.eye(4, dtype=dtype)
    X[2, 1] = value
    return X


@pytest.mark.parametrize("kind", [BinaryVQ, FloatVQ])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (with_value(np.nan), "NaN.* row 2, column 1"),
        (with_value(np.inf, np.float32), "inf at row 2, column 1"),
        (with_value(-1e200), "row 2, column 1"),
        (np.ma.masked_equal(with_value(7, int), 7), "NaN.* row 2, column 1"),
        (pd.DataFrame({"a": [0, 1], "b": pd.array([1, None])}), "row 1, column 'b'"),
        (pd.DataFrame({"a": [0, 1], "name": ["0", "1"]}), r"not numeric: \['name'\]"),
        (np.zeros((0, 4)), "no rows"),
        (np.zeros((4, 0)), "no columns"),
        (np.zeros((2, 2, 2)), "3-D"),
        (3, "0-D"),
        ([[0, 1], [1]], "equal length"),
        ([["0", "1"]], "must hold numbers"),
        (np.eye(2) * 1j, "Complex"),
        (np.broadcast_to(False, (2, 2**20 + 1)), "past the limit"),
    ],
)
def test_bad_rows(kind, X, message):
    with pytest.raises(ValueError, match=message):
        kind(2).fit(X)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, with_value(2, np.uint8), "2 at row 2, column 1.*FloatVQ"),
        ({}, with_value(200, np.uint8), "200 at row 2, column 1.*packed=True"),
        ({}, with_value(0.5), "0.5 at row 2, column 1"),
        ({}, with_value(np.nan), 'missing="ignore"'),
        ({"missing": "ignore"}, with_value(2), "row 2, column 1"),
        ({}, np.ones(4), "1-D"),
        ({"packed": True}, np.ones(4, np.uint8), "1-D"),
        ({"packed": True}, np.eye(4), "needs integers"),
        ({"packed": True, "missing": "ignore"}, np.eye(4, dtype=np.uint8), "unpacked"),
        ({"packed": True, "n_bits": 24}, np.eye(4, dtype=np.uint8), "n_bits=24.*25 to 32"),
        ({"n_bits": 32}, np.eye(4), "n_bits=32"),
        ({"init": np.eye(4)}, np.eye(4), "init has 4 rows"),
        ({"init": np.eye(2)}, np.eye(4), "init has 2 features"),
        ({"init": np.eye(2, 4), "method": "pnn"}, np.eye(4), "init"),
    ],
)
def test_bad_bits(settings, X, message):
    with pytest.raises(ValueError, match=message):
        BinaryVQ(2, **settings).fit(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_clusters", v) for v in (0, 2.5, True, "2")],
        *[("effort", v) for v in (0, np.nan, 1e9)],
        *[("method", v) for v in ("lbg", None)],
        ("centroids", "hard"),
        ("init", "k-means++"),
        ("max_iter", 0),
        ("packed", "yes"),
        ("bitorder", "msb"),
        ("missing", True),
        ("random_state", -1),
        ("n_threads", 0),
        ("track_history", 3),
        ("progress", "bar"),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        BinaryVQ(2).set_params(**{name: value}).fit(np.eye(4))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "-1.0 at row 1"),
        ([1, 1, np.nan], "nan at row 2"),
        ([np.inf, 1, 1], "inf at row 0"),
        ([0, 0, 0], "zero"),
        ([1, 1], "shape"),
        (["a", "b", "c"], "number"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        BinaryVQ(2).fit(np.eye(3), sample_weight=weights)


def test_rows_unlike_those_of_the_fit_are_refused():
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])
    for vq in (BinaryVQ(2).fit(frame), FloatVQ(2).fit(frame)):
        with pytest.raises(ValueError, match="another order: 'b' in place of 'a'"):
            vq.predict(frame[["b", "a", "c"]])
        with pytest.raises(ValueError, match=r"unseen: \['d'\], missing: \['c'\]"):
            vq.predict(frame.rename(columns={"c": "d"}))
        with pytest.raises(ValueError, match=r"4 features.*expecting 3"):
            vq.predict(np.eye(4))
    signed = np.eye(3, dtype=np.int8)
    with pytest.raises(ValueError, match=r"dtype uint8.*int8"):
        BinaryVQ(2, packed=True).fit(signed).predict(signed.astype(np.uint8))


def test_values_too_small_to_square_are_refused():
    with pytest.raises(ValueError, match="scale X up"):
        FloatVQ(2).fit(np.eye(4) * 1e-200)
    assert FloatVQ(2).fit(np.array([0, 1, 10, 11]) * 1e98).distortion_ == pytest.approx(0.25e196)
    assert FloatCodebook([0, 1e-90]).encode([0.6e-90]) == [1]


def test_limits_are_refused_with_a_way_out():
    rows = np.arange(600_000, dtype=np.uint32)
    for call in (BinaryVQ(2, "pnn", packed=True).fit, lambda X: linkage(X, packed=True)):
        with pytest.raises(ValueError, match=r'500,000 distinct rows.*method="auto"'):
            call(rows)
    with pytest.raises(ValueError, match="past the limit"):
        BinaryVQ(2**24 + 1).fit(np.broadcast_to(False, (2**25, 8)))
    with pytest.raises(ValueError, match='method="auto"'):
        BinaryVQ(2, "split").fit(np.broadcast_to(False, (2**31, 8)))
