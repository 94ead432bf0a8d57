"""Time and peak memory as a job grows, from one Zarr store into another, with a free model."""

from collections.abc import Iterator

from benchmarks.speed.race import Side, race
from benchmarks.speed.sections import SAME_MEMORY, Options, record
from benchmarks.speed.table import Row, megabytes, seconds, times
from benchmarks.speed.workloads import GRIDS

ABOUT_TEN_TIMES = "≤ 11"
MEMORY_LIMIT = 2e9
MIDDLING = (52, 32, 32, 4)
# The grid, instances and masks of a job, and of one ten times its size.
PAIRS = {
    "masks": [(MIDDLING, 1, 2000), (MIDDLING, 1, 20_000)],
    "instances, from 100": [(GRIDS["paper"], 100, 600), (GRIDS["paper"], 1000, 600)],
    "instances, from 1,000": [(GRIDS["paper"], 1000, 600), (GRIDS["paper"], 10_000, 600)],
    "cells": [(MIDDLING, 1, 2000), ((52, 80, 128, 4), 1, 2000)],
}


def rows(options: Options) -> Iterator[Row]:
    for what, jobs in PAIRS.items():
        sides = []
        for number, (grid, instances, n_masks) in enumerate(jobs):
            instances, n_masks = options.pick((instances, n_masks), (1, n_masks // 100))
            setup = record(f"{number}.zarr", grid, grid[0] + instances - 1)
            call = {"task": "to_zarr", "sampling": "random", "n_masks": n_masks}
            sides.append(Side("records:features", setup, call))
        small, large = race(*sides, repeats=options.pick(3, 1))
        row = times(f"Ten times the {what}: time", large, seconds(small.warm))
        yield row.held_to(large.warm / small.warm, ABOUT_TEN_TIMES)
        peaks = megabytes(large["peak"]), megabytes(small["peak"])
        row = Row(f"Ten times the {what}: peak memory", "", *peaks)
        yield row.held_to(large["peak"] / small["peak"], "" if what == "cells" else SAME_MEMORY)
    yield _global_grid(options)


def _global_grid(options: Options) -> Row:
    grid = GRIDS["global"]
    job = Side("records:features", record("global.zarr", grid, grid[0] + options.pick(1, 0)))
    *_, last = race(
        job.calling(task="to_zarr", variables=None, method="Bernoulli", n_masks=16),
        job.calling(task="compute", n_masks=options.pick(None, 16)),
        job.calling(task="evaluate"),
        repeats=0,
    )
    case = "Peak memory on the global grid, over `explain`, `to_zarr` and `evaluate`"
    row = Row(case, megabytes(last["peak"]), reference=megabytes(MEMORY_LIMIT))
    return row.held_to(last["peak"] / MEMORY_LIMIT, "< 1")
