"""The formats that vectors and records come in, and those that are not read."""

import gzip
import json
import pickle
import sqlite3
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import softvq
from tests.cli.conftest import advice

RNG = np.random.default_rng(0)
REALS = (RNG.normal(size=(3, 12))[np.arange(30) % 3] + RNG.normal(0, 0.2, (30, 12))).astype("f4")
BYTES = np.rint(REALS * 20 + 128).astype(np.uint8)
NAMES = [f"s{i}" for i in range(30)]


def write_vecs(name, rows):
    Path(name).write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows))


def write_bin(name, rows):
    Path(name).write_bytes(np.uint32(rows.shape).tobytes() + rows.tobytes())


def write_hdf5(name, **arrays):
    with h5py.File(name, "w") as file:
        for key, array in arrays.items():
            file.create_dataset(f"set/{key}", data=array, compression="gzip")


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def write_spark(name, rows):
    """Every other row is sparse, and has its zeros left out."""
    cells = [
        {"type": 0, "size": len(row), "indices": row.nonzero()[0], "values": row[row != 0]}
        if at % 2
        else {"type": 1, "size": None, "indices": None, "values": row}
        for at, row in enumerate(rows)
    ]
    pq.write_table(pa.table({"name": NAMES, "features": cells}), name)


WRITERS = {
    "x.fvecs": (write_vecs, REALS),
    "x.bvecs": (write_vecs, BYTES),
    "x.fbin": (write_bin, REALS),
    "x.u8bin": (write_bin, BYTES),
    "x.i8bin": (write_bin, BYTES.view(np.int8)),
    "x.h5": (lambda name, rows: write_hdf5(name, rows=rows, ids=np.arange(30)), REALS),
    "x.npz": (lambda name, rows: np.savez(name, rows=rows, ids=np.array(NAMES, object)), REALS),
    "lists.jsonl": (lambda n, rows: Path(n).write_text(json_lines(rows.tolist())), REALS * 1.0),
    "nested.jsonl.gz": (
        lambda name, rows: Path(name).write_bytes(
            gzip.compress(json_lines({"reply": {"v": v, "n": 3}} for v in rows.tolist()).encode())
        ),
        REALS,
    ),
    "x.dta": (lambda n, rows: pd.DataFrame(rows).add_prefix("x").to_stata(n), REALS),
    "spark.parquet": (write_spark, REALS.clip(0).astype(float)),
    "no-extension": (lambda name, rows: pd.DataFrame({"v": list(rows)}).to_parquet(name), REALS),
}


def check_trains_on(sh, data, rows, *options):
    figures = sh(f"train {data} -m 3 -o book.npz", *options)
    vq = softvq.FloatVQ(3).fit(rows)
    assert (figures["n_rows"], figures["dim"]) == rows.shape
    assert figures["distortion"] == pytest.approx(vq.distortion_, rel=1e-5)
    again = [] if "--dtype" in options else options
    encoded = sh(f"encode book.npz {data} -o labels.csv", *again)
    assert encoded["distortion"] == pytest.approx(vq.distortion_, rel=1e-5)
    return pd.read_csv("labels.csv", dtype=str)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_librarys_result(sh, name):
    write, rows = WRITERS[name]
    write(name, rows)
    check_trains_on(sh, name, rows)


@pytest.mark.parametrize("name", ["x.fvecs", "x.bvecs", "x.fbin", "x.h5", "x.npz", "x.dta"])
def test_a_file_that_was_cut_short_is_refused(sh, name):
    write, rows = WRITERS[name]
    write(name, rows)
    Path(name).write_bytes(Path(name).read_bytes()[:-70])
    assert f"{name}: " in sh.fails(f"train {name} -m 3 -o book.npz")


@pytest.mark.parametrize(("name", "write"), [("x.hdf5", write_hdf5), ("x.npz", np.savez)])
def test_of_several_matrices_the_user_names_one(sh, name, write):
    write(name, test=REALS[:5], train=REALS, neighbors=np.ones((5, 3), int))
    error = sh.fails(f"train {name} -m 3 -o book.npz")
    check_trains_on(sh, name, REALS, *advice(error, "--array"))


def test_a_large_hdf5_file_is_read_in_batches(sh, rng):
    rows = np.tile(rng.normal(size=(3, 1024)), (1500, 1))
    with h5py.File("x.h5", "w") as file:
        file["rows"] = rows
    assert sh("train x.h5 -m 3 -o book.npz")["cell_sizes"] == [1500] * 3
    sh("encode book.npz x.h5 -o labels.csv")
    assert pd.read_csv("labels.csv")["row"].tolist() == list(range(1, 4501))


