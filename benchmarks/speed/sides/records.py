"""Each feature, on windows of a record in a Zarr store, with a model that costs nothing."""

import re
import subprocess
import sys
import time
import uuid
import warnings
from pathlib import Path

import cloudpickle
import dask.array
import numpy as np
import xarray as xr
from dask.utils import parse_bytes

import xrise
from benchmarks.speed.serve import peak_memory
from benchmarks.speed.sides.library import cluster_options, running_on
from benchmarks.speed.workloads import DIMS
from benchmarks.speed.workloads.functions import one_cell


def write():
    def run(record: str, shape: list[int], chunks: list[int]) -> None:
        frames, rows, columns, variables = shape
        rng = dask.array.random.default_rng(0)
        coords = {
            "time": xr.date_range("1950-01-01", periods=frames),
            "lat": ("lat", np.linspace(40, 50, rows), {"units": "degrees_north"}),
            "lon": ("lon", np.linspace(0, 10, columns), {"units": "degrees_east"}),
        }
        fields = {
            f"v{i}": (DIMS[1:-1], rng.random(shape[:3], np.float32, chunks=tuple(chunks)))
            for i in range(variables)
        }
        uncompressed = {name: {"compressors": None} for name in fields}
        xr.Dataset(fields, coords).to_zarr(record, mode="w", encoding=uncompressed)

    yield run


def features(record: str, window: int, workers: int = 0):
    """The features that take a result use the last one that was computed."""
    video, kept = _windows(record, window), {}

    def explain(method: str = "Gaussian", step: int = 1, **options) -> xr.Dataset:
        chosen = video.isel(sample=slice(None, None, step))
        options = {"variables": "v0", "method": getattr(xrise, method)()} | options
        return chosen.rise.explain(one_cell, **options)

    def plot(**_) -> None:
        import holoviews

        holoviews.render(kept["result"].rise.plot())

    tasks = {
        "compute": lambda **options: kept.update(result=explain(**options).compute()),
        "to_zarr": lambda **options: explain(**options).rise.to_zarr(_new_store()),
        "evaluate": lambda **_: video.rise.evaluate(one_cell, kept["result"]).compute(),
        "windows": lambda **_: _windows(record, window).sum(DIMS[1:]).compute(),
        "plot": plot,
        "report": lambda **_: kept["result"].rise.report("report.html"),
    }

    with running_on(workers) as client:

        def run(task: str, **options) -> dict:
            start = time.perf_counter()
            tasks[task](**options)
            facts = {"seconds": time.perf_counter() - start}
            return facts | ({"peak": max(client.run(peak_memory).values())} if client else {})

        yield run


def command():
    def run(arguments: list[str]) -> None:
        subprocess.run([Path(sys.executable).with_name("xrise"), *arguments], check=True)

    yield run


def graph(record: str, window: int):
    """Build a result, and find the largest graph sent up to the one that would run the masks."""
    from distributed import Client

    threshold = "distributed.admin.large-graph-warning-threshold"
    limit = parse_bytes(dask.config.get(threshold))
    dask.config.set({threshold: 0})  # so that Dask's warning gives the size of every graph

    class StoppingClient(Client):
        def get(self, graph, *args, **options):
            if b"xrise-probe" in cloudpickle.dumps(graph):
                warnings.filterwarnings("error", "Sending large graph")
            return super().get(graph, *args, **options)

    submit = {
        "compute": lambda result: result.compute(),
        "rise.compute": lambda result: result.rise.compute(),
        "rise.to_zarr": lambda result: result.rise.to_zarr(_new_store()),
    }

    def run(variables: str | None, through: str | None = None) -> dict | None:
        result = _windows(record, window).rise.explain(one_cell, variables=variables)
        if through is None:
            return None
        with warnings.catch_warnings(record=True) as earlier:
            warnings.simplefilter("always")
            try:
                submit[through](result)
            except UserWarning as last:
                text = " ".join([*(str(each.message) for each in earlier), str(last)])
            else:
                raise RuntimeError("No graph with probing tasks reached the client.")
        sizes = re.findall(r"graph of size ([\d.]+ \w+)", text)
        return {"bytes": max(map(parse_bytes, sizes)), "limit": limit}

    with StoppingClient(**cluster_options(2)):
        yield run


def _windows(record: str, window: int) -> xr.DataArray:
    return xr.open_zarr(record).rise.video().rise.windows(time=window)


def _new_store() -> str:
    return f"result-{uuid.uuid4().hex}.zarr"
