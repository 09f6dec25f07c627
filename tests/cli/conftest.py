import json
import re
import shlex

import numpy as np
import pytest

from softvq.cli import main


def advice(error, start):
    """The options in a message from `start` on, as a shell would pass them."""
    return shlex.split(re.search(rf"{start}[ =]\S+( --\w+ \S+)*", error)[0].rstrip(",;"))


class Shell:
    """Runs command lines in this process."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def text(self, line, *more):
        assert main([*line.split(), *map(str, more)]) == 0, self.capsys.readouterr().err
        out, self.warnings = self.capsys.readouterr()
        return out

    def __call__(self, line, *more):
        return json.loads(self.text(line, *more, "--json"))

    def fails(self, line, *more):
        """The one-line error of a command that must fail and change no file."""
        before = self.files()
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as usage:
            status = usage.code
        out, error = self.capsys.readouterr()
        assert status != 0
        assert (out, error.count("\n")) == ("", 1)
        assert self.files() == before
        return error

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}


@pytest.fixture
def sh(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path, capsys)


@pytest.fixture
def bits():
    """Sixty rows of 24 bits around three prototypes."""
    rng = np.random.default_rng(0)
    return (rng.random((3, 24)) < 0.5)[np.arange(60) % 3] ^ (rng.random((60, 24)) < 0.05)
