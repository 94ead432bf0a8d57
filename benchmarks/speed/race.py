"""Time sides against each other, in turns, each in a fresh process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from dask.system import CPU_COUNT as CORES

ROOT = Path(__file__).resolve().parents[2]
# For each turn asked for. Turns stop early past the total, to keep long cases affordable.
_SECONDS_A_TURN = 1.8

_searched: dict[str, "Side"] = {}


class SideError(RuntimeError):
    pass


@dataclass(frozen=True)
class Side:
    """A function in `sides`, with the arguments of its set-up and of its timed call.

    Sides that differ only in `call` share a process.
    """

    function: str
    setup: dict[str, Any] = field(default_factory=dict)
    call: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None  # of the framework's own pool, which is fixed once it has run
    python: str = sys.executable

    def calling(self, **call: Any) -> "Side":
        return replace(self, call=self.call | call)

    def set_up(self, **setup: Any) -> "Side":
        return replace(self, setup=self.setup | setup)

    @property
    def process(self) -> str:
        return repr(replace(self, call={}))

    @property
    def tuning(self) -> str:
        chosen = {name: self.call.get(name) for name in ("batch", "callers")}
        chosen["threads"] = self.threads
        return ", ".join(f"{name} {value}" for name, value in chosen.items() if value)


@dataclass
class Timing:
    """What each call of a side reported, with its `seconds` and its process's `peak` memory."""

    side: Side
    calls: list[dict[str, Any]] = field(default_factory=list)

    def __getitem__(self, fact: str) -> Any:
        return self.calls[-1][fact]

    @property
    def cold(self) -> float:
        return self.calls[0]["seconds"]

    @property
    def warm(self) -> float:
        return median(call["seconds"] for call in self.calls[1:])

    @property
    def cold_rate(self) -> float:
        return self.calls[0]["evaluations"] / self.cold

    @property
    def rate(self) -> float:
        return median(call["evaluations"] / call["seconds"] for call in self.calls[1:])


def race(*sides: Side, repeats: int) -> list[Timing]:
    """A cold call of each side, then at most `repeats` turns of warm calls."""
    timings = [Timing(side) for side in sides]
    with _started(sides) as processes:
        for turn in range(1 + repeats):
            for timing in timings:
                timing.calls.append(processes[timing.side.process].ask(timing.side.call))
            spent = sum(call["seconds"] for timing in timings for call in timing.calls[1:])
            if turn and spent > max(repeats, 5) * _SECONDS_A_TURN:
                break
    return timings


def once(side: Side) -> Timing:
    return race(side, repeats=0)[0]


def fastest(candidates: Sequence[Side], **trial: Any) -> Side:
    """The candidate with the most evaluations a second, in calls shortened by `trial`."""
    if len(candidates) == 1:
        return candidates[0]
    key = repr(candidates)
    if key not in _searched:
        timings = race(*(side.calling(**trial) for side in candidates), repeats=2)
        _searched[key] = max(zip(candidates, timings, strict=True), key=lambda p: p[1].rate)[0]
    return _searched[key]


class _Process:
    def __init__(self, side: Side, stack: ExitStack) -> None:
        paths = os.pathsep.join([str(ROOT), str(ROOT / "examples")])
        environment = os.environ | {"PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": ""}
        if side.threads:
            environment |= {
                "TF_NUM_INTRAOP_THREADS": str(side.threads),
                "TF_NUM_INTEROP_THREADS": str(CORES),
                "OMP_NUM_THREADS": str(side.threads),
            }
        command = ["-m", "benchmarks.speed.serve", side.function, json.dumps(side.setup)]
        self.side = side
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.child = stack.enter_context(
            subprocess.Popen([side.python, *command], env=environment, text=True, **pipes)
        )

    def ask(self, call: dict[str, Any]) -> dict[str, Any]:
        print(json.dumps(call), file=self.child.stdin, flush=True)
        return self.answer()

    def answer(self) -> dict[str, Any]:
        if line := self.child.stdout.readline():
            return json.loads(line)
        self.child.wait()
        self.log.seek(0)
        raise SideError(f"{self.side.process} failed:\n{self.log.read()[-4000:]}")


@contextmanager
def _started(sides: Sequence[Side]) -> Iterator[dict[str, _Process]]:
    """Set-ups are not timed, so they run together. All have ended before the first call."""
    with ExitStack() as stack:
        distinct = {side.process: side for side in sides}
        processes = {key: _Process(side, stack) for key, side in distinct.items()}
        for process in processes.values():
            process.answer()
        yield processes
