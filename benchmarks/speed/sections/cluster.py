"""Scaling over workers, the size of graphs, and a worker's memory."""

from collections.abc import Iterator

from benchmarks.speed.race import Side, once, race
from benchmarks.speed.sections import SAME_MEMORY, Options, record
from benchmarks.speed.table import Row, megabytes, not_run, seconds, times
from benchmarks.speed.workloads import GRIDS


def rows(options: Options) -> Iterator[Row]:
    yield from _two_workers(options)
    yield from _many_workers(options)
    yield from _graphs(options)
    yield from _longer_record(options)


def _two_workers(options: Options) -> Iterator[Row]:
    case = "The paper's network, two single-core workers: speed-up on one"
    if not options.study:
        yield not_run(case, "--study")
        return
    setup = options.paper_network | {"instances": options.pick(80, 1)}
    clusters = [Side("library:explain", setup | {"workers": count}) for count in (2, 1)]
    apart = [Side("library:apart", setup | {"processes": count}, threads=1) for count in (2, 1)]
    two, one, *ceiling = race(*clusters, *options.pick(apart, []), repeats=options.pick(90, 1))
    yield times(case, two, seconds(one.warm)).held_to(one.warm / two.warm, "≥ 1.7")
    if ceiling:
        two, one = ceiling
        case = "… the machine's own limit: two separate processes with half the instances each"
        yield times(case, two, seconds(one.warm)).held_to(one.warm / two.warm, "")


def _many_workers(options: Options) -> Iterator[Row]:
    workers = options.pick(16, 2)
    cluster = Side("library:sleeping", {"workers": workers}, {"shape": GRIDS["paper"]})
    cases = options.pick(
        [(1, 0.02), (1, 0.1), (40, 0.001), (40, 0.004)], [(1, 0.0002), (3, 0.0001)]
    )
    sides = [cluster.calling(instances=count, seconds_a_row=pause) for count, pause in cases]
    for (count, pause), timing in zip(cases, race(*sides, repeats=1), strict=True):
        ideal = timing["evaluations"] * pause / workers
        size = f"{count} x {timing['evaluations'] // count:,} masks of {1000 * pause:g} ms"
        case = f"Sleeping model, {workers} workers, {size}: share of the ideal"
        yield times(case, timing, seconds(ideal)).held_to(ideal / timing.warm, "≥ 0.85")


def _graphs(options: Options) -> Iterator[Row]:
    instances, grid = options.pick(10_000, 20), GRIDS["paper"]
    graph = Side("records:graph", record("many.zarr", grid, grid[0] + instances - 1))
    choices = {"one variable": "v0", "three variables": None}
    builds = [graph.calling(variables=variables) for variables in choices.values()]
    for name, timing in zip(choices, race(*builds, repeats=1), strict=True):
        row = times(f"Building {instances:,} instances, {name}", timing, seconds(5))
        yield row.held_to(max(timing.cold, timing.warm) / 5, "< 1")

    sends = {
        f"Largest graph of `{through}`, {name}, against Dask's warning": build.calling(
            through=through
        )
        for name, build in zip(choices, builds, strict=True)
        for through in ("compute", "rise.compute", "rise.to_zarr")
    }
    for case, sent in zip(sends, race(*sends.values(), repeats=0), strict=True):
        row = Row(case, megabytes(sent["bytes"]), reference=megabytes(sent["limit"]))
        yield row.held_to(sent["bytes"] / sent["limit"], "≤ 1")


def _longer_record(options: Options) -> Iterator[Row]:
    grid = GRIDS["regional"]
    # Windows are taken end to end. Chunks that span the record are slow to read.
    call = {"task": "to_zarr", "step": grid[0], "dims": "time", "n_masks": 4}
    for along, chunks, windows in [
        ("time", [grid[0], -1, -1], 80),
        ("space and time", [1000, 16, 16], 80),
        ("space", [-1, 16, 16], 20),
    ]:
        short, peaks = grid[0] * options.pick(windows, 1), []
        for frames in (10 * short, short):
            setup = record("long.zarr", grid, frames, chunks) | {"workers": 1}
            peaks.append(once(Side("records:features", setup, call))["peak"])
        case = f"A worker's peak memory, record chunked in {along}: {10 * short:,} frames"
        row = Row(f"{case} against {short:,}", megabytes(peaks[0]), "", megabytes(peaks[1]))
        yield row.held_to(peaks[0] / peaks[1], SAME_MEMORY)
