"""The paper's whole study, from start to finish."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.speed.race import Side, race
from benchmarks.speed.sections import Options, paper_bare_loop
from benchmarks.speed.table import Row, not_run, per_second, seconds

# Insertion and deletion areas from a separate, plain NumPy calculation on the same networks.
EXPECTED = {"S-RISE": (0.170, 0.456), "T-RISE": (0.254, 0.484), "ST-RISE": (0.102, 0.569)}


def rows(options: Options) -> Iterator[Row]:
    if not options.study:
        yield not_run("The whole study", "--study")
        return
    instances, networks = options.pick((105, 10), (1, 2))
    setup = {"study": options.study, "instances": instances, "networks": networks}
    bare = paper_bare_loop(options).calling(seconds=options.pick(10, 0.1))
    warm_up = bare.calling(seconds=0.1)
    _, before, study, after = race(
        warm_up, bare, Side("library:whole_study", setup), bare, repeats=0
    )
    size = f"{instances} instances, {networks} networks, {study['evaluations']:,} evaluations"
    yield Row(f"The whole study: {size}", seconds(study.cold))

    ceiling = mean([before.cold_rate, after.cold_rate])
    reference = f"{per_second(ceiling)} ({bare.tuning})"
    row = Row("… share of a bare loop's rate", per_second(study.cold_rate), "", reference)
    yield row.held_to(study.cold_rate / ceiling, "≥ 0.9")

    for ranking, expected in EXPECTED.items():
        areas = zip(("insertion", "deletion"), study["areas"][ranking], expected, strict=True)
        for curve, found, wanted in areas:
            case = f"… {ranking}, {curve} area: difference from plain NumPy"
            row = Row(case, f"{found:.3f}", reference=f"{wanted:.3f}")
            yield row.held_to(round(abs(found - wanted), 4), "≤ 0.01")
