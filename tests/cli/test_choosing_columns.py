"""The rule for which columns are data. Every refusal's advice is followed, and must work."""

import base64
import gzip
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import softvq
from tests.cli.conftest import advice

N = 60
RNG = np.random.default_rng(0)
BITS = (RNG.random((3, 64)) < 0.5)[np.arange(N) % 3] ^ (RNG.random((N, 64)) < 0.08)
BYTES = np.packbits(BITS, axis=1)
WORDS = BYTES.view(">u8")[:, 0].astype(np.uint64)
HEXES = [row.tobytes().hex() for row in BYTES]
REALS = (RNG.normal(size=(3, 12))[np.arange(N) % 3] + RNG.normal(0, 0.2, (N, 12))).round(4)
MARKS = BITS[:, :20].astype(int)
GENOTYPES = MARKS + BITS[:, 20:40]
GAPS = RNG.random(MARKS.shape) < 0.1
NAMES, YEARS = [f"s{i}" for i in range(N)], RNG.integers(1990, 2020, N)
DIGESTS = [hashlib.md5(name.encode()).hexdigest() for name in NAMES]


def save(name, columns, **options):
    if name.endswith(".parquet"):
        pq.write_table(pa.table(columns), name)
    else:
        separator = "\t" if name.endswith(".tsv") else ","
        pd.DataFrame(columns).to_csv(name, index=False, sep=separator, **options)
    return name


def markers(values, **others):
    return {"sample": NAMES, **others, **{f"L{j}": column for j, column in enumerate(values.T)}}


def train(sh, name, *options):
    return sh(f"train {name} -m 3 -o book.npz", *options)


def refusal(sh, name, *options):
    return sh.fails(f"train {name} -m 3 -o book.npz", *options)


def check_reads_as(sh, name, expected, *options):
    """The file trains to the library's codebook, encodes, and decodes to a table that encodes."""
    figures = train(sh, name, *options)
    book = softvq.load("book.npz")
    if figures["taken_as"] == "bits":
        vq = softvq.BinaryVQ(3, missing="ignore" if np.isnan(expected).any() else "error")
        np.testing.assert_array_equal(book.bits, vq.fit(expected).cluster_centers_)
    else:
        np.testing.assert_allclose(
            book.vectors, (vq := softvq.FloatVQ(3).fit(expected)).cluster_centers_
        )
    header = [option for option in options if option == "--header"]
    sh(f"encode book.npz {name} -o labels.csv", *header)
    np.testing.assert_array_equal(pd.read_csv("labels.csv")["label"], vq.labels_)
    sh("decode book.npz labels.csv -o back.csv")
    assert sh("encode book.npz back.csv -o again.npy")["distortion"] < 1e-12
    return figures


def spelled(spell, rows):
    return [spell(row) for row in rows]


VECTORS = {
    "json.csv": (spelled(lambda x: str(x.tolist()), REALS), REALS),
    "printed.csv": (spelled(str, REALS), REALS),
    "repr.csv": (spelled(repr, REALS), REALS),
    "scalars.csv": (spelled(lambda x: str(list(x)), REALS), REALS),
    "braces.tsv": (spelled(lambda x: "{" + ",".join(map(str, x)) + "}", REALS), REALS),
    "bare.tsv": (spelled(lambda x: ",".join(map(str, x)), REALS), REALS),
    "lists.parquet": (list(REALS), REALS),
    "tensors.parquet": (pa.FixedShapeTensorArray.from_numpy_ndarray(REALS), REALS),
    "flags.parquet": (BITS.tolist(), BITS),
    "strings.csv": (spelled(lambda row: "".join(map(str, row * 1)), BITS), BITS),
    "hex.csv": (spelled(str.upper, HEXES), BITS),
    "odd.csv": (spelled(lambda text: "0x" + text[:-1], HEXES), BITS[:, :60]),
    "bytea.tsv": (spelled(lambda text: "\\x" + text, HEXES), BITS),
    "hex.parquet": (spelled(str.encode, HEXES), BITS),
}


