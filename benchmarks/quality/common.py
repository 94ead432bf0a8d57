"""What the quality benchmarks share: their table, made-up data and the paper's case study."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

STUDY_HELP = "a clone of the case study's repository; without it, only synthetic models run"


def case_study():
    """The module that loads the paper's data and networks. It imports Keras."""
    sys.path.append(str(Path(__file__).parents[2] / "examples"))
    return import_module("case_study")


def smooth_noise(seed: int, **sizes: int) -> xr.DataArray:
    """Z-scores that are alike in neighbouring cells, as weather is."""
    noise = np.random.default_rng(seed).normal(size=list(sizes.values()))
    field = gaussian_filter(noise, [0 if dim == "sample" else 1.5 for dim in sizes], mode="wrap")
    return xr.DataArray(field / field.std(), {dim: np.arange(n) for dim, n in sizes.items()})


def weighted_sum(weights: xr.DataArray, each=lambda x: x):
    flat = weights.values.ravel()
    return lambda batch: each(batch).reshape(len(batch), -1) @ flat


def blob(video: xr.DataArray, **centre_and_width: tuple) -> xr.DataArray:
    distance = sum(((video[d] - at) / width) ** 2 for d, (at, width) in centre_and_width.items())
    return np.exp(-distance / 2).broadcast_like(video).transpose(*video.dims)


def print_table(rows: list[dict]) -> None:
    """Print Markdown, with a column for each key of any row."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    body = ([str(row.get(column, "")) for column in columns] for row in rows)
    for line in [columns, ["---"] * len(columns), *body]:
        print("|", " | ".join(line), "|")
    print()
