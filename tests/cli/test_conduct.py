"""What every command promises: help, short errors, and outputs that destroy nothing."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import softvq
from softvq import cli


@pytest.fixture
def files(sh, bits):
    np.save("bits.npy", bits)
    np.save("labels.npy", [0, 1])
    softvq.BinaryCodebook(bits[:3]).save("book.npz")
    np.savetxt("t.csv", bits, "%d", ",")
    Path("link.npz").symlink_to("bits.npy")
    os.link("t.csv", "hard.png")
    os.link("book.npz", "hard.npy")


def python(code):
    environment = os.environ | {"PYTHONPATH": str(Path(softvq.__file__).parents[1])}
    return subprocess.run([sys.executable, *code], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_has_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  softvq ")]
    assert lines
    for line in lines:
        assert cli._parser().parse_args(shlex.split(line)[1:]).run.__module__.endswith(command)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("train bits.npy -m 0 -o b.npz", "-m"),
        ("anonymize t.csv -k 1 -o out.csv", "-k"),
        ("train absent.csv -o b.npz", "absent.csv: No such file"),
        ("anonymize . -o out.csv", "not a regular file"),
        ("train absent.csv -o nowhere/b.npz", "nowhere"),
        ("train absent.csv -o b.npz --plot p.doc", ".png"),
        ("train bits.npy -o link.npz", "overwrite the input"),
        ("train t.csv -o b.npz --plot hard.png", "overwrite the input"),
        ("train t.csv -o b.npz --plot ./b.npz", "other output"),
        ("encode book.npz bits.npy -o bits.npy", "overwrite the input"),
        ("encode book.npz bits.npy -o hard.npy", "overwrite the input"),
        ("decode book.npz labels.npy -o labels.npy", "overwrite the input"),
        ("anonymize t.csv -o t.csv", "overwrite the input"),
        ("compare t.csv --plot hard.png", "overwrite the input"),
        ("encode t.csv bits.npy -o out.npy", "t.csv"),
        ("decode book.npz bits.npy -o out.npy", "indices are integers"),
        ("anonymize bits.npy -o out.csv", "reads tables"),
    ],
)
def test_errors_are_one_line_and_change_nothing(sh, files, line, cause):
    assert cause in sh.fails(line)


@pytest.mark.parametrize(
    "end",
    [
        "npy",
        "xlsx",
        "parquet",
        "png",
        "fps",
        "csv",
        "gz",
        "h5",
        "npz",
        "fvecs",
        "fbin",
        "jsonl",
        "dta",
    ],
)
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04\x93\xff" * 9])
def test_a_broken_file_is_named(sh, end, content):
    Path(f"broken.{end}").write_bytes(content)
    assert f"broken.{end}: " in sh.fails(f"train broken.{end} -o book.npz")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError, OSError("the disk is full")])
def test_a_failure_in_the_last_output_leaves_all_intact(sh, files, monkeypatch, failure):
    def savefig(self, file, format):
        file.write(b"half")
        raise failure

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", savefig)
    assert sh.fails("train bits.npy -m 2 -o book.npz --plot new.png").startswith("softvq: ")


def test_a_terminal_gets_a_progress_bar(sh, files, monkeypatch):
    sh("train bits.npy -m 2 -o book.npz")
    assert sh.warnings == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sh("train bits.npy -m 2 -o book.npz")
    assert "training" in sh.warnings
    sh("decode book.npz labels.npy -o rows.csv")
    assert "decoding" in sh.warnings


def test_the_module_runs_as_a_program():
    assert softvq.cpu_features()["in_use"] in python(["-m", "softvq", "info"]).stdout


def test_arrays_need_no_extra_and_tables_say_what_to_install(files):
    blocked = ["pandas", "pyarrow", "PIL", "matplotlib", "tqdm", "openpyxl"]
    result = python(
        [
            "-c",
            f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
            "from softvq.cli import main\n"
            "assert main('train bits.npy -m 2 -o book.npz'.split()) == 0\n"
            "assert main('train t.csv -m 2 -o book.npz'.split()) == 1",
        ]
    )
    assert result.returncode == 0
    assert result.stderr.count("\n") == 1
    assert '".[cli]"' in result.stderr