def test_a_matrix_of_labels_is_not_taken_for_the_data_beside_it(sh):
    np.savez("x.npz", pictures=REALS.reshape(30, 3, 4), labels=np.eye(3)[np.arange(30) % 3])
    assert "pictures (30, 3, 4)" in sh.fails("train x.npz -m 3 -o book.npz")


def test_archives_that_hold_no_rows_say_so(sh):
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(REALS))
    assert "no dense matrix" in sh.fails("train sparse.npz -o book.npz")
    softvq.FloatCodebook(REALS).save("saved.npz")
    assert "a codebook, not data" in sh.fails("train saved.npz -o book.npz")


def test_json_lines_keep_their_labels_as_typed_and_name_a_bad_line(sh):
    records = [{"day": f"2024-03-{i + 1:02}", "v": v} for i, v in enumerate(REALS.tolist())]
    Path("x.json").write_text(
        "\n" + json_lines([*records[:4], {"day": "2024-04-01"}, *records[4:]])
    )
    error = sh.fails("train x.json -m 3 -o book.npz")
    assert "row 5 (line 6)" in error
    labels = check_trains_on(sh, "x.json", REALS, *advice(error, "--drop-lines"))
    assert labels["day"].tolist() == [record["day"] for record in records]
    Path("x.json").write_text(json.dumps(records))
    assert "reads JSON Lines" in sh.fails("train x.json -m 3 -o book.npz")


@pytest.mark.parametrize("bad", ['{"v": [1, 2],}', '{"v": [1, 2]} {"v": [3, 4]}', '{"v":\n[1, 2]}'])
def test_a_line_that_is_not_one_json_object_is_named(sh, bad):
    Path("x.jsonl").write_text(json_lines({"v": v} for v in REALS[:, :2].tolist()) + bad)
    assert "line 31 is not one valid JSON" in sh.fails("train x.jsonl -m 3 -o book.npz")


def test_a_stata_file_gives_the_release_that_its_csv_does(sh, rng):
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 80, 40).astype("i4"),
            "region": pd.Categorical(rng.choice(["north", "south", "east"], 40)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=40), "D"),
        }
    )
    table.to_csv("t.csv", index=False)
    table.to_stata("t.dta", write_index=False, convert_dates={"day": "td"})
    for name in ("t.csv", "t.dta"):
        sh(f"anonymize {name} --category region -o {name}.csv")
    assert Path("t.dta.csv").read_text() == Path("t.csv.csv").read_text()


@pytest.mark.parametrize("name", ["x.pkl", "x.sqlite", "x.feather", "x.xml", "x.sdf", "x.unheard"])
def test_a_format_that_is_not_read_is_called_that(sh, name):
    if name == "x.sqlite":
        pd.DataFrame(REALS).to_sql("rows", database := sqlite3.connect(name))
        database.close()
    elif name == "x.feather":
        pd.DataFrame(REALS).add_prefix("x").to_feather(name)
    else:
        Path(name).write_bytes(b"a,b\n1,2\n" if name in ("x.xml", "x.sdf") else pickle.dumps(REALS))
    assert f"does not read {Path(name).suffix} files" in sh.fails(f"train {name} -o book.npz")


