"""How far are the default masks, and the paper's random ones, from the map of every mask?"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from common import STUDY_HELP, blob, case_study, print_table, smooth_noise, weighted_sum
from numpy.linalg import norm

import xrise
from xrise import settings
from xrise.arguments.designs import plan

RANDOM_MASKS = 5000
Case = tuple[str, xr.DataArray, object, dict]


def random_network(video: xr.DataArray, seed: int):
    """Sixteen rectified units with smooth weights of both signs."""
    hidden = smooth_noise(seed, sample=16, **video.sizes).values.reshape(16, -1).T
    head = np.random.default_rng(seed).normal(size=16)
    return lambda batch: np.maximum(batch.reshape(len(batch), -1) @ hidden, 0) @ head


def synthetic_cases() -> Iterator[Case]:
    def bumps(sigma=None) -> dict:
        return {"method": xrise.Gaussian(sigma)}

    fade = {"method": xrise.Fade()}
    video = smooth_noise(1, time=60, y=9, x=14)
    basin = blob(video, time=(45, 9), y=(3, 2), x=(9, 2.5))
    corner = weighted_sum(blob(video, time=(59, 0.1), y=(0, 0.1), x=(0, 0.1)))
    above_one = weighted_sum(basin, lambda x: np.maximum(x - 1, 0))
    yield "Linear basin", video, weighted_sum(basin), bumps()
    yield "Linear basin, sigma 2.5", video, weighted_sum(basin), bumps(2.5)
    yield "Linear basin, `Fade`", video, weighted_sum(basin), fade
    yield "One cell in a corner", video, corner, bumps()
    yield "One cell in a corner, sigma 2.5", video, corner, bumps(2.5)
    yield "Runoff above a threshold", video, above_one, bumps()
    yield "Runoff above a threshold, `Fade`", video, above_one, fade
    yield "Wettest cell", video, lambda batch: batch.max(axis=(1, 2, 3)), bumps()

    video = smooth_noise(2, time=20, y=22, x=18)
    track = blob(video, y=(video["time"], 2), x=(16 - 0.7 * video["time"], 2))
    yield "Moving source, saturating", video, weighted_sum(track, np.tanh), bumps()
    yield "Random network", video, random_network(video, 3), bumps()
    yield "Random network, `Fade`", video, random_network(video, 3), fade

    image = smooth_noise(4, y=50, x=70)
    dipole = blob(image, y=(12, 5), x=(20, 8)) - blob(image, y=(24, 6), x=(30, 5))
    yield "Dipole in an image", image, weighted_sum(dipole), bumps()
    yield "Random network on an image", image, random_network(image, 5), bumps()
    series = smooth_noise(6, time=1500)
    reservoir = weighted_sum(np.exp((series["time"] - 1499) / 90), np.square)
    yield "Long series, squared, sigma 30", series, reservoir, bumps(30)

    globe = smooth_noise(7, lat=45, lon=90)
    globe["lat"] = ("lat", np.arange(-88.0, 90, 4), {"units": "degrees_north"})
    globe["lon"] = ("lon", np.arange(0.0, 360, 4), {"units": "degrees_east"})
    seam = blob(globe, lat=(50, 8), lon=(0, 12)) + blob(globe, lat=(50, 8), lon=(360, 12))
    arctic = weighted_sum(blob(globe, lat=(84, 5), lon=(140, 40)), np.tanh)
    yield "Globe, across the seam, 1,200 km", globe, weighted_sum(seam), bumps("1200km")
    yield "Globe, Arctic, saturating, 1,800 km", globe, arctic, bumps("1800km")


def paper_cases(clone: Path) -> Iterator[Case]:
    study = case_study()
    videos, networks = study.instances(clone), study.networks(clone)
    for number in study.PAPER_INSTANCES:
        video = videos.isel(sample=number)
        options = {"variables": "prec", "inputs": [study.months(video)]}
        options["method"] = xrise.Gaussian(amplitude=1)
        yield f"Paper's networks, instance {number}", video, networks, options


def random_maps(exact: xr.Dataset, method, seeds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The saliency and error of random sampling, for each seed, without calling the model again.

    Every random mask is one of the exact run's, so its response is looked up.
    """
    labels = [name for name in exact["response"].coords if name.startswith("mask_")]
    labels.remove("mask_weight")
    table = exact["response"].set_index(mask=labels).to_series()
    for seed in range(seeds):
        planned = plan(exact, settings.read(exact)["dims"], method, RANDOM_MASKS, "random", seed)
        drawn = planned.coords()
        response = table.loc[list(zip(*(drawn[name].values for name in labels), strict=True))]
        maps = planned.design.maps(response.to_numpy(float)[:, None])
        yield maps.saliency[..., 0], maps.error[..., 0]


def measure(name: str, video: xr.DataArray, model, options: dict, seeds: int) -> dict:
    even = xrise.explain(video, model, **options).compute()
    exact = xrise.explain(video, model, n_masks=2 * video.size, **options).compute()
    assert settings.read(exact)["design"] == "complete"
    truth = exact["saliency"].values
    miss = {key: norm(even[key] - exact[key]) for key in ("saliency", "effect")}
    saliency, error = map(np.array, zip(*random_maps(exact, options["method"], seeds), strict=True))
    covered = abs(saliency - truth) <= 2 * error
    return {
        "Model": name,
        "Grid": " x ".join(map(str, truth.shape)),
        "All masks": f"{exact.sizes['mask']:,}",
        "Default masks": f"{even.sizes['mask']:,}",
        "Error": f"{miss['saliency'] / norm(truth):.2%}",
        "Error of `effect`": f"{miss['effect'] / norm(exact['effect']):.2%}",
        "Estimated / true": f"{norm(even['saliency_error']) / miss['saliency']:.2f}",
        "Random: error": f"{np.mean([norm(map_ - truth) for map_ in saliency]) / norm(truth):.1%}",
        "Random: covered": f"{covered.mean():.1%}",
        "Random: covered where salient": f"{covered[:, truth > truth.max() / 10].mean():.1%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help=STUDY_HELP)
    parser.add_argument("--seeds", type=int, default=30, help="of random sampling (default: 30)")
    arguments = parser.parse_args()
    cases = [*(paper_cases(arguments.study) if arguments.study else ()), *synthetic_cases()]
    print_table([measure(*case, arguments.seeds) for case in cases])


if __name__ == "__main__":
    main()
