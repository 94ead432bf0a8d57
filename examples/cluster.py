"""Explain the synthetic catchment on two worker processes, into stores that resume.

Interrupt it and start it again: it goes on from where it stopped.
"""

from distributed import Client

import xrise
from xrise import datasets


def main():
    video = datasets.catchment(samples=8)
    model = xrise.Model(datasets.discharge, units="m3 s-1")

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **local):
        result = video.rise.explain(model, dims=("time", "lat", "lon"))
        result = result.rise.to_zarr("cluster-saliency.zarr")
        curves = video.rise.evaluate(model, result).rise.to_zarr("cluster-curves.zarr")

        rain = result["saliency"].sel(variable="prec").sum(["sample", "time"]).compute()
        skill = curves["deletion_skill"].sel(variable="prec").mean().compute()

    source = datasets.source_area()
    share = rain.where(source).sum() / rain.sum()
    print(
        f"The source area is {source.mean():.0%} of the grid and has {share:.0%} of the saliency."
    )
    print(f"Deletion skill against a random order: {skill:.2f}")


# Worker processes import this file, so the work must sit behind this guard.
if __name__ == "__main__":
    main()