@pytest.mark.parametrize("name", VECTORS)
def test_a_column_of_vectors_is_the_data(sh, name):
    cells, expected = VECTORS[name]
    save(name, {"year": YEARS, "v": cells, "title": NAMES})
    figures = check_reads_as(sh, name, expected)
    assert (figures["columns"], figures["other_columns"]) == (["v"], ["year", "title"])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([f"{i},{row.tolist()}" for i, row in enumerate(REALS)], REALS),
        ([f"{i}\t{row.tolist()}".replace(" ", "") for i, row in enumerate(REALS)], REALS),
        ([str(row.tolist()) for row in REALS], REALS),
        ([f"{text},{i % 50},{i}.jpg" for i, text in enumerate(HEXES)], BITS),
        ([f"{text}  {i}.jpg" for i, text in enumerate(HEXES)], BITS),
        (["".join(map(str, row * 1)) for row in BITS], BITS),
    ],
)
def test_vectors_need_no_header_and_no_quotes(sh, lines, expected):
    Path("v.txt").write_text("\n".join(lines))
    assert check_reads_as(sh, "v.txt", expected)["n_rows"] == N


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("signed.csv", WORDS.view(np.int64)),
        ("unsigned.csv", WORDS),
        ("signed.parquet", WORDS.view(np.int64)),
        ("lists.parquet", BYTES.tolist()),
        ("signed_lists.parquet", BYTES.view(np.int8).tolist()),
        ("lists.csv", spelled(str, BYTES.tolist())),
    ],
)
def test_bytes_and_words_are_never_guessed(sh, name, cells):
    save(name, {"file": NAMES, "h": cells, "year": YEARS})
    error = refusal(sh, name)
    assert "--packed" in error
    assert "--as numbers" in error
    check_reads_as(sh, name, BITS, "--packed")
    assert train(sh, name, "--as", "numbers")["taken_as"] == "numbers"


def test_a_codebook_of_words_encodes_hex_and_words_of_the_other_sign(sh):
    expected = train(sh, save("a.csv", {"h": WORDS}), "--packed")["distortion"]
    for cells in (HEXES, WORDS.view(np.int64)):
        save("b.csv", {"h": cells})
        assert sh("encode book.npz b.csv -o l.npy")["distortion"] == expected


def test_numbered_columns_of_words_are_one_hash(sh):
    save("t.csv", {"h0": WORDS, "h1": WORDS.view(np.int64)})
    check_reads_as(sh, "t.csv", np.tile(BITS, 2), "--packed")


def test_a_few_rows_are_read_as_the_training_rows_were(sh):
    train(sh, save("t.csv", {"h": HEXES}))
    save("one.csv", {"h": ["0000000010110001"]})
    sh("encode book.npz one.csv -o l.csv --distance")
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("0000000010110001"), np.uint8))
    assert (
        pd.read_csv("l.csv")["distance"][0] == (softvq.load("book.npz").bits != bits).sum(1).min()
    )


@pytest.mark.parametrize(
    ("name", "cells", "eighth", "cause"),
    [
        ("t.parquet", list(REALS), None, "has no vector"),
        ("t.parquet", list(REALS), REALS[0, 1:], "same length"),
        ("t.csv", HEXES, "", "has no vector"),
        ("t.csv", HEXES, HEXES[0][1:], "same length"),
        ("t.csv", HEXES, "unreadable", "not hex"),
        ("t.csv", spelled(str, REALS), str(REALS[0]).replace(".", "?", 1), "plain numbers"),
        ("t.csv", spelled(str, WORDS), str(2**64), "64 bits"),
    ],
)
def test_a_bad_vector_is_named_and_never_passed_over(sh, name, cells, eighth, cause):
    error = refusal(sh, save(name, {"v": [*cells[:7], eighth, *cells[8:]], "year": YEARS}))
    assert "row 8" in error
    assert cause in error
    assert train(sh, name, "--columns", "year")["dim"] == 1


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_hashes_that_were_rounded_to_real_numbers_are_not_trained_on(sh, name):
    assert "rounded" in refusal(sh, save(name, {"h": WORDS.astype(float), "file": NAMES}))
    assert train(sh, name, "--as", "numbers")["dim"] == 1


def test_an_empty_column_is_not_passed_over_in_silence(sh):
    save("t.parquet", {"v": pa.nulls(N, pa.list_(pa.float32())), "year": YEARS})
    assert "'v'" in refusal(sh, "t.parquet")
    train(sh, save("t.csv", {"v": "", "year": YEARS}))
    assert "empty: 'v'" in sh.warnings