@pytest.mark.parametrize(("end", "write"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_another_format_under_the_name_of_text_is_not_tried_as_text(sh, end, write):
    getattr(pd.DataFrame(REALS).add_prefix("x"), write)(f"t.{end}", index=False)
    Path("t.csv").write_bytes(Path(f"t.{end}").read_bytes())
    assert "not text, whatever its name says" in sh.fails("train t.csv -o book.npz")
    check_trains_on(sh, f"t.{end}", REALS)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8"])
def test_bytes_are_the_numbers_that_dtype_says(sh, dtype):
    rows = (BYTES if dtype == "uint8" else REALS).astype(dtype)
    pq.write_table(pa.table({"v": [row.tobytes() for row in rows]}), "t.parquet")
    for options in ("", "--method lbg", "--metric cosine"):
        error = sh.fails(f"train t.parquet -m 3 -o book.npz {options}")
        assert "--dtype float32" in error
        assert "--as numbers" not in error
    check_trains_on(sh, "t.parquet", rows, "--dtype", dtype)
    pd.DataFrame({"v": [f"\\x{row.tobytes().hex()}" for row in rows]}).to_csv("t.csv", index=False)
    check_trains_on(sh, "t.csv", rows, "--dtype", dtype)


def test_bytes_may_be_bits_or_one_number_each(sh):
    pq.write_table(pa.table({"v": [row.tobytes() for row in BYTES]}), "t.parquet")
    assert sh("train t.parquet -m 3 -o book.npz --packed")["dim"] == 96
    assert sh("train t.parquet -m 3 -o book.npz --as numbers")["dim"] == 12
    assert sh("encode book.npz t.parquet -o labels.npy")["n_rows"] == 30
    assert "not float64s" in sh.fails("train t.parquet -m 3 -o book.npz --dtype float64")
    np.save("x.npy", REALS)
    assert "applies only" in sh.fails("train x.npy -m 3 -o book.npz --dtype float32")


def test_a_permuted_tensor_is_read_as_numpy_shows_it(sh):
    tensors = np.ascontiguousarray(REALS.reshape(30, 2, 3, 2).transpose(0, 2, 3, 1))
    stored = tensors.transpose(0, 3, 1, 2)
    kind = pa.fixed_shape_tensor(pa.float32(), tensors.shape[1:], permutation=[2, 0, 1])
    flat = pa.FixedSizeListArray.from_arrays(tensors.ravel(), 12)
    pq.write_table(pa.table({"v": pa.ExtensionArray.from_storage(kind, flat)}), "t.parquet")
    sh("train t.parquet -m 3 -o book.npz")
    expected = softvq.FloatVQ(3).fit(stored.reshape(30, -1)).cluster_centers_
    np.testing.assert_array_equal(softvq.load("book.npz").vectors, expected)
    library = softvq.FloatVQ(3).fit(pq.read_table("t.parquet"))
    np.testing.assert_array_equal(library.cluster_centers_, expected)


def test_every_file_of_a_folder_is_read_or_named(sh):
    Path("set").mkdir()
    for at, name in enumerate(["a.parquet", "b-c000", "c.snappy.parquet"]):
        pd.DataFrame({"v": list(REALS[10 * at :][:10])}).to_parquet(f"set/{name}")
    Path("set/_SUCCESS").touch()
    check_trains_on(sh, "set", REALS)
    for stray in ("README.txt", "notes.md", "summary.csv"):
        Path("set", stray).write_text("a,b\n1,2\n")
        assert stray in sh.fails("train set -m 3 -o book.npz")
        Path("set", stray).unlink()
    Path("set/d.parquet").symlink_to("not-fetched")
    assert "d.parquet links to a file that is missing" in sh.fails("train set -m 3 -o book.npz")


@pytest.mark.parametrize("end", ["parquet", "csv"])
def test_partitions_are_columns_as_in_the_flat_file(sh, end):
    table = pd.DataFrame(REALS).add_prefix("x")
    keys = [("0", "a%2Fb", "0"), ("0.5", "a%2Fb", "1"), ("5", "__HIVE_DEFAULT_PARTITION__", "2")]
    for at, (dose, site, user) in enumerate(keys):
        (folder := Path(f"set/dose={dose}/site={site}/user_id={user}")).mkdir(parents=True)
        getattr(table[10 * at :][:10], f"to_{end}")(folder / f"part.{end}", index=False)
    labels = check_trains_on(sh, "set", np.c_[REALS, np.repeat([0, 0.5, 5], 10)])
    assert labels["site"].fillna("")[::10].tolist() == ["a/b", "a/b", ""]
    assert labels["user_id"][::10].tolist() == ["0", "1", "2"]


def test_an_index_that_pandas_stored_as_a_range_names_the_rows(sh):
    index = pd.RangeIndex(1000, 1090, 3, name="sample")
    pd.DataFrame(REALS, index).add_prefix("x").to_parquet("t.parquet")
    assert check_trains_on(sh, "t.parquet", REALS)["sample"].tolist() == list(map(str, index))
    pq.write_table(pq.read_table("t.parquet")[5:], "t.parquet")
    assert list(check_trains_on(sh, "t.parquet", REALS[5:])) == ["row", "label"]


def test_each_of_several_flat_arrays_is_one_vector(sh):
    Path("set").mkdir()
    for at, row in enumerate(REALS):
        np.save(f"set/{at:02}.npy", row)
    labels = check_trains_on(sh, "set", REALS)
    sh("encode book.npz set/07.npy -o one.npy")
    assert np.load("one.npy").tolist() == [int(labels["label"][7])]
    sh("train set/00.npy -m 3 -o scalars.npz")
    assert sh("encode scalars.npz set -o all.npy")["n_rows"] == REALS.size


def test_several_flat_arrays_of_hashes_hold_one_a_row(sh, rng):
    for name in ("a.npy", "b.npy"):
        np.save(name, rng.integers(2**64, size=20, dtype=np.uint64))
    figures = sh("train a.npy b.npy --packed -m 3 -o book.npz")
    assert (figures["n_rows"], figures["dim"]) == (40, 64)


def test_infinity_is_kept_in_a_workbook(sh):
    table = pd.DataFrame(REALS[:3]).add_prefix("x").assign(ratio=[np.inf, -np.inf, 1.5])
    table.to_parquet("t.parquet")
    sh("train t.parquet -m 2 -o book.npz --keep ratio")
    sh("encode book.npz t.parquet -o labels.xlsx")
    cells = openpyxl.load_workbook("labels.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["ratio", "inf", "-inf", 1.5]
