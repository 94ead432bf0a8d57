"""The paper's formula in plain, vectorised NumPy."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.speed import workloads

PAPER_SIGMA = (8, 0.75, 0.75)


class Masks(NamedTuple):
    centres: np.ndarray  # over (mask, dimension)
    signs: np.ndarray
    weights: np.ndarray
    sigma: Sequence[float]

    def bumps(self, rows: slice, shape: Sequence[int]) -> np.ndarray:
        t, y, x = (
            np.exp(-0.5 * ((np.arange(size) - centre[:, None]) / sigma) ** 2).astype(np.float32)
            for size, centre, sigma in zip(shape, self.centres[rows].T, self.sigma, strict=True)
        )
        return t[:, :, None, None] * (y[:, :, None] * x[:, None, :])[:, None]


def rise(videos: np.ndarray, predict: Callable, masks: Masks, batch: int):
    """The saliency of each video's first variable, and its responses.

    `predict` takes a batch and its instance's number. Instances share each batch of masks.
    """
    shape = videos.shape[1:-1]
    unchanged = [predict(video[None], i).item() for i, video in enumerate(videos)]
    responses = np.empty((len(videos), len(masks.signs)), np.float32)
    total, coverage = np.zeros(videos.shape[:-1], np.float32), np.zeros(shape, np.float32)
    for start in range(0, len(masks.signs), batch):
        rows = slice(start, start + batch)
        bumps = masks.bumps(rows, shape)
        signed = bumps * masks.signs[rows, None, None, None].astype(np.float32)
        for i, video in enumerate(videos):
            perturbed = np.repeat(video[None], len(bumps), axis=0)
            perturbed[..., 0] += signed
            responses[i, rows] = predict(perturbed, i).ravel() - unchanged[i]
        weights = masks.weights[rows].astype(np.float32)
        total += np.tensordot(np.abs(responses[:, rows]) * weights, bumps, 1)
        coverage += np.tensordot(weights, bumps, 1)
    return total / coverage, responses


def paper_procedure(**workload):
    """Independent random masks for each instance, through ``model.predict``."""
    model, arrays, _ = workloads.load(**workload)
    videos, months = (np.asarray(array, np.float32) for array in arrays)
    rng = np.random.default_rng(0)

    def explain(video: np.ndarray, month: np.ndarray, batch: int, n_masks: int) -> np.ndarray:
        def predict(rows: np.ndarray, _: int) -> np.ndarray:
            inputs = [rows, np.repeat(month[None], len(rows), axis=0)]
            return model.predict(inputs, batch_size=batch, verbose=0)

        centres = rng.integers(video.shape[:-1], size=(n_masks, 3))
        masks = Masks(centres, rng.choice([-1, 1], n_masks), np.ones(n_masks), PAPER_SIGMA)
        return rise(video[None], predict, masks, n_masks)[0][0]

    def run(batch: int, n_masks: int) -> dict:
        maps = [explain(*instance, batch, n_masks) for instance in zip(videos, months, strict=True)]
        return {"evaluations": len(videos) * n_masks, "saliency": maps}

    yield run


def exact(**workload):
    """Every centre, with both signs."""
    _, arrays, tuned = workloads.load(**workload)
    videos, months = (np.asarray(array, np.float32) for array in arrays)
    _, call = tuned()
    every = np.array([*itertools.product(*map(range, videos.shape[1:-1]), (-1, 1))])
    masks = Masks(every[:, :3], every[:, 3], np.ones(len(every)), PAPER_SIGMA)

    def predict(rows: np.ndarray, i: int) -> np.ndarray:
        return call(rows, np.repeat(months[i][None], len(rows), axis=0))

    yield lambda: {"saliency": rise(videos, predict, masks, 256)[0]}


def same_masks(n_masks: int | None, **workload):
    """The masks that xrise would choose, which it gives no further help with."""
    import xarray as xr

    import xrise

    model, [videos], _ = workloads.load(**workload)
    method = xrise.Gaussian(amplitude=1)
    lazy = xr.DataArray(videos, dims=workloads.DIMS).rise.explain(
        model, method=method, n_masks=n_masks
    )
    dims = workloads.DIMS[1:-1]
    centres = np.stack([lazy[f"mask_{dim}"].values for dim in dims], axis=1)
    sigma = [xrise.settings.read(lazy)["method"]["sigma"][dim] for dim in dims]
    columns = centres, lazy["mask_sign"].values, lazy["mask_weight"].values

    def run(batch: int, first: int | None = None) -> dict:
        masks = Masks(*(column[:first] for column in columns), sigma)
        _, responses = rise(videos, lambda rows, _: model(rows), masks, batch)
        return {"evaluations": responses.size, "response": responses[-1]}

    yield run
