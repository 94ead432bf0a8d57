"""Repeat the ST-RISE paper's case study: the water table at Vottignasco, in Piedmont.

It prints the paper's insertion and deletion areas beside ours, and draws the paper's two instances.
"""

import argparse
from pathlib import Path

import case_study
import numpy as np
import pandas as pd
import xarray as xr

import xrise

SPACE_TIME = ("time", "lat", "lon")
# The paper's sigma, 8 weeks and 0.75 cells, is the default at this size.
PAPER = {"variables": "prec", "method": xrise.Gaussian(amplitude=1)}
FADE = {"variables": {"all": case_study.VARIABLES}, "method": xrise.Fade(baseline=0)}
RANKINGS = {
    "S-RISE": {"dims": ("lat", "lon"), **PAPER},
    "T-RISE": {"dims": "time", **PAPER},
    "ST-RISE": {"dims": SPACE_TIME, **PAPER},
    "Fade": {"dims": SPACE_TIME, **FADE},
}
COLUMNS = ["insertion", "deletion", "masks"]
PUBLISHED = {
    "S-RISE": (0.178, 0.440, 1000),
    "T-RISE": (0.257, 0.476, 1000),
    "ST-RISE": (0.136, 0.503, 5000),
}


def explain(video: xr.DataArray, model: xrise.Model, ranking: str) -> xr.Dataset:
    inputs = [case_study.months(video)]
    return video.rise.explain(model, inputs=inputs, **RANKINGS[ranking]).rise.compute()


def evaluate(video: xr.DataArray, model: xrise.Model, result: xr.Dataset) -> xr.Dataset:
    steps = 104 if "time" in result["saliency"].dims else 40
    inputs = [case_study.months(video)]
    return video.rise.evaluate(model, result, inputs=inputs, baseline=0, steps=steps).rise.compute()


def table(results: dict[str, xr.Dataset], curves: dict[str, xr.Dataset]) -> pd.DataFrame:
    def areas(ranking: str, order: str = "") -> list[float]:
        return [float(curves[ranking][f"{order}{kind}_auc"].mean()) for kind in COLUMNS[:2]]

    ours = {name: [*areas(name), result.sizes["mask"]] for name, result in results.items()}
    ours["Random order"] = [*areas("ST-RISE", "random_"), np.nan]
    sides = {"paper": PUBLISHED, "xrise": ours}
    frames = {side: pd.DataFrame(rows, index=COLUMNS).T for side, rows in sides.items()}
    return pd.concat(frames, axis="columns")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a clone of the study's repository")
    parser.add_argument(
        "--instances",
        type=int,
        default=105,
        metavar="N",
        help="use the two that are drawn and N - 2 others (default: all 105)",
    )
    parser.add_argument("--output", type=Path, default=Path("vottignasco"), help="for the pictures")
    arguments = parser.parse_args()
    if not 2 <= arguments.instances <= 105:
        parser.error("--instances must be from 2 to 105")
    if not case_study.network_files(arguments.path):
        parser.error(f"{arguments.path} holds no trained networks. Clone {case_study.REPOSITORY}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.output.mkdir(parents=True, exist_ok=True)
    video = case_study.instances(arguments.path)
    drawn = list(case_study.PAPER_INSTANCES)
    others = np.delete(np.arange(video.sizes["sample"]), drawn)
    spread = np.linspace(0, len(others) - 1, arguments.instances - len(drawn)).round().astype(int)
    video = video.isel(sample=np.union1d(drawn, others[spread]))
    model = xrise.Model(case_study.networks(arguments.path), units="standard deviations")

    results = {ranking: explain(video, model, ranking) for ranking in RANKINGS}
    curves = {ranking: evaluate(video, model, result) for ranking, result in results.items()}
    print(f"Mean areas over {video.sizes['sample']} instances; the paper's are over all of them.")
    print("Lower is better for insertion, and higher for deletion.\n")
    formats = 2 * ["{:.3f}".format, "{:.3f}".format, "{:.0f}".format]
    print(table(results, curves).to_string(formatters=formats, na_rep=""))

    for number, date in case_study.PAPER_INSTANCES.items():
        for ranking in PUBLISHED:
            file = arguments.output / f"instance-{number}-{ranking}.png"
            results[ranking].sel(sample=date).rise.report(
                file, curves=curves[ranking].sel(sample=date)
            )
    print(f"\nPictures: {arguments.output.resolve()}")


if __name__ == "__main__":
    main()
