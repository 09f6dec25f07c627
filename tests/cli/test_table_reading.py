import datetime
import itertools
import re

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softvq.cli._options import numbers
from softvq.cli.formats.input_file import InputFile
from softvq.cli.formats.suspects import summary_rows
from softvq.cli.formats.tables import read_table
from tests.cli.conftest import advice

HEADER = "name,age,income,smoker\n"
RECORDS = "Ann,31,1200.5,yes\nBob,45,-980.25,no\nCy,28,15000,no\nDee,52,2100.75,yes\n"
CLEAN = HEADER + RECORDS
VALUES = [[31, 45, 28, 52], [1200.5, -980.25, 15000, 2100.75], [1, 0, 0, 1]]
NUMBERS = "".join(f"{i * 7 % 11}.5,{i * 5 % 13}.25,{i * 3 % 7}.75\n" for i in range(30))
SAMPLES = "".join(f"s{i},{line}\n" for i, line in enumerate(NUMBERS.split()))
MARKERS = "".join(",".join(f"{i * 37 % 1024:010b}") + "\n" for i in range(30))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        table = read_table(InputFile(path, **options))
        table.lines = table.lines.tolist()
        return table

    return read


def values(table):
    return [column.values.tolist() for column in table.columns if column.values is not None]


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped by dots": CLEAN.replace(",", ";").replace(".", ",").replace("15000", "15.000"),
    "grouped by commas": CLEAN.replace("15000", '"15,000"'),
    "Unicode minus": CLEAN.replace("-", "−"),
    "capitals": CLEAN.replace("yes", "TRUE").replace("no", "N"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in records": HEADER + RECORDS.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "titles": "Survey\nMarch, all wards\n\n" + CLEAN,
    "title with numbers": "Survey,2024,,\n4,3\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces on a line": CLEAN.replace("Cy", "   \nCy"),
    "trailing separators in some records": CLEAN.replace("no\n", "no,,\n"),
    "comments": "# Exported: 2024-03-01\n# Source: our survey\n" + CLEAN,
    "quotes around all": re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
    "R's row names": CLEAN.removeprefix("name,"),
    "semicolons in text": HEADER
    + RECORDS.replace("n,", "n;12345678,").replace("y,", "y;1,").replace("e,", "e;1,"),
    "quoted line end": CLEAN.replace("Dee", '"Dee;\nJr, ""D"""'),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    table = read(text)
    assert [column.name for column in table.columns][1:] == ["age", "income", "smoker"]
    assert values(table) == VALUES


@pytest.mark.parametrize(
    "text",
    [
        RECORDS,
        NUMBERS,
        SAMPLES,
        MARKERS,
        "?,NA,3.5\n" + NUMBERS,
        "s99,?,?,?\n" + SAMPLES,
        "s99,<5,3.5,2\n" + SAMPLES,
        "12 kg,3 cm,$4\n" + NUMBERS,
        "D-1/3/90,4.5\nD-2/3/90,3.5\nD-4/3/90,5\n",
        "red,y,?\nblue,n,y\nred,n,n\nblue,y,y\n",
        "1,2,3\n4,5,6\n7,8,9\n",
        "5\n3\n8\n",
        "rare,y,n,y,n\n" + "common,y,n,n,y\ncommon,n,y,n,n\n" * 9,
    ],
)
def test_a_table_without_a_header_keeps_its_first_record(read, text):
    table = read(text)
    assert not table.has_header
    assert table.lines == list(range(1, text.count("\n") + 1))


def lines_to_drop(read, text, **options):
    """The lines that the error offers to leave out."""
    with pytest.raises(ValueError, match="--drop-lines") as refusal:
        read(text, **options)
    return numbers(advice(str(refusal.value), "--drop-lines")[1])


NOT_RECORDS = {
    "units": (HEADER + ",years,EUR,-\n" + RECORDS, [2]),
    "units of dashes": (HEADER + ",-,-,-\n" + RECORDS, [2]),
    "comment": (CLEAN.replace("Cy", "# checked, twice\nCy"), [4]),
    "footnote": (CLEAN + "Source: our survey,,,\n", [6]),
    "short footnotes": (CLEAN + "\nEnd\nPage 1\n", [7, 8]),
    "footnote of two lines": (CLEAN + '"Source:\nour survey",,,\n', [6, 7]),
    "total": (CLEAN + "Total,156,17321,\n", [6]),
    "total below a quoted line end": (CLEAN.replace("Bob", '"B\r\nb"') + "\nAll,156,17321,\n", [8]),
    "total that does not add up": (CLEAN + "TOTAL:,190,21000,\n", [6]),
    "median": (CLEAN + "Median,38,1650,\n", [6]),
    "repeated header": (CLEAN.replace("Cy", HEADER + "Cy"), [4]),
}


@pytest.mark.parametrize(("text", "lines"), NOT_RECORDS.values(), ids=NOT_RECORDS)
def test_a_line_that_is_not_a_record_is_named_and_left_out_only_when_asked(read, text, lines):
    assert lines_to_drop(read, text) == lines
    assert values(read(text, drop_lines=lines)) == VALUES


def test_a_record_that_looks_like_a_note_costs_one_option(read):
    text = CLEAN.replace("Cy", "Person Without Answers,,,\nEve,,,\nCy")
    assert lines_to_drop(read, text) == [4]
    assert read(text, keep_lines=True).lines == list(range(2, 8))


def test_a_label_that_other_records_have_is_no_statistic(read):
    assert values(read(CLEAN.replace("Bob", "average").replace("Dee", "average"))) == VALUES


def test_a_title_without_a_header_is_left_to_the_user(read):
    with pytest.raises(ValueError, match="--skip 1 if it is a title"):
        read("Survey,,,\n\n" + RECORDS)
    assert values(read("Survey,,,\n\n" + RECORDS, skip=1)) == VALUES
    assert values(read("# Survey\n" + RECORDS)) == VALUES


@pytest.mark.parametrize("separator", ",;\t")
@given(st.integers(0, 2), st.lists(st.integers(0, 299), min_size=1, max_size=2, unique=True))
def test_stray_quotes_never_swallow_records(read, separator, column, places):
    rows = [[f"s{i}", "fine", "well", f"{i % 7}.5"] for i in range(300)]
    opening, *closing = sorted(places)
    rows[opening][column] = '"so'
    for row in closing:
        rows[row][column] = 'so"'
    text = "".join(separator.join(row) + "\n" for row in [["id", "a", "b", "x"], *rows])
    with pytest.raises(ValueError, match=f"line {opening + 2} has a stray quote.*--no-quotes"):
        read(text, keep_lines=True)
    assert read(text, quotes=False).columns[column].cells.to_pylist() == [r[column] for r in rows]


@pytest.mark.parametrize("joined", ['1,2,"so\ns2,3,n/d,so"', 'n/d,n/d,"so\ns2,3,4,so"'])
def test_stray_quotes_do_not_swallow_records_that_have_faults(read, joined):
    with pytest.raises(ValueError, match="line 302 has a stray quote"):
        read("id,x,y,note\n" + "s0,1.5,2.5,ok\n" * 300 + f"s1,{joined}\n")


def test_cells_of_several_lines_are_read_unless_they_hold_records(read):
    letter = '"Dear Sir,\nwell, it broke, twice.\nYours,\nAnn"'
    assert read(f"text,score\n{letter},1.5\n{letter},2.5\nno,4\n").lines == [2, 6, 10]
    pasted = 'text,score\n"a,1\nb,2\nc",1.5\nd,2.5\ne,3\n'
    with pytest.raises(ValueError, match="stray quote"):
        read(pasted)
    assert read(pasted, quotes=True).lines == [2, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n",
        "y,value\n0,2\n1,3\n",
        ",x\n0,2.5\n1,3.5\n",
        "value\n1\n2\n",
        "a,Na,b\n" + NUMBERS,
        "# a,b,c\n" + NUMBERS,
        "0,1,2,3,4,5,6,7,8,9\n" + MARKERS,
        "0,1,2,3,4,5,6,7,8,9\n" + MARKERS.replace(",", ".0,"),
        "102,155,156,170,201,233,250,290,311,340\n" + MARKERS,
    ],
)
def test_a_row_that_cannot_be_a_record_is_the_header(read, text):
    table = read(text)
    assert table.has_header
    assert table.lines[0] == 2


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n" + NUMBERS,
        "2019,2020,2021\n" + NUMBERS,
        "400.5,410.5,420.5\n" + NUMBERS,
        "sample,1.5,7.25,2\n" + SAMPLES,
        ",1.5,7.25,2\n" + SAMPLES,
        "s99,low,high,2\n" + SAMPLES,
        "s99,low,high,mid\n" + SAMPLES,
        "s99,refused,absent,?\n" + SAMPLES,
        "s99,refused\ns1,3\ns2,4\n",
        "ann@a.org,refused\nbob@b.org,3\ncy@c.org,4\n",
    ],
)
def test_a_doubtful_first_row_is_left_to_the_user(read, text):
    with pytest.raises(ValueError, match=r"line 1\b.*--header.*--no-header"):
        read(text)
    assert read(text, header=True).lines[0] == 2
    assert read(text, header=False).lines[0] == 1


