import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import softvq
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
    advice = shlex.split(re.search("Add (.*) to leave out", sh.fails(line, data_dir / name))[1])
    if "water" not in name:  # The others have columns of two values, or rows of one firm.
        error = sh.fails(line, data_dir / name, *advice)
        advice += shlex.split(re.search("or (--use .*?) (if it|to publish)", error)[1])
    sh(line, data_dir / name, *advice)
    release = pd.read_csv("out.csv")
    assert release.shape == shape
    assert release.value_counts(dropna=False).min() >= 5


@pytest.fixture
def visits(sh):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=60), "D")
    table = pd.DataFrame(
        {
            "patient_id": 1000 + np.arange(60) // 3,
            "zip": ["01234", "none", " none ", "99999"] * 14 + ["01234"] * 3 + ["55555"],
            "day": days.date,
            "cost": rng.lognormal(4, 1, 60).round(2),
        }
    )
    table.to_csv("visits.csv", index=False)
    return table


VISITS = "anonymize visits.csv --person patient_id --category zip"


def test_the_error_for_text_offers_a_category_first(sh, visits):
    error = sh.fails("anonymize visits.csv -o out.csv --drop patient_id")
    assert error.index("--category zip") < error.index("--drop zip") < error.index("--keep")


def test_the_librarys_errors_name_options(sh, visits):
    error = sh.fails("anonymize visits.csv -o out.csv --category patient_id,zip")
    assert re.search("mostly blanked.*--drop patient_id", error)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_categories_people_and_dates(sh, visits, name):
    figures = sh(f"{VISITS} -o {name}")
    read = {"csv": as_text, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[name[4:]]
    release = read(name)
    assert list(release) == ["zip", "day", "cost"]
    assert release.value_counts(dropna=False).min() >= figures["fewest_people"] >= 5
    assert set(release["zip"].fillna("").astype(str)) == {"01234", "none", "99999", ""}
    assert (release["zip"].fillna("") == "").sum() == figures["suppressed"] == 5
    days = pd.to_datetime(release["day"])
    assert days.equals(days.dt.normalize())
    assert abs(days.mean() - pd.to_datetime(visits["day"]).mean()) < pd.Timedelta(1, "D")


@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y", "%d-%B-%Y", "%Y/%m/%d 12:00 AM"]
)
def test_any_spelling_of_dates_gives_the_same_release(sh, visits, spelling):
    sh(f"{VISITS} -o iso.csv")
    visits.assign(day=[f"{day:{spelling}}" for day in visits["day"]]).to_csv(
        "visits.csv", index=False
    )
    sh(f"{VISITS} -o out.csv")
    assert Path("out.csv").read_text() == Path("iso.csv").read_text()


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("01/02/2024,03/02/2024", "--dates day-first", "2024-02-02"),
        ("02/01/2024,02/03/2024", "--dates month-first", "2024-02-02"),
        ("2024-01-01 10:00,2024-01-01T11:00:00", "", "2024-01-01 10:30:00"),
        ("2024-01-01T10:00Z,2024-01-01T13:00+02:00", "", "2024-01-01 10:30:00+00:00"),
    ],
)
def test_dates_and_times_are_averaged(sh, cells, options, expected):
    Path("t.csv").write_text("day,x\n" + "".join(f"{cell},1.5\n" for cell in cells.split(",")))
    sh(f"anonymize t.csv -k 2 -o out.csv {options}")
    assert list(as_text("out.csv")["day"]) == [expected] * 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2024,01/02/2024", "line 3.*'01/02/2024'.*--dates day-first"),
        ("2024-01-01,2024-02-30,2024-03-01", "line 3.*'2024-02-30', which is not a date"),
        ("13/01/24,14/01/24", "four-digit year"),
    ],
)
def test_doubtful_dates_stop_the_command(sh, cells, message):
    Path("t.csv").write_text("day,x\n" + "".join(f"{cell},1.5\n" for cell in cells.split(",")))
    assert re.search(message, sh.fails("anonymize t.csv -k 2 -o out.csv"))


@pytest.mark.parametrize(("option", "longest"), [("", 13), ("--round", 6)])
def test_written_means_carry_no_float_noise(sh, visits, option, longest):
    visits.assign(cost=visits["cost"] + 0.1 * 3 * (not option)).to_csv("visits.csv", index=False)
    sh(f"{VISITS} -o out.csv {option}")
    assert as_text("out.csv")["cost"].str.len().max() <= longest


def test_means_far_from_zero_keep_the_digits_that_matter(sh):
    Path("t.csv").write_text("x\n" + "".join(f"{10**13 + x}.5\n" for x in (1, 3, 7, 9)))
    sh("anonymize t.csv -k 2 -o out.csv")
    assert set(pd.read_csv("out.csv")["x"] - 10**13) == {2.5, 8.5}