def test_long_integers_that_are_numbers_do_not_displace_other_numbers(sh):
    save("t.parquet", {"time": 17 * 10**17 + np.arange(N) * 10**9, "x": REALS[:, 0]})
    assert train(sh, "t.parquet", *advice(refusal(sh, "t.parquet"), "--as"))["columns"] == ["x"]


def test_a_short_bit_string_is_not_taken_for_packed_bytes(sh):
    train(sh, save("t.csv", {"h": HEXES}))
    save("short.csv", {"s": ["".join(map(str, row[:8] * 1)) for row in BITS]})
    assert "8 components" in sh.fails("encode book.npz short.csv -o l.npy")


def test_of_several_vectors_the_user_names_one(sh):
    save("t.csv", {"phash": HEXES, "dhash": HEXES[::-1]})
    check_reads_as(sh, "t.csv", BITS, *advice(refusal(sh, "t.csv"), "--columns"))


def test_a_key_in_hex_does_not_displace_measurements(sh):
    measured = {"a": REALS[:, 0], "b": REALS[:, 1]}
    check_reads_as(sh, save("t.csv", {"user_id": DIGESTS, **measured}), REALS[:, :2])
    error = refusal(sh, save("t.csv", {"user": DIGESTS, **measured}))
    check_reads_as(sh, "t.csv", REALS[:, :2], *advice(error.rpartition(" or ")[2], "--columns"))


def test_a_digest_beside_one_measurement_is_in_doubt(sh):
    error = refusal(sh, save("t.csv", {"user": DIGESTS, "spent": REALS[:, 0]}))
    assert "--columns user or --columns spent" in error
    save("t.csv", {"phash": DIGESTS, "quality": YEARS})
    assert sh("train t.csv -m 2 -o book.npz")["dim"] == 128


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: base64.b64encode(row.astype("f4").tobytes()).decode(),
        lambda row: np.packbits(row).tobytes().hex(":"),
        lambda row: repr(np.packbits(row).tobytes()),
        lambda row: f"B'{''.join(str(int(bit)) for bit in row)}'",
        lambda row: str(row.astype(bool).tolist()),
        lambda row: " ".join(map(str, row[:4] - 0.5)),
    ],
)
def test_vectors_that_cannot_be_read_are_not_passed_over(sh, spell):
    error = refusal(sh, save("t.csv", {"name": NAMES, "year": YEARS, "v": list(map(spell, BITS))}))
    assert "'v' seems to hold vectors" in error
    check_reads_as(sh, "t.csv", YEARS[:, None], *advice(error, "--columns"))


def test_vectors_that_were_printed_in_part_say_so(sh):
    assert "cut short" in refusal(sh, save("t.csv", {"emb": list(RNG.random((20, 1001)))}))


def test_a_column_of_totals_is_not_transposed_into_a_vector(sh):
    counts = RNG.poisson(20, (N, 6))
    save("t.csv", markers(counts) | {"all": counts.sum(axis=1)})
    assert "--drop=all" in sh.fails("train t.csv -m 2 -o book.npz --transpose")
    assert sh("train t.csv -m 2 -o book.npz --transpose --drop=all")["n_rows"] == 6


def test_a_row_without_a_cosine_is_counted_from_one(sh):
    save("good.csv", markers(REALS))
    save("t.csv", markers(REALS * (np.arange(N) != 7)[:, None]))
    assert "t.csv: row 8 is all zeros" in sh.fails("train t.csv -m 2 --metric cosine -o book.npz")
    sh("train good.csv -m 2 --metric cosine -o book.npz")
    assert "t.csv: row 8 is all zeros" in sh.fails("encode book.npz t.csv -o labels.csv")


def test_codes_that_only_look_like_vectors_are_labels(sh):
    codes = {"code": [f"AB{i:06}" for i in range(N)], "day": pd.date_range("2020", periods=N)}
    check_reads_as(
        sh, save("t.csv", codes | {"dose": 10 ** (3 + YEARS % 6)}), 10 ** (3 + YEARS % 6)[:, None]
    )


def test_a_vector_joins_other_columns_or_loses_a_component_when_asked(sh):
    save("t.parquet", {"v": list(REALS), "year": YEARS})
    check_reads_as(sh, "t.parquet", np.c_[REALS, YEARS], "--columns", "v,year")
    check_reads_as(sh, "t.parquet", np.delete(REALS, 3, 1), "--drop", "v[3],year")


