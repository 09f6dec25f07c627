"""train and encode on several files, folders, and Parquet files that are read in batches."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softvq
from softvq.cli._spool import Spool
from softvq.cli.formats.input_file import InputFile
from softvq.cli.formats.tables import read_batches
from tests.cli.conftest import advice


@pytest.fixture
def reals(rng):
    """Six clusters of 300 rows, one after the other."""
    return (rng.normal(0, 9, (6, 1, 5)) + rng.normal(size=(6, 300, 5))).reshape(-1, 5)


def frame(rows, start=0):
    table = pd.DataFrame(rows).add_prefix("x")
    return table.assign(name=[f"r{i + start}" for i in range(len(table))])


def test_files_sorted_by_cluster_give_the_codebook_of_one_fit(sh, reals):
    for at in range(6):
        Path(f"set/day={at}").mkdir(parents=True)
        part = frame(reals[300 * at :][:300], 300 * at)
        part.iloc[:, :: (-1) ** at].to_parquet(f"set/day={at}/part.parquet")
    part[:0].to_parquet("set/a-empty.parquet")
    Path("set/_temporary").mkdir()
    part.to_parquet("set/_temporary/part.parquet")
    Path("set/_SUCCESS").touch()
    vq = softvq.FloatVQ(6).fit(reals)
    assert sh("train set -m 6 -o book.npz --keep day")["n_rows"] == len(reals)
    assert list(sh.files()) == ["book.npz"]
    np.testing.assert_array_equal(softvq.load("book.npz").vectors, vq.cluster_centers_)
    assert sh("encode book.npz set -o labels.csv")["distortion"] == pytest.approx(vq.distortion_)
    labels = pd.read_csv("labels.csv")
    assert list(labels.iloc[-1][:2]) == [str(Path("set/day=5/part.parquet")), "r1799"]
    np.testing.assert_array_equal(labels["label"], vq.labels_)
    assert "overwrite the input" in sh.fails("encode book.npz set -o set/day=0/part.parquet")


@pytest.mark.parametrize("folder", ["lake", "lake/table", "lake/table/day=1"])
@pytest.mark.parametrize(("log", "kind"), [("_delta_log", "Delta"), (".hoodie", "Hudi")])
def test_the_superseded_files_of_a_table_are_not_read(sh, reals, folder, log, kind):
    for name in (log, "day=1"):
        Path("lake/table", name).mkdir(parents=True)
    for name in ("lake/table/day=1/old.parquet", "lake/table/day=1/new.parquet", "now.parquet"):
        frame(reals).to_parquet(name)
    assert f"table is a {kind} table" in sh.fails(f"train {folder} -m 6 -o book.npz")
    assert sh("train now.parquet -m 6 -o book.npz")["n_rows"] == len(reals)


def test_a_large_file_is_read_in_batches(sh, rng):
    rows = rng.integers(2, size=(9000, 1024)).astype(bool)
    pd.DataFrame({"v": list(rows)}, pd.RangeIndex(5, 18005, 2, name="n")).to_parquet("v.parquet")
    assert len(list(read_batches(InputFile(Path("v.parquet"))))) > 2
    vq = softvq.BinaryVQ(2).fit(rows)
    assert sh("train v.parquet -m 2 -o book.npz")["distortion"] == vq.distortion_
    sh("encode book.npz v.parquet -o labels.csv")
    expected = {"n": list(range(5, 18005, 2)), "label": list(vq.labels_)}
    assert pd.read_csv("labels.csv").to_dict("list") == expected
    pd.DataFrame({"v": [*rows[:-1], None]}).to_parquet("v.parquet")
    error = sh.fails("train v.parquet -m 2 -o book.npz")
    assert "row 9000," in error
    assert sh("train v.parquet -m 2 -o book.npz", *advice(error, "--drop-lines"))["n_rows"] == 8999


def test_formats_may_differ_and_gaps_take_the_mean_of_all_files(sh, reals):
    reals[::7, 2] = np.nan
    frame(reals[:600]).to_csv("a.csv", index=False)
    frame(reals[600:1200]).assign(name=7).to_parquet("b.parquet")
    np.save("c.npy", reals[1200:])
    line = "a.csv b.parquet c.npy --missing ignore --keep name"
    filled = np.where(np.isnan(reals), np.nanmean(reals, axis=0), reals)
    trained = sh(f"train {line} -m 6 -o book.npz")
    assert trained["distortion"] == pytest.approx(softvq.FloatVQ(6).fit(filled).distortion_)
    encoded = sh(f"encode book.npz {line} -o labels.parquet")
    assert encoded["gaps_filled"] == trained["gaps_filled"] == 258
    assert list(pd.read_parquet("labels.parquet")["name"][599:601]) == ["r599", "7"]


@pytest.mark.parametrize("gaps", [False, True])
def test_bits_in_several_files(sh, bits, gaps):
    rows = bits.astype(float)
    rows[-1, 0] = np.nan if gaps else 1
    for name, part in (("a.csv", rows[:20]), ("b.csv", rows[20:])):
        frame(part).to_csv(name, index=False)
    missing = "ignore" if gaps else "error"
    figures = sh(f"train a.csv b.csv -m 3 -o book.npz --missing {missing}")
    assert figures["distortion"] == softvq.BinaryVQ(3, missing=missing).fit(rows).distortion_


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="x3"), "lacks columns .*'x3'"),
        (lambda table: table.assign(x24=1), "data in 'x24'"),
        (lambda table: table.assign(later=1), "data in 'later'"),
        (lambda table: table.assign(x3="?!"), "holds '\\?!'"),
        (lambda table: table.replace(1, 0.7), "--as numbers"),
    ],
)
def test_columns_are_checked_across_files(sh, bits, change, cause):
    table = frame(bits * 1).assign(later=np.nan)
    table.to_csv("a.csv", index=False)
    change(table).to_csv("b.csv", index=False)
    assert re.search(f"b.csv: .*{cause}", sh.fails("train a.csv b.csv -m 3 -o book.npz"))


def test_packed_files_must_be_packed_alike(sh, bits):
    packed = np.packbits(bits, axis=1)
    np.save("a.npy", packed[:30])
    Path("b.hex").write_text("".join(f"{row.tobytes().hex()}\n" for row in packed[30:]))
    figures = sh("train a.npy b.hex --packed -m 3 -o book.npz")
    assert figures["distortion"] == softvq.BinaryVQ(3).fit(bits).distortion_
    np.save("signed.npy", packed.view(np.int8))
    np.save("short.npy", packed[:, :2])
    assert "not packed as" in sh.fails("train a.npy signed.npy --packed -m 3 -o book.npz")
    assert "16 components" in sh.fails("train a.npy short.npy --packed -m 3 -o book.npz")


@given(st.lists(st.tuples(st.integers(1, 5), st.sampled_from("?Bfd")), min_size=1), st.data())
def test_a_spool_reads_as_the_joined_array(shapes, data):
    parts = [(np.arange(3 * n).reshape(n, 3) / 7 + n).astype(dtype) for n, dtype in shapes]
    joined = np.concatenate(parts)
    spool = Spool(None, (3,), joined.dtype)
    for part in parts:
        spool.append(part)
    start = data.draw(st.integers(0, len(joined)))
    for index in (slice(start, start + data.draw(st.integers(0, 12))), 0, [len(joined) - 1, 0]):
        np.testing.assert_array_equal(spool[index], joined[index], strict=True)


def test_a_later_file_may_need_a_wider_type(sh, reals):
    parts = [reals[:600].astype(np.int16), reals[600:1200].astype(np.int16), reals[1200:]]
    for at, part in enumerate(parts):
        np.save(f"{at}.npy", part)
    sh("train 0.npy 1.npy 2.npy -m 6 -o book.npz")
    expected = softvq.FloatVQ(6).fit(np.concatenate(parts)).cluster_centers_
    np.testing.assert_array_equal(softvq.load("book.npz").vectors, expected)


def test_the_rows_of_many_files_are_never_held_together(sh, rng, monkeypatch):
    for at in range(40):
        np.save(f"{at}.npy", rng.normal(at % 2 * 9, 1, (2000, 8)))
    runs, read = [], Spool.__getitem__
    monkeypatch.setattr(Spool, "__getitem__", lambda *a: runs.append(len(r := read(*a))) or r)
    monkeypatch.setattr("softvq._data.stream.BLOCK_BYTES", 2**18)
    monkeypatch.setattr("softvq._data.opening.HELD_BYTES", 2**18)
    figures = sh("train -m 2 --method gla -o book.npz", *Path().glob("*.npy"))
    assert figures["cell_sizes"] == [40000, 40000]
    assert max(runs) < 8000
