"""Codebooks that the commands of earlier releases saved encode as they did then.

For each case, `softvq train FILE -m 3 OPTIONS` of that release wrote the codebook in tests/saved/,
and its `encode` wrote the table beside it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

SAVED = Path(__file__).parents[1] / "saved"

# NumPy does not promise that a seed always gives the same numbers, so these come from arithmetic.
NOISE = (np.arange(1, 24 * 64 + 1) ** 3 % 1009 / 1009).reshape(24, 64)
BITS = (NOISE[np.arange(24) % 3] < 0.5) ^ (NOISE < 0.1)
BYTES = np.packbits(BITS, axis=1)
REALS = (9 * NOISE[np.arange(24) % 3, :5] + NOISE[:, 5:10]).round(3)
GAPS = NOISE[:, 20:40] < 0.1
NAMES = [f"s{i}" for i in range(24)]


def table(values):
    return pd.DataFrame(values, pd.Index(NAMES, name="sample")).add_prefix("x")


def column(cells):
    return pd.DataFrame({"sample": NAMES, "v": cells}).set_index("sample")


def write_lines(name, rows, top=""):
    lines = (f"{row.tobytes().hex()}\t{sample}\n" for row, sample in zip(rows, NAMES, strict=True))
    Path(name).write_text(top + "".join(lines))


def write_picture(name):
    Image.fromarray((255 * NOISE[:16, :16]).astype(np.uint8)).save(name)


def write_partitions(name):
    for dose in (0, 5):
        Path(name, f"dose={dose}").mkdir(parents=True)
        table(REALS)[dose % 2 :: 2].to_parquet(Path(name, f"dose={dose}", "part.parquet"))


# Each case's file, the function that writes it, and the options of `train`.
SINCE_0_1 = {
    "bits.csv": (table(BITS * 1).to_csv, ""),
    "gaps.csv": (table(np.where(GAPS, np.nan, BITS[:, :20])).to_csv, "--missing ignore"),
    "filled.xlsx": (table(np.where(GAPS[:, :5], np.nan, REALS)).to_excel, "--missing ignore"),
    "headless.csv": (lambda name: table(REALS).to_csv(name, header=False), ""),
    "kept.csv": (table(REALS).to_csv, "--keep x1 --drop x3"),
    "bytes.csv": (table(BYTES).to_csv, "--packed"),
    "words.parquet": (table(BYTES.view(np.uint64)).to_parquet, "--packed"),
    "lists.parquet": (column(list(REALS)).to_parquet, ""),
    "padded.npy": (lambda name: np.save(name, BYTES & 254), "--packed --n-bits 63"),
    "scalars.npy": (lambda name: np.save(name, REALS[:, 0]), ""),
    "hashes.hex": (lambda name: write_lines(name, BYTES), ""),
    "prints.fps": (lambda name: write_lines(name, BYTES, "#FPS1\n#type=Test/1\n"), ""),
    "grey.png": (write_picture, "--block 4x2"),
    "planes.png": (write_picture, "--btc"),
}
SINCE_0_2 = {
    "marks.csv": (table(np.where(GAPS, -1, BITS[:, :20])).to_csv, "--na -1"),
    "words.csv": (
        table(np.where(BITS, "tag", "absent")).to_csv,
        "--header --columns 2- --zero absent",
    ),
    "dashes.csv": (table(np.where(BITS, "1", "-")).to_csv, ""),
    "turned.csv": (table(REALS).T.to_csv, "--transpose"),
    "hex.csv": (column([row.tobytes().hex() for row in BYTES]).to_csv, ""),
    "strings.csv": (column(["".join(map(str, row)) for row in BITS * 1]).to_csv, ""),
    "brackets.csv": (column(REALS.tolist()).to_csv, "--metric cosine"),
    "packed.parquet": (column(list(map(bytes, BYTES))).to_parquet, "--packed"),
    "levels.parquet": (column(list(map(bytes, BYTES))).to_parquet, "--as numbers"),
    "medoids.csv": (table(BITS * 1).to_csv, "--metric tanimoto --centroids medoid"),
    "partitions": (write_partitions, ""),
}
RELEASES = {"0.1": SINCE_0_1, "0.2": SINCE_0_1 | SINCE_0_2}


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release, cases in RELEASES.items() for name in cases]
)
def test_a_saved_codebook_encodes_as_before(sh, release, name):
    RELEASES[release][name][0](name)
    stem = SAVED / f"command-{release}" / name.replace(".", "-")
    sh("encode", stem.with_suffix(".npz"), name, "-o", "labels.csv")
    before, now = pd.read_csv(stem.with_suffix(".csv")), pd.read_csv("labels.csv")
    if name == "partitions":  # The folders' names are a column now, and paths vary by platform.
        before, now = before.drop(columns="file"), now.drop(columns=["file", "dose"])
    pd.testing.assert_frame_equal(now, before)
