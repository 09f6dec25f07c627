"""The commands `group` and `pick`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import softvq
from benchmarks import fingerprints
from tests.cli.conftest import advice


@pytest.fixture
def molecules(sh):
    """Packed rows, which mols.fps holds too."""
    rows = fingerprints.generated(300)
    lines = (f"{row.tobytes().hex()}\tmol{at}\n" for at, row in enumerate(rows))
    Path("mols.fps").write_text("#FPS1\n#num_bits=2048\n" + "".join(lines))
    return rows


def test_hashes_get_their_name_group_and_leader(sh):
    Path("h.csv").write_text(
        "file,hash\n=a.jpg,ffee000000000000\nb.jpg,00000000deadbeef\nc.jpg,ffee00000000001f\n"
        "b.jpg,00000000deadbeee\ne.jpg,ffee00000000fc00\n"
    )
    figures = sh("group h.csv --radius 5 -o groups.csv --plot sizes.png")
    assert (figures["n_groups"], figures["n_duplicates"], figures["largest_group"]) == (3, 2, 2)
    assert Path("groups.csv").read_text().splitlines() == [
        "name,group,leader,is_leader",
        "'=a.jpg,0,'=a.jpg,1",
        "b.jpg,1,b.jpg,1",
        "c.jpg,0,'=a.jpg,0",
        "b.jpg,1,b.jpg,0",
        "e.jpg,2,e.jpg,1",
    ]
    assert Image.open("sizes.png").width > 500


@pytest.mark.parametrize("method", ["connected", "butina", "leader"])
def test_groups_are_the_librarys(sh, molecules, method):
    sh(f"group mols.fps --metric tanimoto --radius 0.5 --method {method} -o groups.parquet")
    options = {"method": method, "metric": "tanimoto", "packed": True}
    labels, leaders = softvq.group_within(molecules, 0.5, **options)
    table = pd.read_parquet("groups.parquet")
    assert table["group"].tolist() == labels.tolist()
    assert table["leader"].tolist() == [f"mol{row}" for row in leaders[labels]]


def test_picks_are_the_librarys(sh, molecules):
    assert sh("pick mols.fps -n 9 --metric tanimoto -o picks.csv")["n_picks"] == 9
    picks = softvq.pick_diverse(molecules, 9, metric="tanimoto", packed=True)
    assert pd.read_csv("picks.csv")["name"].tolist() == [f"mol{row}" for row in picks]
    assert "only 300" in sh.fails("pick mols.fps -n 301 -o more.csv")


def test_rows_of_several_files_meet(sh, rng):
    rows = rng.normal(size=(20, 8))
    np.save("a.npy", rows)
    np.save("b.npy", 3 * rows[[7, 2]])
    sh("group a.npy b.npy --metric cosine --radius 0.001 -o groups.csv")
    assert pd.read_csv("groups.csv")["leader"].tolist()[20:] == ["a.npy:8", "a.npy:3"]


def test_a_euclidean_radius_is_called_squared(sh):
    np.save("x.npy", [[0.5, 0], [0.5, 2], [0.5, 5]])
    figures = sh("group x.npy --radius 4 -o groups.csv")
    assert (figures["squared_radius"], figures["n_groups"]) == (4, 2)


def test_the_advice_for_a_radius_of_the_wrong_kind_works(sh, molecules):
    for options, metric in (
        ("--radius 0.35", "jaccard"),
        ("--radius 9 --metric tanimoto", "hamming"),
    ):
        line = f"group mols.fps {options} -o groups.csv"
        assert sh(line, *advice(sh.fails(line), "--metric"))["metric"] == metric


@pytest.mark.parametrize("radius", ["-1", "nan"])
def test_a_wrong_radius_is_refused_before_any_reading(sh, radius):
    assert "at least 0" in sh.fails(f"group absent.csv --radius {radius} -o groups.csv")


@pytest.mark.parametrize("command", ["group --radius 1", "pick -n 1"])
def test_gaps_and_pictures_are_refused(sh, command):
    Path("t.csv").write_text("a,b,c\n0,1,1\n1,?,0\n1,0,0\n")
    assert "remove its row" in sh.fails(f"{command} t.csv -o out.csv")
    Image.new("L", (8, 8)).save("photo.png")
    assert "not pictures" in sh.fails(f"{command} photo.png -o out.csv")


@pytest.mark.parametrize("command", ["group", "pick"])
def test_help_offers_nothing_for_gaps_and_pictures(sh, capsys, command):
    with pytest.raises(SystemExit):
        sh.text(f"{command} --help")
    assert {"--missing", "--block", "--btc"}.isdisjoint(capsys.readouterr().out.split())


def test_the_row_numbers_of_a_filtered_frame_name_rows_only_if_nothing_else_does(sh, rng):
    table = pd.DataFrame({"path": [*"abcdd"], "v": list(rng.normal(size=(5, 4)))}).drop(index=1)
    for saved, first in ((table, "a"), (table[["v"]], 0), (table.set_axis([*"wxyz"]), "w")):
        saved.to_parquet("t.parquet")
        sh("pick t.parquet -n 1 -o picks.csv")
        assert pd.read_csv("picks.csv")["name"][0] == first
