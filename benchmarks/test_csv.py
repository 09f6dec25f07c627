"""Loading a CSV file of 100 MB as `softvq train` does, against pyarrow.csv alone."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from softvq import cli
from softvq.cli import _options
from softvq.cli._inputs import list_files
from softvq.cli._training_data import read_training_data

FILE_BYTES = 10**8


def reals(rng, shape):
    return rng.normal(size=shape).round(6)


# For each kind of table: its columns of data, the bytes of a cell, and how to draw the cells.
TABLES = {
    "narrow": (8, 10.5, reals),
    "wide": (64, 9.5, reals),
    "embeddings": (1536, 9.4, reals),
    "gaps": (64, 9, lambda rng, s: np.where(rng.random(s) < 0.05, np.nan, reals(rng, s))),
    "counts": (64, 4, lambda rng, shape: rng.integers(1000, size=shape)),
    "bits": (256, 2, lambda rng, shape: rng.integers(2, size=shape)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_csv_load(race, tmp_path, kind):
    width, cell_bytes, draw = TABLES[kind]
    values = draw(np.random.default_rng(0), (width, int(FILE_BYTES / cell_bytes / width)))
    columns = {f"x{j}": pa.array(column, from_pandas=True) for j, column in enumerate(values)}
    names = [f"row{i}" for i in range(values.shape[1])]
    pyarrow.csv.write_csv(pa.table({"name": names, **columns}), path := tmp_path / "table.csv")
    line = ["train", str(path), "-o", "book.npz", *["--missing", "ignore"] * (kind == "gaps")]
    _options.settle_design(args := cli._parser().parse_args(line))

    data, _ = race.ours(lambda: read_training_data(list_files(args), args), 3)
    race.against("pyarrow.csv", lambda: pyarrow.csv.read_csv(path), 2)
    path.unlink()
    known = values == values
    np.testing.assert_array_equal(data.rows.T[known], values[known])
