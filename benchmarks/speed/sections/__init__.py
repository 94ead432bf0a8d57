"""Each module's ``rows(options)`` yields one section of the table. What they share is here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks.speed.race import CORES, Side, fastest, once

PAPER_MASKS = 5000
# Peaks differ by a few per cent between runs of one job.
SAME_MEMORY = "≤ 1.1"


class Options(NamedTuple):
    study: str | None
    peers: str | None
    quick: bool

    def pick(self, full: Any, quick: Any) -> Any:
        return quick if self.quick else full

    @property
    def repeats(self) -> int:
        return self.pick(5, 1)

    @property
    def many_repeats(self) -> int:
        """For ratios that lie nearer to their targets than one call's noise."""
        return self.pick(21, 1)

    @property
    def paper_network(self) -> dict[str, Any]:
        return {"workload": "keras_models:paper", "study": self.study}


def best_of(options: Options, side: Side, batches: Sequence[int], **trial: Any) -> Side:
    """A framework's side at its best batch size and threads."""
    candidates = [
        replace(side, threads=threads).calling(batch=batch)
        for threads in (CORES, 1)
        for batch in batches
    ]
    return fastest(options.pick(candidates, candidates[:1]), **trial)


def paper_procedure(options: Options) -> Side:
    setup = options.paper_network | {"instances": 1}
    side = Side("plain:paper_procedure", setup, {"n_masks": options.pick(PAPER_MASKS, 50)})
    return best_of(options, side, [250, 1000, 5000])  # a short last batch slows predict down


def bare_loop(options: Options, workload: dict[str, Any], batches: Sequence[int]) -> Side:
    """The bare loop at its best batch size, size of thread pool and number of calling threads."""
    seconds = options.pick(1, 0.1)
    candidates = [
        Side("bare:loop", workload, {"batch": b, "callers": callers, "seconds": seconds}, threads)
        for threads, callers in [(1, CORES), (CORES, CORES), (CORES, 1)]
        for b in batches
    ]
    return fastest(options.pick(candidates, candidates[:2]), seconds=0.15)


def paper_bare_loop(options: Options) -> Side:
    return bare_loop(options, options.paper_network, [32, 64, 128, 256, 512])


def record(name: str, grid: Sequence[int], frames: int, chunks: Sequence[int] = ()) -> dict:
    """Write a record, and give the set-up of a side that cuts instances of `grid` from it."""
    window, *rest = grid
    call = {"record": name, "shape": [frames, *rest], "chunks": chunks or [window, -1, -1]}
    once(Side("records:write", call=call))
    return {"record": name, "window": window}
