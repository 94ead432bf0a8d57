"""xrise, from building a result to holding it in memory."""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path

import dask
import xarray as xr

import xrise
from benchmarks.speed import workloads


def running_on(workers: int):
    """A local cluster of single-core workers, or for 0 Dask's threads."""
    if not workers:
        return nullcontext()
    from distributed import Client

    return Client(**cluster_options(workers))


def cluster_options(workers: int) -> dict:
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return {"n_workers": workers, "threads_per_worker": 1, **loopback}


def explainer(workload: workloads.Workload):
    """ST-RISE with amplitude 1, of the first variable unless `every_variable`."""
    video = xr.DataArray(workload.arrays[0], dims=workloads.DIMS)
    inputs = [xr.DataArray(each, dims=("sample", "time", "month")) for each in workload.arrays[1:]]
    first, method = video["variable"].values[0], xrise.Gaussian(amplitude=1)

    def run(keep: str | None = None, every_variable: bool = False, **options) -> dict:
        variables = None if every_variable else first
        result = video.rise.explain(
            workload.model, variables=variables, method=method, inputs=inputs, **options
        ).compute()
        kept = {"saliency": result["saliency"].values, "response": result["response"].values[-1]}
        return {"evaluations": result["response"].size} | ({keep: kept[keep]} if keep else {})

    return run


def explain(workers: int = 0, **workload):
    with running_on(workers):
        yield explainer(workloads.load(**workload))


def apart(processes: int, instances: int, **workload):
    """Processes that each explain a part of the instances, with no scheduler between them."""
    part = workload | {"instances": max(1, instances // processes)}
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1)) for _ in range(processes)]

        def run() -> None:
            for future in [pool.submit(_explain_alone, **part) for pool in pools]:
                future.result()

        yield run


def _explain_alone(**workload) -> None:
    with dask.config.set(scheduler="synchronous"):
        _loaded_explainer(**workload)()


@cache
def _loaded_explainer(**workload):
    return explainer(workloads.load(**workload))


def sleeping(workers: int):
    """Several workloads on one cluster, which is slow to start."""

    def run(**workload) -> dict:
        sleeper = workloads.load("functions:sleeper", **workload)
        start = time.perf_counter()
        return explainer(sleeper)(every_variable=True) | {"seconds": time.perf_counter() - start}

    with running_on(workers):
        yield run


def whole_study(study: str, instances: int, networks: int):
    """From reading the files to the six areas."""
    import case_study
    import vottignasco

    def run() -> dict:
        video = case_study.instances(Path(study)).isel(sample=slice(instances))
        files = case_study.network_files(Path(study))[:networks]
        model = xrise.Model([case_study.network(file) for file in files])
        rows, areas = 0, {}
        for ranking in vottignasco.PUBLISHED:
            result = vottignasco.explain(video, model, ranking)
            curves = vottignasco.evaluate(video, model, result)
            # Both ends of every curve are the same two videos.
            inner = curves.isel(fraction=slice(1, -1)).data_vars.values()
            rows += result["response"].size + sum(c.size for c in inner if "fraction" in c.dims)
            areas[ranking] = [float(curves[f"{k}_auc"].mean()) for k in ("insertion", "deletion")]
        return {"evaluations": rows * networks, "areas": areas}

    yield run
