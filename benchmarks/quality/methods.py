"""Score each method, a random order and integrated gradients, against a baseline of 0."""

import argparse
from pathlib import Path

import known_models
import numpy as np
import xarray as xr
from common import STUDY_HELP, case_study, print_table
from known_models import Case

import xrise

SPACE_TIME = ("time", "lat", "lon")
GRADIENTS = "Integrated gradients"
PATH_STEPS = 32
METHODS = {
    "Gaussian": xrise.Gaussian(amplitude=1),
    "Fade": xrise.Fade(baseline=0),
    "Occlusion": xrise.Occlusion(baseline=0),
    "Bernoulli": xrise.Bernoulli(baseline=0),
}


def paper_case(clone: Path, every: int) -> Case:
    import tensorflow as tf

    study = case_study()
    video, networks = study.instances(clone)[::every], study.networks(clone)
    months = study.months(video)

    def of_batch(rows, month) -> np.ndarray:
        total = 0
        for network in networks:
            with tf.GradientTape() as tape:
                tape.watch(rows)
                prediction = network([rows, month])
            total += tape.gradient(prediction, rows).numpy()
        return total / len(networks)

    def gradient(x: xr.DataArray) -> xr.DataArray:
        """`x` may have dimensions in front of the video's own."""
        rows = x.values.reshape(-1, *video.shape[1:]).astype("float32")
        month = np.resize(months.values, (len(rows), *months.shape[1:]))
        batches = tf.data.Dataset.from_tensor_slices((rows, month)).batch(512)
        return x.copy(data=np.concatenate([of_batch(*batch) for batch in batches]).reshape(x.shape))

    return Case(video, networks, {"all": study.VARIABLES}, gradient, inputs=(months,))


def integrated_gradients(case: Case) -> xr.DataArray:
    """The size of each cell's attribution. Only the variables under study move along the path."""
    (members,) = case.variables.values()
    moved = case.video["variable"].isin(members)
    share = xr.DataArray((np.arange(PATH_STEPS) + 0.5) / PATH_STEPS, dims="step")
    path = case.video.where(~moved, case.video * share).transpose("step", ...)
    return abs((case.gradient(path).mean("step") * case.video).where(moved).sum("variable"))


def explain(case: Case, method, dims=SPACE_TIME) -> xr.Dataset:
    options = {"variables": case.variables, "method": method, "inputs": case.inputs}
    return xrise.explain(case.video, case.model, dims, **options).compute()


def score(name: str, case: Case, chosen: list[str]) -> list[dict]:
    (members,) = case.variables.values()
    removal = {"remove": "all" if len(members) == case.video.sizes["variable"] else "own"}
    rows = []
    for method in chosen:
        if method == GRADIENTS:
            saliency, masks = integrated_gradients(case), ""
        else:
            result = explain(case, METHODS[method])
            saliency, masks = result["saliency"].squeeze("variable"), f"{result.sizes['mask']:,}"
        saliency = saliency.assign_coords(variable=members[0])
        curves = xrise.evaluate(
            case.video, case.model, saliency, inputs=case.inputs, baseline=0, steps=104, **removal
        )
        mean = curves.compute().mean("sample")
        row = {"Model": name, "Method": method, "Masks": masks, **areas(mean)}
        row["Insertion skill"] = f"{mean['insertion_skill']:.2f}"
        row["Deletion skill"] = f"{mean['deletion_skill']:.2f}"
        if case.contribution:
            truths = {"Sensitivity": case.gradient, "Contribution": case.contribution}
            for column, truth in truths.items():
                size = abs(truth(case.video).sum("variable"))
                row[column] = f"{xr.corr(saliency, size, SPACE_TIME).mean():.2f}"
        rows.append(row)
    return [*rows, {"Model": name, "Method": "Random order", **areas(mean, "random_")}]


def areas(mean: xr.Dataset, order: str = "") -> dict[str, str]:
    found = {kind: float(mean[f"{order}{kind}_auc"]) for kind in ("insertion", "deletion")}
    return {kind.title(): f"{a:.3f}" if a < 10 else f"{a:,.0f}" for kind, a in found.items()}


def track_rows(case: Case) -> list[dict]:
    """How far each frame's most salient cell is from the moving source."""
    joint, space, time = (
        explain(case, METHODS["Gaussian"], dims)["saliency"]
        for dims in (SPACE_TIME, ("lat", "lon"), "time")
    )
    weights = case.gradient(case.video).sum("variable")
    rows = []
    for name, saliency in {"ST-RISE": joint, "S-RISE x T-RISE": space * time}.items():
        peak = saliency.argmax(["lat", "lon"])
        miss = np.hypot(*(peak[dim] - known_models.TRACK[dim] for dim in peak))
        rows.append(
            {
                "Map": name,
                "Mean distance, cells": f"{miss.mean():.1f}",
                "Frames within one cell": f"{(miss <= 1).mean():.0%}",
                "Sensitivity": f"{xr.corr(saliency, weights, SPACE_TIME).mean():.2f}",
            }
        )
    return rows


def main() -> None:
    everything = [*METHODS, GRADIENTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help=STUDY_HELP)
    parser.add_argument(
        "--every", type=int, default=1, metavar="K", help="use every K-th of the study's instances"
    )
    parser.add_argument("--methods", nargs="+", choices=everything, default=everything)
    arguments = parser.parse_args()
    cases = known_models.cases(samples=8)
    if arguments.study:
        paper = paper_case(arguments.study, arguments.every)
        cases = {f"Paper, {paper.video.sizes['sample']} instances": paper} | cases
    print_table([row for named in cases.items() for row in score(*named, arguments.methods)])
    print_table(track_rows(cases["Moving source"]))


if __name__ == "__main__":
    main()
