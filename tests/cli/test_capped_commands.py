"""--max-cell-size, in train and in encode."""

import numpy as np
import pandas as pd
import pytest

import softvq


@pytest.fixture
def crowded(sh, rng):
    """Two files of named rows, three quarters of which lie in one cluster."""
    rows = rng.normal(size=(200, 3)) + 8 * (np.arange(200)[:, None] % 4 == 0)
    table = pd.DataFrame(rows, columns=list("xyz")).assign(name=[f"r{i}" for i in range(200)])
    table[:120].to_csv("a.csv", index=False)
    table[120:].to_csv("b.csv", index=False)
    return rows


def test_training_and_encoding_keep_to_the_cap_over_all_files(sh, crowded):
    trained = sh("train a.csv b.csv -m 2 --max-cell-size 110 -o book.npz")
    assert sorted(trained["cell_sizes"]) == [90, 110]
    assert sh("info book.npz")["max_cell_size"] == 110
    sh("encode book.npz a.csv b.csv -o labels.csv")
    assert "trained for 110; add --max-cell-size" in sh.warnings
    encoded = sh("encode book.npz a.csv b.csv --max-cell-size 110 --distance -o labels.csv")
    assert not sh.warnings
    assert encoded["inertia"] == pytest.approx(trained["inertia"], rel=1e-3)
    table = pd.read_csv("labels.csv")
    assert table["label"].value_counts().max() == 110
    gaps = crowded - softvq.load("book.npz").decode(table["label"])
    np.testing.assert_allclose(table["distance"], np.linalg.norm(gaps, axis=1))


def test_a_row_of_gaps_takes_no_place(sh, bits):
    table = pd.DataFrame(1.0 * bits).add_prefix("m").assign(name=[f"r{i}" for i in range(60)])
    table.iloc[7, :-1] = np.nan
    table.to_csv("bits.csv", index=False)
    sh("train bits.csv -m 59 --missing ignore -o book.npz")
    sh("encode book.npz bits.csv --max-cell-size 2 -o labels.csv")
    labels = pd.read_csv("labels.csv")["label"]
    assert labels.isna().tolist() == [row == 7 for row in range(60)]
    assert labels.value_counts().max() <= 2


def test_errors_name_the_option(sh, crowded, bits):
    assert "--max-cell-size must be at least 60" in sh.fails(
        "train a.csv -m 2 --max-cell-size 59 -o b.npz"
    )
    assert "does not go with" in sh.fails("train a.csv --stages 2 --max-cell-size 9 -o b.npz")
    sh("train a.csv --subspaces 3 -m 4 -o code.npz")
    assert "one label a row" in sh.fails("encode code.npz a.csv --max-cell-size 99 -o l.csv")
    np.save("bits.npy", bits)
    medoids = "train bits.npy -m 4 --centroids medoid -o medoids.npz"
    assert "give it to encode" in sh.fails(f"{medoids} --max-cell-size 15")
    sh(medoids)
    assert sh("encode medoids.npz bits.npy --max-cell-size 15 -o l.csv")["cell_sizes"] == [15] * 4