@pytest.mark.parametrize("index", [RNG.permutation(10**5)[:N], REALS[:, 5]])
def test_a_saved_index_is_not_data(sh, index):
    frame = pd.DataFrame(REALS[:, :3], index).add_prefix("c")
    frame.to_csv("t.csv")
    frame.rename_axis("rec").to_parquet("t.parquet")
    for name in ("t.csv", "t.parquet"):
        assert train(sh, name)["columns"] == ["c0", "c1", "c2"]


@pytest.mark.parametrize("values", [MARKS, GENOTYPES], ids=["bits", "genotypes"])
@pytest.mark.parametrize("other", [np.arange(N) % 3 + 1, YEARS], ids=["group", "year"])
def test_a_column_of_another_kind_is_mixed_in_only_when_asked(sh, values, other):
    error = refusal(sh, save("t.csv", markers(values, other=other)))
    check_reads_as(sh, "t.csv", values, *advice(error, "--columns"))
    assert train(sh, "t.csv", "--as", "numbers")["dim"] == 21


def test_a_column_that_the_user_names_is_asked_for(sh):
    save("t.csv", markers(MARKS, year=YEARS))
    check_reads_as(sh, "t.csv", np.c_[YEARS, MARKS], "--columns", "2-")


@pytest.mark.parametrize("mark", ["-1", "9", "-999", "ND"])
def test_a_mark_for_gaps_is_not_a_value(sh, mark):
    save("t.csv", markers(np.where(GAPS, mark, MARKS.astype(str))))
    error = refusal(sh, "t.csv")
    assert refusal(sh, "t.csv", "--columns", "2-21") == error
    check_reads_as(sh, "t.csv", np.where(GAPS, np.nan, MARKS), *advice(error, "--na"))


@pytest.mark.parametrize(("mark", "where"), [(-1, GAPS), (9, GAPS), (3, np.eye(N, 20, 18) > 0)])
def test_an_extra_value_among_genotypes_stops_tables_and_arrays(sh, mark, where):
    np.save("t.npy", values := np.where(where, mark, GENOTYPES))
    for name in ("t.npy", save("t.csv", markers(values))):
        assert train(sh, name, *advice(refusal(sh, name), "--na"))["gaps_filled"] == where.sum()


@pytest.mark.parametrize(
    "values",
    [GENOTYPES, 2 * MARKS - 1, GENOTYPES / 2, RNG.integers(1, 6, (N, 8)), RNG.poisson(1, (N, 20))],
    ids=["genotypes", "signs", "dosages", "ratings", "counts"],
)
def test_small_whole_numbers_are_numbers(sh, values):
    check_reads_as(sh, save("t.csv", markers(values)), values)


@pytest.mark.parametrize(("one", "zero"), [("1", "-"), ("+", "-"), ("+", "–"), ("yes", "--")])
def test_a_dash_is_zero_where_nothing_else_is(sh, one, zero):
    marks = np.c_[MARKS, np.zeros(N, int)]
    check_reads_as(sh, save("t.csv", markers(np.where(marks, one, zero))), marks)


def test_a_dash_beside_zeros_stays_a_gap_in_later_files(sh):
    save("t.csv", markers(np.where(GAPS, "-", MARKS.astype(str))))
    check_reads_as(sh, "t.csv", np.where(GAPS, np.nan, MARKS), "--missing", "ignore")
    save("new.csv", markers(np.full(MARKS.shape, "-")) | {"L0": "1"})
    assert sh("encode book.npz new.csv -o l.npy")["distortion"] <= 1


@pytest.mark.parametrize(
    "cells",
    [
        np.where(MARKS, "1", ""),
        np.where(MARKS, "yes", "NA"),
        np.where(MARKS, "x", ""),
        np.where(MARKS, "present", "absent"),
        np.where(MARKS, np.char.add("tag_", np.arange(MARKS.size).astype(str)).reshape(N, -1), ""),
    ],
    ids=["ones", "yes", "ticks", "words", "tags"],
)
def test_marks_of_presence_stop_with_advice_that_gives_bits(sh, cells):
    error = refusal(sh, save("t.csv", markers(cells, id=YEARS)), "--missing", "ignore")
    options = advice(error, "--columns" if "--columns" in error else "--zero")
    check_reads_as(sh, "t.csv", MARKS, *options)


def test_a_few_columns_of_tags_are_not_set_aside_for_fewer_counts(sh):
    save("t.csv", markers(np.where(MARKS[:, :5], "tag", ""), count=YEARS))
    check_reads_as(sh, "t.csv", MARKS[:, :5], *advice(refusal(sh, "t.csv"), "--columns"))