def test_numbered_markers_under_two_title_rows(read):
    top = "10,30,2,15,15\n,,,east,west\nisolate,site," + ",".join(map(str, range(1, 11))) + "\n"
    table = read(top + "".join(f"{i},east,{line}\n" for i, line in enumerate(MARKERS.split())))
    assert [column.name for column in table.columns[:3]] == ["isolate", "site", "1"]
    assert table.lines == list(range(4, 34))


@pytest.mark.parametrize("title", ["30,10\n", "30,10,,,,,,,,\n"])
def test_a_title_of_numbers_is_not_taken_for_a_record(read, title):
    with pytest.raises(ValueError, match="--skip 1"):
        read(title + MARKERS)
    assert read(title + MARKERS, skip=1).lines == list(range(2, 32))


CELLS = st.sampled_from(["", "?", "0", "1", "y", "n", "7", "-2.5", "1e3", "<5", "12 kg", "2020"])


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3))
def test_no_record_is_ever_lost_or_taken_for_a_header(read, rows):
    text = "".join(f"s{i + 50},{','.join(row)}\n" for i, row in enumerate(rows)) + SAMPLES
    try:
        outcome = read(text).lines
    except ValueError as error:
        outcome = "--no-header" in str(error) or "--keep-lines" in str(error)
    assert outcome in (True, list(range(1, len(rows) + 31)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no records"),
        (HEADER, "no records"),
        (CLEAN + "Eve,3\n", "line 6 has 2 cells"),
        (CLEAN + "Eve,3,4,no,5\n", "line 6 has 5 cells"),
        (CLEAN + '"Eve,3,4,no\n', "line 6 has a stray quote"),
        ("a,b,c,a\n" + SAMPLES, "2 columns are named 'a'"),
        ("a;b\n1.234;2\n5.678;3\n", "'1.234' in column 'a'.*--decimal"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "'1,234' in column 'a'.*--decimal"),
        ("value\n1,5\n2,25\n3,5\n", "--separator"),
        ("a,b,c\nkg,cm,s\n" + NUMBERS, "lines 1 and 2"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.replace("Ann", "Zoë").encode("cp1252"), "--encoding"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    assert values(read("a;b\n1.234;2\n5.678;3\n", decimal=","))[0] == [1234, 5678]
    assert values(read("a;b\n1.234;2,5\n5.678;3\n"))[0] == [1234, 5678]
    assert values(read("value\n1,5\n2,25\n", separator=";")) == [[1.5, 2.25]]
    assert values(read(CLEAN.encode("utf-16"), encoding="utf-16")) == VALUES


@pytest.mark.parametrize("cell", ["4S", "#DIV/0!", "$45", "(45)", "yes"])
def test_a_stray_cell_does_not_turn_its_column_into_text(read, cell):
    assert read(CLEAN.replace("45", cell)).columns[1].stray == 1


def test_dates_are_text(read):
    column = read("day,x\n01.03.2024,1\n02.03.2024,2\n").columns[0]
    assert (column.values, column.stray) == (None, None)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("patientID", [5, 5, 90, 17], True),
        ("zip code", [10115, 80331, 80331, 20095], True),
        ("agent", ["007", "120", "120", "355"], True),
        ("", [3, 0, 1, 2], True),
        ("case", [1001, 1002, 1003, 1004], True),
        ("userid", [81, 5, 420, 77], True),
        ("tax", [123456789 + 1111 * i**2 for i in range(12)], True),
        ("age", [31, 32, 33, 34], False),
        ("income", [81000, 5200, 42000, 7700], False),
        ("paid", [5, 5, 90, 17], False),
        ("key", [0, 1, 1, 0], False),
        ("index", [0.5, 1.5, 2.25, 3], False),
    ],
)
def test_identifiers_are_told_from_measurements(read, name, cells, expected):
    table = read(f"{name},x\n" + "".join(f"{cell},1.5\n" for cell in cells))
    assert table.columns[0].is_identifier(first=True, alone=False) == expected


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("data")
    sheet.append(["Survey"])
    sheet.append([])
    sheet.append(["id", "day", "note", "x", "flag"])
    sheet.append([7, datetime.datetime(2024, 3, 1), "=1+1", 0.1, True])
    sheet.append([12, datetime.datetime(2024, 3, 2), None, None, False])
    sheet["A4"].number_format = sheet["A5"].number_format = "000"
    book.save(path := tmp_path / "book.xlsx")
    table = read_table(InputFile(path))
    assert table.lines.tolist() == [4, 5]
    assert [column.cells.to_pylist() for column in table.columns] == [
        ["007", "012"],
        ["2024-03-01", "2024-03-02"],
        ["=1+1", ""],
        ["0.1", ""],
        ["TRUE", "FALSE"],
    ]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(ValueError, match="--sheet"):
        read_table(InputFile(path))
    assert read_table(InputFile(path, sheet="data")).lines.tolist() == [4, 5]


def test_parquet_keeps_its_types_and_spreads_its_lists(tmp_path):
    stored = {
        "hash": pa.array([2**64 - 1, 5], pa.uint64()),
        "vote": pa.array(["y", None]).dictionary_encode(),
        "v": [[0.5, 1.5], [2.5, 3.5]],
        "bytes": [b"\x01", b"\xff"],
    }
    pq.write_table(pa.table(stored), path := tmp_path / "table.parquet")
    table = read_table(InputFile(path))
    assert [column.name for column in table.find("v,bytes")] == ["v[0]", "v[1]", "bytes"]
    np.testing.assert_equal(values(table), [[2**64 - 1, 5], [1, np.nan], [0.5, 2.5], [1.5, 3.5]])


def test_bytes_that_spell_text_are_text(tmp_path):
    pq.write_table(pa.table({"state": [b"CA", b"NY"]}), path := tmp_path / "table.parquet")
    [column] = read_table(InputFile(path)).columns
    assert (column.cells.to_pylist(), column.values) == (["CA", "NY"], None)


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("cells", [["950", "2.913", "4.402"], ["2.900", "2.500", "4.400"]])
def test_points_that_may_group_thousands_are_not_guessed(read, separator, cells):
    text = "".join(f"{a}{separator}{b}\n" for a, b in zip("x357", ["income", *cells], strict=True))
    with pytest.raises(ValueError, match="--decimal"):
        read(text)
    assert values(read(text, decimal=","))[1] == [int(cell.replace(".", "")) for cell in cells]
    assert values(read("x\n2.913\n4.402\n1.250\n")) == [[2.913, 4.402, 1.25]]


@pytest.mark.parametrize("label", ["Gesamt", "合計", "", "Eve"])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_total_is_found_by_arithmetic(read, label, place):
    records = RECORDS.splitlines(keepends=True)
    records.insert(place, f"{label},156,17321,2\n")
    text = HEADER + "".join(records)
    assert lines_to_drop(read, text) == [place + 2]
    assert values(read(text, drop_lines=[place + 2])) == VALUES
    assert len(read(text, keep_lines=True).lines) == 5


@pytest.mark.parametrize(
    "footer",
    [
        "sum,167.0,180.5,109.5\n",
        "sum,167,181,\n",
        "mean,5.57,6.02,3.65\n",
        "sum,167,180.5,109.5\nmean,5.567,6.017,3.65\n",
        "all,5.57,180.5,109.5\n",
        "all,5.57,6.02,109.5\n",
        "sum,167,180.5,109.5\nsd,3.21,3.8,2.02\nmax,10.5,12.25,6.75\n",
        "mean,5.567,6.017,3.65\nsd,3.21,3.8,2.02\nmax,10.5,12.25,6.75\n",
    ],
)
def test_a_footer_of_statistics_is_named_whole(read, footer):
    columns = np.loadtxt(NUMBERS.split(), delimiter=",")
    np.testing.assert_array_equal(columns.sum(axis=0), [167, 180.5, 109.5])
    lines = lines_to_drop(read, "name,a,b,c\n" + SAMPLES + footer)
    assert lines == list(range(32, 32 + footer.count("\n")))


def test_names_in_any_case_mark_the_header_of_a_table_of_words(tmp_path):
    (path := tmp_path / "t.csv").write_text("Sex,Town\nf,Ulm\nm,Graz\n")
    assert read_table(InputFile(path), ["sex"]).lines.tolist() == [2, 3]


def test_a_record_that_is_the_sum_of_the_others_is_not_dropped(read):
    text = "name,age\nAnn,12\nBob,67\nCy,30\nDee,25\n"
    assert lines_to_drop(read, text) == [3]
    assert len(read(text, keep_lines=True).lines) == 4


def test_subtotals_are_all_named(read):
    halves = "a,10,7\nb,21,9\nc,33,5\n,64,21\nd,15,2\ne,22,8\nf,43,6\n,80,16\n"
    assert lines_to_drop(read, f"name,x,y\n{halves},144,37\n") == [5, 9, 10]
    assert lines_to_drop(read, f"name,x,y\n{halves}") == [5, 9]


@pytest.mark.parametrize(
    ("draw", "arguments"),
    [("integers", (0, 2)), ("integers", (-2, 3)), ("poisson", (0.3,)), ("geometric", (0.1,))],
)
def test_records_are_seldom_taken_for_totals(draw, arguments, rng):
    shapes = list(itertools.product([4, 6, 12, 50], [1, 2, 5, 30])) * 20
    tables = (getattr(rng, draw)(*arguments, shape).astype(float) for shape in shapes)
    assert np.mean([bool(summary_rows(table.T, len(table))) for table in tables]) < 0.03