@pytest.mark.parametrize(("present", "absent", "mean"), [("yes", "", "1"), ("3", "none", "3")])
def test_no_value_is_invented_for_those_who_gave_none(sh, present, absent, mean):
    rows = "".join(f"{20 + i},{absent if i % 4 else present}\n" for i in range(40))
    Path("t.csv").write_text(f"age,answer\n{rows}")
    assert "just two values: 'answer'" in sh.fails("anonymize t.csv -o out.csv")
    sh("anonymize t.csv -o out.csv --use answer")
    assert as_text("out.csv")["answer"].value_counts().to_dict() == {"": 30, mean: 10}


def test_a_table_of_categories_alone(sh):
    Path("t.csv").write_text("Survey\nsex,town\n" + "f,Ayr\nm,Ayr\n" * 10 + "m,Bath\n")
    assert sh("anonymize t.csv -o out.csv --category sex,town")["suppressed"] == 5
    assert "--header" in sh.fails("anonymize t.csv -o out.csv --category 1-2")


def test_text_stored_as_bytes_is_text(sh):
    pd.DataFrame({"x": [1.5, 2.5, 3.5] * 4, "state": [b"CA", b"NY"] * 6}).to_parquet("t.parquet")
    assert "--category state" in sh.fails("anonymize t.parquet -o out.csv")
    sh("anonymize t.parquet -o out.csv --category state")
    assert set(as_text("out.csv")["state"]) == {"CA", "NY"}


def test_the_summary_and_the_json_describe_the_published_file(sh, visits):
    line = "anonymize visits.csv -o out.csv --person patient_id --keep zip --seed 3 --plot p.png"
    figures, summary = sh(line), sh.text(line)
    unique = np.count_nonzero(as_text("out.csv").value_counts() == 1)
    assert figures["unique_rows"] == unique > 0
    assert re.search(f"unique rows +{unique} with the kept columns", summary)
    assert re.search("patient_id +person\nzip +kept.*\nday +date .*%.*\ncost +number", summary)
    assert figures["column_reports"]["cost"]["role"] == "number"
    assert (figures["version"], figures["settings"]["seed"]) == (softvq.__version__, 3)


def test_a_diagnosis_needs_a_role_and_then_fills_no_group(sh, people):
    people[["age", "income"]].assign(hiv=(people["age"] > 60) * 1).to_csv("t.csv", index=False)
    error = sh.fails("anonymize t.csv -o out.csv")
    assert re.search("--category hiv .* --sensitive hiv .* --use hiv", error)
    figures = sh("anonymize t.csv -o out.csv --sensitive hiv")
    assert (figures["sensitive"], figures["columns"]) == (["hiv"], ["age", "income"])
    release = pd.read_csv("out.csv")
    assert release["hiv"].sum() == (people["age"] > 60).sum()
    assert not release.groupby(["age", "income"], dropna=False)["hiv"].all().any()


@pytest.mark.parametrize("name", ["q7", "patient_id"])
def test_a_panel_needs_its_person(sh, name, rng):
    who = np.arange(200) // 5
    table = {name: rng.permutation(900)[who], "height": rng.normal(170, 9, 40).round(1)[who]}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    assert f"--person {name}" in sh.fails("anonymize t.csv -o out.csv")
    assert sh(f"anonymize t.csv -o out.csv --person {name}")["fewest_people"] >= 5


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_the_advice_for_missing_codes_makes_them_gaps(sh, name, rng):
    days = np.datetime64("2024-01-01", "s") + rng.integers(300, size=60).astype("timedelta64[D]")
    table = pd.DataFrame({"age": rng.integers(20, 80, 60), "pay": rng.integers(900, size=60)})
    table["left"] = days
    table.loc[:4, ["age", "pay", "left"]] = 999, -9, np.datetime64("9999-12-31", "s")
    getattr(table, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name[2:]])(
        name, index=False
    )
    line = f"anonymize {name} -o out.csv"
    advice = re.search("or (--na.*) if it marks a gap", sh.fails(line))[1]
    assert advice == "--na=999 --na=-9 --na=9999-12-31"
    assert [c["gaps"] for c in sh(f"{line} {advice}")["column_reports"].values()] == [5] * 3


def test_na_is_not_advised_where_it_would_lose_a_true_value(sh):
    rows = "".join(f"{999 if i < 3 else 20 + i},{980 + i % 30}\n" for i in range(40))
    Path("t.csv").write_text(f"age,pay\n{rows}")
    error = sh.fails("anonymize t.csv -o out.csv")
    assert "--use age" in error
    assert "--na" not in error


def test_dominance_decides_whether_a_huge_value_is_published(sh, people):
    people.loc[0, "income"] = 1e9
    people[["age", "income"]].to_csv("t.csv", index=False)
    for option, blanked in (("", 5), ("--dominance 1", 0)):
        figures = sh(f"anonymize t.csv -o out.csv {option}")["column_reports"]["income"]
        assert figures["blanked"] == pd.read_csv("out.csv")["age"].isna().sum() == blanked
        assert (figures["mean_change"] > 0.1) == bool(blanked)
