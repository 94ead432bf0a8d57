"""Default ST-RISE against the paper's procedure, on one of the paper's networks."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.speed.race import Side, Timing, once, race
from benchmarks.speed.sections import Options, paper_procedure
from benchmarks.speed.table import Row, not_run, number, rates, seconds, times


def rows(options: Options) -> Iterator[Row]:
    if not options.study:
        yield not_run("The paper's procedure", "--study")
        return
    several = options.pick(4, 2)
    exact = once(Side("plain:exact", options.paper_network | {"instances": several}))["saliency"]
    procedure = paper_procedure(options)
    for instances in (1, several):
        setup = options.paper_network | {"instances": instances}
        ours, paper = race(
            Side("library:explain", setup, {"keep": "saliency"}),
            procedure.set_up(instances=instances),
            repeats=options.many_repeats,
        )
        case = f"ST-RISE, {instances} instance{'s' * (instances > 1)}"
        reference = f"{seconds(paper.warm)} ({paper.side.tuning})"
        row = times(f"{case}: speed-up on the paper's procedure", ours, reference)
        yield row.held_to(paper.warm / ours.warm, "≥ 20")

        row = Row("… when both are cold", seconds(ours.cold), reference=seconds(paper.cold))
        yield row.held_to(paper.cold / ours.cold)

        few, many = (timing["evaluations"] / instances for timing in (ours, paper))
        yield Row("… from fewer masks", "", number(few), number(many)).held_to(many / few)
        yield rates("… from faster evaluations", ours, paper)

        small, large = (_error(timing, exact[:instances]) for timing in (ours, paper))
        row = Row("… error against the exact map", "", f"{small:.2%}", f"{large:.2%}")
        yield row.held_to(small / large, "< 1")


def _error(timing: Timing, exact: list) -> float:
    """Relative L2: the median over instances, and over calls, which draw new random masks."""
    return median(
        np.linalg.norm(np.subtract(found, truth)) / np.linalg.norm(truth)
        for call in timing.calls
        for found, truth in zip(call["saliency"], exact, strict=True)
    )
