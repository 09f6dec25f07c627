import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from softvq.privacy import anonymize

TYPED = ["007", "=1+1", "-5", "+49 30 1234", "@home", "1.50", "NA", " a, b ", "", "-2+3", "12", "é"]
ESCAPED = {"=1+1", "+49 30 1234", "@home", "-2+3"}


@pytest.fixture
def people(sh):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "n": np.arange(1, 37),
            "=code": TYPED * 3,
            "age": rng.integers(20, 80, 36),
            "income": rng.normal(0, 900, 36).round(2),
        }
    )
    table.to_csv("people.csv", index=False)
    return table


def as_text(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def test_the_release_and_figures_are_the_librarys(sh, people):
    figures = sh("anonymize people.csv -k 4 -o out.csv --drop n,=code --plot risk.png")
    release = anonymize(people[["age", "income"]], 4)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), release.table, check_dtype=False)
    assert figures["information_loss"] == release.report.information_loss
    assert figures["smallest_group"] >= 4
    assert Path("risk.png").read_bytes().startswith(b"\x89PNG")


def test_text_and_identifiers_must_be_named(sh, people):
    error = sh.fails("anonymize people.csv -o out.csv")
    assert "--drop n --drop =code" in error
    assert "--use n" in error
    assert sh("anonymize people.csv -o out.csv --use n --drop 2")["columns"][0] == "n"
    assert "no column 'nn'" in sh.fails("anonymize people.csv -o out.csv --drop nn")
    assert "more than one" in sh.fails("anonymize people.csv -o out.csv --drop n --keep 1")


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_kept_cells_stay_as_typed_with_their_rows_and_run_no_formula(sh, people, name, separator):
    sh(f"anonymize people.csv -k 3 -o {name} --keep n --keep =code")
    release = as_text(name, sep=separator).sort_values("n", key=lambda n: n.astype(int))
    assert list(release) == ["n", "'=code", "age", "income"]
    assert list(release["'=code"]) == ["'" * (cell in ESCAPED) + cell for cell in TYPED] * 3
    assert list(release.index) != list(range(36))


def test_a_workbook_holds_text_as_text(sh, people):
    sh("anonymize people.csv -k 3 -o out.xlsx --keep n --keep =code")
    header, *rows = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert {cell.data_type for row in (header, *rows) for cell in row} <= {"s", "n"}
    cells = [row[1].value for row in sorted(rows, key=lambda row: row[0].value)]
    assert cells[:12] == [{"-5": -5, "12": 12, "": None}.get(cell, cell) for cell in TYPED]


def test_a_cell_that_no_workbook_can_hold_leaves_no_output(sh, people):
    people.assign(note="bell\a").to_csv("people.csv", index=False)
    error = sh.fails("anonymize people.csv -o out.xlsx --drop n,=code --keep note --plot p.png")
    assert "write .csv" in error


def test_parquet_keeps_its_types(sh, people):
    people.assign(day=pd.Timestamp("2024-03-01")).to_parquet("people.parquet")
    sh("anonymize people.parquet -o out.parquet --keep n,=code,day")
    release = pd.read_parquet("out.parquet").sort_values("n")
    assert list(release["=code"]) == TYPED * 3
    assert (release["day"] == pd.Timestamp("2024-03-01")).all()


def test_a_first_record_is_never_the_header_of_a_release(sh, people):
    people[["age", "income"]].to_csv("bare.csv", index=False, header=False)
    sh("anonymize bare.csv -k 3 -o out.csv")
    release = pd.read_csv("out.csv")
    assert list(release) == ["column1", "column2"]
    assert len(release) == 36
    assert release.value_counts().min() >= 3


def test_a_stray_cell_is_shown(sh, people):
    Path("bad.csv").write_text("a,b\n1.5,2\n2.5,oops\n3.5,7\n4.5,1\n")
    error = sh.fails("anonymize bad.csv -k 2 -o out.csv")
    assert "row 2 (line 3), column 'b' holds 'oops'" in error


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tables/rootrot.csv", (187, 56)),
        ("tables/bunias_orientalis.csv", (88, 210)),
        ("tables/house-votes-84.data", (435, 16)),
        ("tables/water-treatment.data", (527, 38)),
        ("casc/eia.csv", (4092, 13)),
    ],
)
def test_real_tables_need_only_what_the_error_names(sh, data_dir, name, shape):
    line = "anonymize -o out.csv --method mdav"
    advice = re.search("Add (.*) to leave out", sh.fails(line, data_dir / name))[1]
    sh(line, data_dir / name, *shlex.split(advice))
    release = pd.read_csv("out.csv")
    assert release.shape == shape
    assert release.value_counts().min() >= 5
