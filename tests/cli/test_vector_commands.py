"""train, encode, decode and compare on arrays, hashes and tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import softvq


def write_markers(bits, path="markers.csv", words=("0", "1")):
    table = pd.DataFrame(np.where(bits, words[1], words[0])).add_prefix("m")
    table.insert(0, "plant", [f"{i:03d}" for i in range(len(bits))])
    table.insert(1, "site", "north")
    table.to_csv(path, index=False)
    return table


def write_lines(path, packed, head="", tail=""):
    rows = (row.tobytes().hex() + tail.format(i) + "\n" for i, row in enumerate(packed))
    Path(path).write_text(head + "".join(rows))


WRITERS = {
    "bits.npy": lambda path, bits: np.save(path, bits),
    "floats.npy": lambda path, bits: np.save(path, bits.astype(float)),
    "packed.npy": lambda path, bits: np.save(path, np.packbits(bits, axis=1)),
    "hashes.txt": lambda path, bits: write_lines(path, np.packbits(bits, axis=1)),
    "prints.fps": lambda path, bits: write_lines(
        path, np.packbits(bits, axis=1, bitorder="little"), "#FPS1\n#num_bits=24\n", "\tmol{}"
    ),
    "digits.csv": lambda path, bits: write_markers(bits, path),
    "words.csv": lambda path, bits: write_markers(bits, path, ("No", "YES")),
    "packed.csv": lambda path, bits: (
        pd.DataFrame(np.packbits(bits, axis=1)).add_prefix("byte").to_csv(path, index=False)
    ),
    "table.xlsx": lambda path, bits: pd.DataFrame(bits).to_excel(path),
    "lists.parquet": lambda path, bits: pd.DataFrame({"v": list(bits)}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_librarys_result(sh, bits, name):
    WRITERS[name](name, bits)
    vq = softvq.BinaryVQ(3).fit(bits)
    figures = sh(f"train {name} -m 3 -o book.npz" + " --packed" * name.startswith("packed"))
    assert figures["taken_as"] == "bits"
    assert (figures["distortion"], figures["inertia"]) == (vq.distortion_, vq.inertia_)
    assert (figures["n_clusters"], figures["rate"]) == (3, vq.codebook_.rate)
    np.testing.assert_array_equal(softvq.load("book.npz").bits, vq.cluster_centers_)

    for labels in ("labels.npy", "labels.csv"):
        assert sh(f"encode book.npz {name} -o {labels}")["distortion"] == vq.distortion_
        sh(f"decode book.npz {labels} -o back.npy")
        np.testing.assert_array_equal(
            np.load("back.npy"), softvq.load("book.npz").decode(vq.labels_)
        )
    np.testing.assert_array_equal(np.load("labels.npy"), vq.labels_)
    assert sh("info book.npz")["dim"] == 24


@pytest.mark.parametrize("name", ["bits.npy", "hashes.txt", "prints.fps", "words.csv"])
def test_a_codebook_encodes_other_formats_and_decodes_to_them(sh, bits, name):
    np.save("train.npy", bits)
    WRITERS[name](name, bits)
    expected = sh("train train.npy -m 3 -o book.npz")["distortion"]
    assert sh(f"encode book.npz {name} -o labels.xlsx")["distortion"] == expected
    back = f"back{Path(name).suffix}".replace(".txt", ".hex")
    sh(f"decode book.npz labels.xlsx -o {back}")
    assert sh(f"encode book.npz {back} -o again.npy")["distortion"] == 0


def test_packed_formats_of_different_bit_order_are_not_mixed(sh, bits):
    for name in ("packed.npy", "prints.fps"):
        WRITERS[name](name, bits)
    sh("train packed.npy --packed -m 3 -o book.npz")
    assert "--bitorder little" in sh.fails("encode book.npz prints.fps -o labels.csv")


@pytest.mark.parametrize("name", ["words.npy", "words.parquet"])
def test_a_column_of_64_bit_hashes(sh, name):
    words = np.random.default_rng(0).integers(2**64, size=20, dtype=np.uint64)
    np.save("words.npy", words)
    pd.DataFrame({"hash": words}).to_parquet("words.parquet")
    assert sh(f"train {name} --packed -m 20 -o book.npz")["dim"] == 64
    sh(f"encode book.npz {name} -o labels.npy")
    sh("decode book.npz labels.npy -o back.npy")
    np.testing.assert_array_equal(np.load("back.npy").ravel(), words, strict=True)


def test_bytes_are_never_guessed(sh, bits):
    np.save("bytes.npy", np.packbits(bits, axis=1))
    assert "--packed" in sh.fails("train bytes.npy -m 3 -o book.npz")
    assert sh("train bytes.npy -m 3 -o book.npz --as numbers")["taken_as"] == "numbers"


@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_real_vectors(sh, shape):
    np.save("x.npy", x := np.random.default_rng(0).normal(size=shape))
    vq = softvq.FloatVQ(4, method="lbg").fit(x)
    trained = sh("train x.npy -m 4 --method lbg -o book.npz --plot page.svg")
    assert trained["distortion"] == vq.distortion_
    encoded = sh("encode book.npz x.npy -o labels.csv")
    assert encoded["distortion"] == pytest.approx(vq.distortion_)
    sh("decode book.npz labels.csv -o back.csv")
    back = pd.read_csv("back.csv").drop(columns="row").to_numpy().reshape(shape)
    assert np.mean((back - x) ** 2) == pytest.approx(vq.distortion_)


def test_labels_come_out_beside_identifiers_as_typed(sh, bits):
    table = write_markers(bits).assign(label="=A1")
    table.to_csv("markers.csv", index=False)
    summary = sh.text("train markers.csv -m 3 -o book.npz")
    assert all(word in summary for word in ("m0", "bits", "plant", "distortion", "cell sizes"))
    sh("encode book.npz markers.csv -o labels.csv --drop site")
    labels = pd.read_csv("labels.csv", dtype=str)
    assert list(labels) == ["plant", "label", "softvq_label"]
    assert list(labels["plant"]) == list(table["plant"])
    assert set(labels["label"]) == {"'=A1"}
    sh("decode book.npz labels.csv -o back.csv")
    assert list(pd.read_csv("back.csv")) == ["plant", "label", *table.columns[2:-1]]


def test_columns_are_matched_by_name(sh, bits):
    table = write_markers(bits)
    expected = sh("train markers.csv -m 3 -o book.npz")["distortion"]
    table.iloc[:, ::-1].assign(extra=1).rename(columns=str.upper).to_csv("other.csv", index=False)
    assert sh("encode book.npz other.csv -o labels.csv")["distortion"] == expected
    table.to_csv("other.csv", index=False, header=False)
    assert sh("encode book.npz other.csv -o labels.csv")["distortion"] == expected
    assert "by their order" in sh.warnings
    table.rename(columns={"m7": "z"}).to_csv("other.csv", index=False)
    assert "'m7'" in sh.fails("encode book.npz other.csv -o labels.csv")


def test_a_row_number_is_not_data(sh):
    Path("t.csv").write_text("n,x\n" + "".join(f"{i},{i % 2}.5\n" for i in range(1, 21)))
    figures = sh("train t.csv -m 2 -o book.npz")
    assert (figures["columns"], figures["other_columns"]) == (["x"], ["n"])
    assert figures["distortion"] == 0
    assert "--use n" in sh.warnings
    assert sh("train t.csv -m 2 -o book.npz --use n")["columns"] == ["n", "x"]


@pytest.mark.parametrize(("cell", "advice"), [("?", "--missing ignore"), ("2", "--as numbers")])
def test_a_cell_that_is_not_a_bit_is_named_with_its_remedy(sh, bits, cell, advice):
    table = write_markers(bits)
    table.loc[4, "m7"] = cell
    table.to_csv("markers.csv", index=False)
    error = sh.fails("train markers.csv -m 3 -o book.npz")
    assert "row 5 (line 6), column 'm7'" in error
    assert advice in error
    trained = sh(f"train markers.csv -m 3 -o book.npz {advice}")
    encoded = sh("encode book.npz markers.csv -o labels.csv")
    assert encoded["distortion"] == pytest.approx(trained["distortion"])


def test_gaps_in_numbers_are_filled_with_the_training_mean(sh):
    Path("t.csv").write_text("x,y\n0.5,0\n0.5,10\n0.5,20\n0.5,\n")
    assert "--missing ignore" in sh.fails("train t.csv -m 3 -o book.npz")
    assert sh("train t.csv -m 3 -o book.npz --missing ignore")["gaps_filled"] == 1
    Path("new.csv").write_text("x,y\n0.5,20\n0.5,?\n")
    sh("encode book.npz new.csv -o labels.npy")
    assert softvq.load("book.npz").decode(np.load("labels.npy"))[:, 1].tolist() == [20, 10]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("0\n3\n", "row 2 holds 3"), ("-1\n", "row 1 holds -1"), ("label\n1\n1.5\n", "'1.5'")],
)
def test_bad_indices_are_refused(sh, bits, text, cause):
    softvq.BinaryCodebook(bits[:3]).save("book.npz")
    Path("labels.txt").write_text(text)
    assert cause in sh.fails("decode book.npz labels.txt -o back.npy")


def test_another_width_is_refused(sh, bits):
    softvq.BinaryCodebook(bits[:3, :20]).save("book.npz")
    np.save("bits.npy", bits)
    assert "24 components, the codebook's 20" in sh.fails("encode book.npz bits.npy -o l.npy")
    np.save("packed.npy", np.packbits(bits[:, :16], axis=1))
    assert "16 components" in sh.fails("encode book.npz packed.npy -o l.npy --packed")


def test_compare_runs_each_method_with_both_centroids(sh, bits):
    np.save("bits.npy", bits)
    results = sh("compare bits.npy -m 6 --plot methods.pdf")["results"]
    assert len(results) == 10
    for result in results:
        vq = softvq.BinaryVQ(6, method=result["method"], centroids=result["centroids"]).fit(bits)
        assert result["distortion"] == vq.distortion_
    assert Path("methods.pdf").read_bytes().startswith(b"%PDF")
    assert "mlbg" in sh.text("compare bits.npy -m 6 --as numbers --runs 2")


@pytest.mark.parametrize(
    ("name", "gaps", "expected"),
    [
        ("tables/rootrot.csv", False, (187, 56, "bits")),
        ("tables/bunias_orientalis.csv", True, (88, 210, "bits")),
        ("tables/house-votes-84.data", True, (435, 16, "bits")),
        ("tables/water-treatment.data", True, (527, 38, "numbers")),
        ("casc/eia.csv", False, (4092, 13, "numbers")),
    ],
)
def test_real_tables_need_only_what_the_error_names(sh, data_dir, name, gaps, expected):
    line = "train -m 4 -o book.npz"
    if gaps:
        assert "--missing ignore" in sh.fails(line, data_dir / name)
    trained = sh(line + " --missing ignore" * gaps, data_dir / name)
    assert (trained["n_rows"], trained["dim"], trained["taken_as"]) == expected
    encoded = sh("encode book.npz", data_dir / name, "-o", "labels.csv")
    assert encoded["distortion"] == pytest.approx(trained["distortion"])
    assert len(pd.read_csv("labels.csv")) == expected[0]
