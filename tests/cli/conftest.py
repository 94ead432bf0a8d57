import shlex
import sys
from typing import NamedTuple

import pytest

from xrise.datasets import weather
from xrise_cli import main

MODELS = '''
from pathlib import Path

import xrise


def rain(video):
    """Reads the last week's first channel, in one cell."""
    with Path("calls").open("a") as calls:
        calls.write(f"{len(video)}\\n")
    return video[:, -1, 5, 2, 0]


def warmth(video):
    return 3 * video[:, -2, 1, 7, 1]


def both(video):
    return video[:, -1, 5, 2]


def scaled(video, factor, offset):
    return rain(video) * factor[:, -1] + offset[:, 0, 0]


def broken(video):
    raise RuntimeError("first line\\nsecond line")


with_units = xrise.Model(warmth, units="K")
'''


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with ten weeks of weather and a file of models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    weather(10).to_netcdf("weather.nc")
    (tmp_path / "gauges.py").write_text(MODELS)
    yield tmp_path
    sys.modules.pop("gauges", None)


@pytest.fixture
def attempt(folder, capfd):
    """Run a command line in this process."""

    def run(line):
        try:
            code = main(shlex.split(line))
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def succeed(attempt):
    def run(line):
        outcome = attempt(line)
        assert outcome.code == 0, outcome.err
        return outcome

    return run


@pytest.fixture
def refuse(attempt, folder):
    """Run a command that must fail in one line, leaving every file as it was."""

    def contents():
        files = [file for file in folder.rglob("*") if file.is_file()]
        ignored = ("calls", "__pycache__")
        return {f: f.read_bytes() for f in files if set(ignored).isdisjoint(f.parts)}

    def run(line, code=1):
        before = contents()
        outcome = attempt(line)
        assert (outcome.code, outcome.out) == (code, "")
        assert outcome.err.startswith("xrise: error: ")
        assert outcome.err.count("\n") == 1
        assert contents() == before
        return outcome.err

    return run
