"""The method as slow, obvious loops, and small inputs for it."""

import numpy as np
import pandas as pd
import xarray as xr


def weather(time=9, lat=4, lon=5, variables=("rain", "heat"), samples=None, seed=0):
    coords = {
        "time": pd.date_range("2020-01-05", periods=time, freq="7D"),
        "lat": 44 + 0.25 * np.arange(lat),
        "lon": 7 + 0.25 * np.arange(lon),
        "variable": list(variables),
    }
    if samples:
        coords = {"sample": 10 * np.arange(1, samples + 1), **coords}
    values = np.random.default_rng(seed).normal(size=[len(c) for c in coords.values()])
    return xr.DataArray(values, coords)


def network(shape, seed=0):
    """A small nonlinear model of instances of this shape."""
    rng, size = np.random.default_rng(seed), int(np.prod(shape))
    hidden, output = rng.normal(size=(size, 6)) / size**0.5, rng.normal(size=6)
    return lambda batch: np.tanh(np.nan_to_num(batch).reshape(len(batch), -1) @ hidden) @ output


def reads(*cell):
    return lambda batch: batch[(slice(None), *cell)]


class Counting:
    def __init__(self, model):
        self.model, self.batches = model, []

    def __call__(self, batch, *args, **kwargs):
        self.batches.append(len(batch))
        return self.model(batch, *args, **kwargs)

    @property
    def rows(self):
        return sum(self.batches)


def bump(shape, centre, sigma):
    cells = np.indices(shape)
    return np.exp(
        -0.5 * sum(((p - c) / s) ** 2 for p, c, s in zip(cells, centre, sigma, strict=True))
    )


def every_bump(shape, sigma):
    return [bump(shape, centre, sigma) for centre in np.ndindex(*shape)]


def equation_one(masks, values):
    return sum(value * mask for value, mask in zip(values, masks, strict=True)) / sum(masks)


def exact_rise(da, model, sigma, variables, amplitude=1.0):
    """Saliency and effect over the dims that `sigma` names, from every centre and both signs."""
    dims = [dim for dim in da.dims if dim in sigma]
    bumps = every_bump([da.sizes[dim] for dim in dims], [sigma[dim] for dim in dims])
    spread = [da.sizes[dim] if dim in dims else 1 for dim in da.dims]
    chosen = da["variable"].isin(variables).broadcast_like(da).values
    x = da.values
    up, down = (
        np.array(
            [model((x + sign * amplitude * chosen * g.reshape(spread))[None])[0] for g in bumps]
        )
        - model(x[None])[0]
        for sign in (1, -1)
    )
    return equation_one(bumps, (abs(up) + abs(down)) / 2), equation_one(bumps, (up - down) / 2)


def relative_error(found, expected):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def peak(saliency):
    return {dim: int(at) for dim, at in saliency.compute().argmax(...).items()}
