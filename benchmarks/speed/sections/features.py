"""The time of each feature through each interface, with a model that costs nothing."""

from collections.abc import Iterator

from benchmarks.speed.race import CORES, Side, race
from benchmarks.speed.sections import Options, record
from benchmarks.speed.table import Row, seconds, times
from benchmarks.speed.workloads import GRIDS

METHODS = ["Fade", "Bernoulli", "Occlusion", "Gaussian"]
MODEL = "benchmarks.speed.workloads.functions:one_cell"
# The instances and the masks for each.
SIZES = {"paper": (8, 600), "regional": (1, 1728)}


def rows(options: Options) -> Iterator[Row]:
    for grid, (instances, n_masks) in options.pick(SIZES, {"paper": (2, 600)}).items():
        setup = record(f"{grid}.zarr", GRIDS[grid], GRIDS[grid][0] + instances - 1)
        yield Row(f"*Free model, {grid} grid, {instances} instances, at most {n_masks} masks*")
        yield from _python(setup, n_masks, options.pick(3, 1))
        yield from _command_line(setup, n_masks)
    [helped] = race(Side("records:command", call={"arguments": ["--help"]}), repeats=3)
    yield times("`xrise --help`: share of a second", helped).held_to(helped.warm, "< 1")


def _python(setup: dict, n_masks: int, repeats: int) -> Iterator[Row]:
    threads = Side("records:features", setup, {"n_masks": n_masks})
    calls = {f"`explain`, {method}": {"task": "compute", "method": method} for method in METHODS}
    calls |= {f"`{task}`": {"task": task} for task in ("to_zarr", "evaluate", "windows")}
    sides = {}
    for name, call in calls.items():
        sides[name, "threads"] = threads.calling(**call)
        sides[name, "cluster"] = threads.set_up(workers=CORES).calling(**call)
    sides |= {(f"`{task}`", "threads"): threads.calling(task=task) for task in ("plot", "report")}
    timings = dict(zip(sides, race(*sides.values(), repeats=repeats), strict=True))

    for (name, scheduler), timing in timings.items():
        if name == "`to_zarr`":
            against, other = "`compute`", timings["`explain`, Gaussian", scheduler]
        elif scheduler == "cluster":
            against, other = "threads", timings[name, "threads"]
        else:
            yield times(f"{name}, {scheduler}", timing)
            continue
        row = times(f"{name}, {scheduler}: time against {against}", timing, seconds(other.warm))
        yield row.held_to(timing.warm / other.warm)


def _command_line(setup: dict, n_masks: int) -> Iterator[Row]:
    """Every command starts Python anew, so there is no warm time."""
    explain = f"explain {setup['record']} {MODEL} --window time={setup['window']} --variables v0"
    explain += f" --n-masks {n_masks} --overwrite"
    evaluate = f"evaluate gaussian.zarr {MODEL} --overwrite"
    commands = {
        f"explain --method {method}": f"{explain} --method {method} -o {method}.zarr"
        for method in map(str.lower, METHODS)
    }
    commands |= {
        f"explain --workers {CORES}": f"{explain} --workers {CORES}",
        "evaluate": evaluate,
        f"evaluate --workers {CORES}": f"{evaluate} --workers {CORES} -o cluster-curves.zarr",
        "report": "report gaussian.zarr --curves curves.zarr",
    }
    sides = [Side("records:command", call={"arguments": c.split()}) for c in commands.values()]
    for name, timing in zip(commands, race(*sides, repeats=0), strict=True):
        yield Row(f"`xrise {name}`", seconds(timing.cold))
