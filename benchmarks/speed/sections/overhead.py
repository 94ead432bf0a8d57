"""With a model that costs nothing: xrise against plain NumPy on the same masks."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.race import Side, SideError, fastest, race
from benchmarks.speed.sections import Options
from benchmarks.speed.table import Row, seconds, times
from benchmarks.speed.workloads import GRIDS

# The batch sizes for NumPy to try, then each case's instances and budget of masks.
CASES = {
    "paper": ([8, 32, 128, 1024], [(1, None), (100, None), (1000, None)]),
    "regional": ([1, 4, 16, 64], [(1, None), (10, None), (100, 27)]),
    "global": ([1, 4, 16], [(1, None)]),
}


def rows(options: Options) -> Iterator[Row]:
    for grid, (batches, cases) in CASES.items():
        for instances, n_masks in options.pick(cases, [(1, 16)]):
            setup = {"workload": "functions:free", "shape": GRIDS[grid], "instances": instances}
            trial = setup | {"instances": min(instances, 4), "n_masks": options.pick(None, 16)}
            candidates = [Side("plain:same_masks", trial, {"batch": batch}) for batch in batches]
            best = fastest(candidates, first=max(batches))
            ours, plain = race(
                Side("library:explain", setup, {"n_masks": n_masks, "keep": "response"}),
                best.set_up(instances=instances, n_masks=n_masks),
                repeats=options.repeats,
            )
            if not np.allclose(ours["response"], plain["response"], atol=1e-4):
                raise SideError(f"On the {grid} grid, xrise and NumPy gave different responses.")
            size = f"{instances:,} x {ours['evaluations'] // instances:,} masks"
            reference = f"{seconds(plain.warm)} ({plain.side.tuning})"
            row = times(f"Free model, {grid} grid, {size}: speed-up on NumPy", ours, reference)
            yield row.held_to(plain.warm / ours.warm, "≥ 3")
