"""The commands on product and residual codes."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import softvq
from benchmarks.datasets import embeddings


@pytest.fixture
def X(sh):
    rows = embeddings(400, 12) * np.geomspace(1, 0.05, 12, dtype=np.float32)
    np.save("rows.npy", rows)
    table = pd.DataFrame(rows).add_prefix("x").assign(name=[f"doc{i}" for i in range(400)])
    table.to_csv("rows.csv", index=False)
    return rows


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("--subspaces 3", {"subspaces": 3, "rotated": False}),
        ("--subspaces 3 --rotate --metric cosine", {"rotated": True, "metric": "cosine"}),
        ("--stages 3", {"stages": 3, "beam": 5}),
    ],
)
@pytest.mark.parametrize("end", ["npy", "csv"])
def test_there_and_back(sh, X, options, shown, end):
    trained = sh(f"train rows.{end} -m 16 {options} -o book.npz")
    assert sh("info book.npz").items() >= (shown | {"n_clusters": 16, "rate": 1}).items()
    encoded = sh(f"encode book.npz rows.{end} -o codes.{end}")
    assert encoded["distortion"] == pytest.approx(trained["distortion"])
    sh(f"decode book.npz codes.{end} -o back.{end}")
    book = softvq.load("book.npz")
    if end == "npy":
        codes, back = np.load("codes.npy"), np.load("back.npy")
        assert codes.dtype == np.uint8
    else:
        codes = pd.read_csv("codes.csv")[["label_1", "label_2", "label_3"]]
        back = pd.read_csv("back.csv", index_col="name")
        assert back.index[7] == "doc7"
    np.testing.assert_array_equal(codes, book.encode(X))
    np.testing.assert_allclose(back, book.decode(codes), atol=1e-6)


def test_a_picture(sh, rng):
    pixels = rng.integers(256, size=(16, 16)).repeat(2, 0).repeat(2, 1).astype(np.uint8)
    Image.fromarray(pixels).save("grey.png")
    assert sh("train grey.png -m 16 --stages 2 -o book.npz")["bits_per_pixel"] == 0.5
    error = sh("encode book.npz grey.png -o codes.npy")["mse"]
    sh("decode book.npz codes.npy -o back.png")
    assert np.square(np.asarray(Image.open("back.png"), float) - pixels).mean() == error


def test_errors(sh, X):
    train = "train rows.npy -o book.npz"
    assert "give --subspaces" in sh.fails(f"{train} --rotate")
    assert "not allowed" in sh.fails(f"{train} --subspaces 2 --stages 2")
    assert "--method sa does not go" in sh.fails(f"{train} --stages 2 --method sa")
    assert "--subspaces must be at most" in sh.fails(f"{train} --subspaces 13")
    assert "-m 400 at most" in sh.fails(f"{train} --subspaces 2 -m 500")
    sh(f"{train} --subspaces 2 -m 400")
    np.save("far.npy", [[0, 1], [2, 400]])
    assert "row 2 holds 400" in sh.fails("decode book.npz far.npy -o back.npy")
    np.save("long.npy", [[0, 1, 2]])
    assert "2 a row" in sh.fails("decode book.npz long.npy -o back.npy")
    pd.DataFrame({f"label_{i}": [0, 1] for i in (1, 2, 3)}).to_csv("long.csv", index=False)
    assert "label_3" in sh.fails("decode book.npz long.csv -o back.npy")