def test_a_table_of_ticks_alone_needs_word_of_its_header(sh):
    assert "--header" in refusal(sh, save("t.csv", markers(np.where(MARKS, "x", ""))))
    options = advice(refusal(sh, "t.csv", "--header"), "--columns")
    check_reads_as(sh, "t.csv", MARKS, "--header", *options)


def test_most_of_a_wide_table_is_not_set_aside(sh):
    save("t.csv", markers(np.array(["AA", "AB", "BB"])[GENOTYPES], depth=REALS[:, 0]))
    assert (
        train(sh, "t.csv", *advice(refusal(sh, "t.csv").rpartition("add")[2], "--columns"))["dim"]
        == 1
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2-4", ["a-b", "a", "b"]),
        ("a-b", ["a-b"]),
        ("A:c", ["a", "b", "c"]),
        ("a-b-a", ["a-b", "a"]),
        ("4-", ["b", "c"]),
        ("c,2-3", ["c", "a-b", "a"]),
    ],
)
def test_columns_are_named_by_names_numbers_and_ranges(sh, text, expected):
    save("t.csv", dict(zip(["s", "a-b", "a", "b", "c"], [NAMES, *REALS.T], strict=False)))
    assert train(sh, "t.csv", "--columns", text)["columns"] == expected
    assert "no column '4-2'" in refusal(sh, "t.csv", "--columns", "4-2")


def test_samples_in_columns(sh):
    genes = pd.DataFrame(BITS.T * 1, [f"g{j}" for j in range(64)], NAMES).rename_axis("Gene")
    genes.to_csv("t.Rtab", sep="\t")
    check_reads_as(sh, "t.Rtab", BITS, "--transpose")
    expected = pd.read_csv("labels.csv")
    assert list(expected["name"]) == NAMES
    genes[::-1].to_csv("reordered.csv")
    sh("encode book.npz reordered.csv -o labels.csv --transpose")
    pd.testing.assert_frame_equal(pd.read_csv("labels.csv"), expected)
    genes[1:].to_csv("short.csv")
    assert "'g0'" in sh.fails("encode book.npz short.csv -o labels.csv")
    np.save("t.npy", REALS.T)
    assert (
        train(sh, "t.npy", "--transpose")["distortion"] == softvq.FloatVQ(3).fit(REALS).distortion_
    )


def test_text_is_read_through_gzip(sh):
    check_reads_as(sh, save("t.csv.gz", markers(MARKS)), MARKS)
    fps = "#FPS1\n" + "".join(
        f"{row.tobytes().hex()}\tm\n" for row in np.packbits(BITS, 1, "little")
    )
    Path("t.fps.gz").write_bytes(packed := gzip.compress(fps.encode()))
    check_reads_as(sh, "t.fps.gz", BITS)
    Path("t.fps.gz").write_bytes(packed[:-20])
    assert "cut short" in refusal(sh, "t.fps.gz")


def write_fps(name, kind):
    rows = "".join(f"{row.tobytes().hex()}\tm\n" for row in np.packbits(BITS, 1, "little"))
    Path(name).write_text(f"#FPS1\n#type={kind}\n{rows}")


def test_fingerprints_of_another_type_are_refused(sh):
    write_fps("a.fps", "Morgan/1 radius=2")
    write_fps("b.fps", "Morgan/1 radius=3")
    train(sh, "a.fps")
    assert "radius=3" in sh.fails("encode book.npz b.fps -o l.npy")
    assert "radius=3" in refusal(sh, "a.fps b.fps")
    sh("encode book.npz a.fps -o l.npy")
    sh("decode book.npz l.npy -o back.fps")
    assert "#type=Morgan/1 radius=2\n" in Path("back.fps").read_text()


@pytest.mark.parametrize("order", ["big", "little"])
def test_packed_rows_must_state_their_order_to_a_codebook_from_fps(sh, order):
    write_fps("a.fps", "Morgan/1")
    expected = train(sh, "a.fps")["distortion"]
    np.save("rows.npy", np.packbits(BITS, 1, order))
    assert f"--bitorder {order}" in sh.fails("encode book.npz rows.npy -o l.npy")
    assert sh(f"encode book.npz rows.npy -o l.npy --bitorder {order}")["distortion"] == expected
