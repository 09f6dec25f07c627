"""Whoever follows the advice of an error or a warning gets the right result."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import softvq
from tests.cli.conftest import advice

TRAIN = "train -m 3 -o book.npz"


def save(name, values, **others):
    table = pd.DataFrame(values).add_prefix("m").assign(**others)
    table.rename(index="p{}".format).rename_axis("plant").to_csv(name)
    return name


def test_stray_quotes_never_publish_records_in_a_kept_cell(sh, rng):
    notes = ["ok", '"felt dizzy', "ok", "ok", "5'11\"", *["ok"] * 15]
    rows = (f"Person {i}\t{note}\t{rng.integers(20, 80)}\n" for i, note in enumerate(notes))
    Path("t.tsv").write_text("name\tnote\tage\n" + "".join(rows))
    line = "anonymize t.tsv --drop name --keep note -o out.csv"
    error = sh.fails(line)
    assert sh.fails(line, "--keep-lines") == error
    sh(line, *re.findall(r"--[a-z-]+", error))
    assert sorted(pd.read_csv("out.csv")["note"]) == sorted(notes)


def test_lines_are_dropped_from_the_named_file_only(sh, bits):
    save("a.csv", bits[:30] * 1)
    Path("b c.csv").write_text(Path(save("b.csv", bits[30:] * 1)).read_text() + "End of list\n")
    error = sh.fails(TRAIN, "a.csv", "b c.csv")
    assert "--drop-lines 'b c.csv:32'" in error
    assert sh(TRAIN, "a.csv", "b c.csv", "--drop-lines", "b c.csv:32")["n_rows"] == 60
    assert "name one of the files" in sh.fails(TRAIN, "a.csv", "b c.csv", "--drop-lines", "32")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_total_is_named_in_every_kind_of_table(sh, rng, name):
    rows = rng.integers(10, 900, (20, 3))
    table = pd.DataFrame(np.r_[rows, [rows.sum(axis=0)]], columns=list("abc"))
    write = {"t.xlsx": table.to_excel, "t.parquet": table.to_parquet}.get(name, table.to_csv)
    write(name, index=False)
    error = sh.fails(TRAIN, name)
    figures = sh(TRAIN, name, *advice(error, "--drop-lines"))
    assert figures["distortion"] == softvq.FloatVQ(3).fit(rows).distortion_
    assert sh(TRAIN, name, "--keep-lines")["n_rows"] == 21
    assert sh(TRAIN, name, "--keep-totals")["n_rows"] == 21


def test_units_that_look_like_a_second_header(sh):
    Path("t.csv").write_text("a,b\nkg,cm\n" + "".join(f"{i % 7}.5,{i % 5}.25\n" for i in range(20)))
    figures = sh(TRAIN, "t.csv", *advice(sh.fails(TRAIN, "t.csv"), "--drop-lines"))
    assert (figures["columns"], figures["n_rows"]) == (["a", "b"], 20)


@pytest.mark.parametrize("rate", [0.5, 0.003], ids=["common", "rare"])
@pytest.mark.parametrize("line", ["dendrogram -o tree.nwk", f"{TRAIN} --metric tanimoto"])
def test_dosages_are_not_offered_as_gaps(sh, bits, rng, line, rate):
    dosages = bits + 1 * (bits & (rng.random(bits.shape) < rate))
    error = sh.fails(line, save("t.csv", dosages))
    assert "takes only bits" in error
    assert "--na" not in error
    figures = sh(TRAIN, "t.csv", *advice(error, "--as"))
    assert figures["distortion"] == softvq.FloatVQ(3).fit(dosages).distortion_


@pytest.mark.parametrize("options", ["--metric tanimoto", "--centroids medoid", "--metric hamming"])
@pytest.mark.parametrize("missing", ["", "--missing ignore"])
def test_a_blank_row_is_left_out_whatever_the_metric(sh, bits, options, missing):
    expected = sh(f"{TRAIN} {options}", save("whole.csv", bits * 1))["distortion"]
    save("t.csv", np.insert(bits.astype(float), 7, np.nan, axis=0))
    assert sh(f"{TRAIN} t.csv {options} {missing}")["distortion"] == pytest.approx(expected)
    assert "row 8 is all gaps" in sh.warnings
    assert sh("encode book.npz t.csv -o labels.csv")["distortion"] == pytest.approx(expected)
    assert pd.read_csv("labels.csv")["label"].isna().tolist() == [at == 7 for at in range(61)]


@pytest.mark.parametrize("options", ["--metric tanimoto", "--centroids medoid"])
def test_a_gap_where_none_can_be_ignored(sh, bits, options):
    rows = bits.astype(float)
    rows[7, np.argmin(bits[7])] = np.nan
    expected = sh(f"{TRAIN} {options}", save("whole.csv", bits * 1))["distortion"]
    error = sh.fails(f"{TRAIN} {options}", save("t.csv", rows))
    assert f"{options} takes only rows without gaps" in error
    assert sh(f"{TRAIN} t.csv {options}", *advice(error, "--zero"))["distortion"] == expected
    assert sh(f"{TRAIN} t.csv", *advice(error, "--missing"))["n_rows"] == 60


@pytest.mark.parametrize("name", ["t.csv", "t.hex"])
def test_hashes_that_lost_their_leading_zeros(sh, rng, name):
    words = rng.integers(2**64, size=80, dtype=np.uint64)
    words[5] = 0xABC
    Path(name).write_text("hash\n" * (name == "t.csv") + "".join(f"{w:x}\n" for w in words))
    error = sh.fails(TRAIN, name)
    assert "leading zeros" in error
    expected = softvq.BinaryVQ(3, packed=True).fit(words).distortion_
    assert sh(TRAIN, name, *advice(error, "--n-bits"))["distortion"] == expected
    assert sh(f"encode book.npz {name} -o labels.npy")["distortion"] == expected


def test_a_hash_that_was_cut_short_is_not_padded(sh):
    Path("t.hex").write_text(
        "0123456789abcdef\nfedcba9876543210\nfedcba98765432\n00ffeeddccbbaa99\n"
    )
    error = sh.fails(TRAIN, "t.hex", "--n-bits", "64")
    assert sh(TRAIN, "t.hex", *advice(error, "--drop-lines"))["n_rows"] == 3


def test_fingerprints_get_a_word_on_tanimoto(sh, bits):
    rows = np.packbits(bits, axis=1, bitorder="little")
    Path("t.fps").write_text("#FPS1\n" + "".join(f"{row.tobytes().hex()}\tm\n" for row in rows))
    assert sh(TRAIN, "t.fps")["metric"] == "hamming"
    assert sh(TRAIN, "t.fps", *advice(sh.warnings, "--metric"))["metric"] == "jaccard"
    for options in ("--metric hamming", "--method pnn"):
        sh(f"{TRAIN} t.fps {options}")
        assert not sh.warnings


def test_keys_in_the_other_bit_order_keep_their_bits(sh, bits):
    np.save("keys.npy", np.packbits(bits[:, :23], axis=1, bitorder="little"))
    line = f"{TRAIN} keys.npy --packed --n-bits 23"
    sh(line, *advice(sh.fails(line).rpartition("pass")[2], "--bitorder"))
    expected = softvq.BinaryVQ(3).fit(bits[:, :23]).cluster_centers_
    np.testing.assert_array_equal(softvq.load("book.npz").bits, expected)
