import numpy as np
import pytest

from benchmarks import thesis


def test_the_experiment_runs_in_one_command(tmp_path, capsys):
    rows = np.random.default_rng(0).lognormal(size=(140, 3)).astype(str)
    rows[0, 1] = "?"
    (tmp_path / "tables").mkdir()
    (tmp_path / thesis.WATER).write_text("".join(f"D-1,{','.join(row)}\n" for row in rows) + "\n")
    thesis.main([str(tmp_path), "--plot", str(tmp_path / "plot.png")])
    printed = capsys.readouterr().out
    assert printed.count("| 128 |") == 2
    assert "1 of 140 records" in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_file_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        thesis.main([str(tmp_path)])
    assert "water-treatment.data" in capsys.readouterr().err


def test_plain_lbg_exposes_records_and_the_floor_does_not(data_dir):
    table = thesis.read_water(data_dir / thesis.WATER)
    assert table.shape == (527, 38)
    assert thesis.as_written(table, "lbg", 128)["alone"] > 0
    assert thesis.with_floor(table, "lbg", 128)["alone"] == 0
