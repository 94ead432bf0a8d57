"""``xrise demo``: train a network on the synthetic catchment, then explain and score it."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

import xrise
from xrise import datasets
from xrise.cli import paths
from xrise.cli.cluster import running_on
from xrise.cli.commands import write_report

STORE, REPORT = "xrise-demo.zarr", "xrise-demo.html"
_TITLE = "What a CNN-LSTM learnt, with the true source area outlined"
_WORKERS = 2


def run(arguments: Namespace) -> None:
    if find_spec("tensorflow") is None:
        raise ImportError(
            "The demo trains a Keras network, but TensorFlow is not installed. Install xrise with "
            "its 'tensorflow' extra, or run: pip install tensorflow"
        )
    paths.check_store(STORE, [], overwrite=True)
    paths.check_report(REPORT, [STORE])
    from xrise.cli import network

    progress = not arguments.quiet
    model = xrise.Model(network.train(progress=progress), units="m3 s-1")
    video, source = datasets.catchment(samples=2), datasets.source_area()
    method = xrise.Gaussian(bounds={"prec": (0, None)})
    with running_on(_WORKERS, None, quiet=arguments.quiet):
        result = xrise.explain(video, model, ("time", "lat", "lon"), method=method)
        result = xrise.to_zarr(result, STORE, overwrite=True, progress=progress)
        curves = xrise.compute(xrise.evaluate(video, model, result), progress=progress)

    rain = result["saliency"].sel(variable="prec").mean(["sample", "time"]).values
    cells = int(source.sum())
    found = source.values.ravel()[rain.argsort(axis=None)[-cells:]].sum()
    print(
        f"The river drains {cells} of the {source.size} cells. They include {found} of the "
        f"{cells} whose precipitation matters most to the network."
    )
    print(f"Store: {Path(STORE).resolve()}")
    write_report(result, curves, REPORT, outline=source, title=_TITLE)
