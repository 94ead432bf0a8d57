"""Small videos, real results for them, and ways to read back what was drawn."""

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

import xrise

WEEKS = pd.date_range("2020-01-05", periods=30, freq="7D")
HOSTILE = "</script><img src=x onerror=alert(1)> kg m^{-2} $$a$$"


def video(**coords):
    """Random data on the given coordinates. An integer gives a dimension without labels."""
    shape = [size if isinstance(size, int) else len(size) for size in coords.values()]
    labelled = {dim: values for dim, values in coords.items() if not isinstance(values, int)}
    return xr.DataArray(np.random.default_rng(0).normal(size=shape), labelled, list(coords))


def reading(da, dims=None, **cell):
    """The computed explanation of a model that sums the cells at these positions."""
    index = (slice(None), *(cell.get(dim, slice(None)) for dim in da.dims if dim != "sample"))

    def model(batch):
        return np.nansum(batch[index].reshape(len(batch), -1), axis=1)

    method = xrise.Gaussian(sigma=0.5, amplitude=1)
    return xrise.explain(da, model, dims, method=method).compute()


class Counting:
    """A model with two outputs, which counts the rows that it is given."""

    def __init__(self):
        self.calls = []

    def __call__(self, batch):
        self.calls.append(len(batch))
        return np.tanh(batch.reshape(len(batch), -1)[:, [0, -1]])

    def take(self):
        rows, self.calls[:] = sum(self.calls), []
        return rows


def elements(plot, kind):
    return plot.traverse(specs=[lambda element: type(element) is kind])


def image(plot):
    """The pixels of a map, on their coordinates."""
    (found,) = elements(plot, hv.Image)
    return found.data[found.vdims[0].name]


def peak(plot):
    """The centre of a map's strongest cell, as (x, y)."""
    pixels = image(plot)
    top = pixels == pixels.max()
    y, x = (float(pixels[dim].where(top).mean()) for dim in pixels.dims)
    return x, y


def line(plot):
    """The x and y of a panel's data line."""
    (found,) = [curve for curve in elements(plot, hv.Curve) if "at" in curve.vdims]
    return found.dimension_values(0), found.dimension_values(1)


def figures(plot):
    """The rendered Bokeh figures, in the layout's order."""
    rendered = hv.render(plot)
    return [child[0] for child in rendered.children] if isinstance(plot, hv.Layout) else [rendered]


def color_limits(figure):
    mapper = figure.right[0].color_mapper
    return mapper.low, mapper.high
