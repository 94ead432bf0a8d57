"""Whole commands in processes of their own: clusters, Ctrl-C, saved models and the demo."""

import re
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import xarray as xr

import xrise
from xrise.datasets import catchment, discharge, source_area, weather

pytestmark = pytest.mark.slow

SLOW_MODEL = """
import time
from pathlib import Path

from xrise.datasets import discharge


def predict(video):
    with Path("calls").open("a") as calls:
        calls.write(f"{len(video)}\\n")
    if Path("slowly").exists():
        time.sleep(0.1)
    return discharge(video)
"""


def start(line):
    command = [sys.executable, "-m", "xrise", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(line):
    process = start(line)
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err


def rows_run(folder):
    calls = folder / "calls"
    return sum(map(int, calls.read_text().split())) if calls.exists() else 0


def assert_is_the_catchments_map(window):
    windows = xrise.windows(xrise.video(xr.load_dataset("weather.nc")), time=window)
    expected = xrise.explain(windows, discharge, ("lat", "lon"))["saliency"]
    xr.testing.assert_allclose(xr.open_zarr("saliency.zarr")["saliency"], expected, atol=1e-6)


def test_ctrl_c_on_a_private_local_cluster_then_resuming(folder):
    (folder / "river.py").write_text(SLOW_MODEL)
    (folder / "slowly").touch()
    weather(40).to_netcdf("weather.nc")
    line = "explain weather.nc river:predict --window time=9 --dims lat,lon --batch-size 40"
    total = 32 * 2 * 160

    process = start(f"{line} --workers 2")
    while rows_run(folder) < total / 3:
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    sockets = [socket for member in family for socket in member.net_connections()]
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130
    assert err.splitlines()[-1] == "xrise: interrupted. Repeat the command to carry on."
    assert "Traceback" not in err
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}

    (folder / "slowly").unlink()
    (folder / "calls").unlink()
    finish(line)
    assert 0 < rows_run(folder) < 0.9 * total
    assert_is_the_catchments_map(window=9)


def test_a_running_cluster_is_used_and_left_running(folder):
    from distributed import Client, LocalCluster

    (folder / "code").mkdir()
    (folder / "code" / "river.py").write_text(SLOW_MODEL)
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        finish(
            "explain weather.nc code/river.py:predict --window time=9 --dims lat,lon "
            f"--scheduler {cluster.scheduler_address}"
        )
        assert any(name.startswith("xrise-probe") for name in cluster.scheduler.task_prefixes)
        assert client.submit(abs, -1).result() == 1
    assert_is_the_catchments_map(window=9)


def test_a_saved_keras_model_becomes_a_report_without_noise(need, folder):
    need("tensorflow")
    keras = need("keras")
    network = keras.Sequential(
        [keras.Input((9, 8, 10, 2)), keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    weights = np.zeros((9, 8, 10, 2))
    weights[6, 2, 7, 1] = 1
    network.set_weights([weights.reshape(-1, 1), np.zeros(1)])
    network.save("model.keras")
    _, err = finish("explain weather.nc model.keras --window time=9 --report page.html --quiet")
    assert err == ""
    peak = xr.open_zarr("saliency.zarr")["saliency"].isel(sample=0).load().argmax(...)
    assert [int(index) for index in peak.values()] == [6, 2, 7, 1]
    assert (folder / "page.html").exists()


def test_the_demo_finds_the_source_area_and_replaces_an_earlier_run(need, folder):
    need("tensorflow")
    earlier = xrise.explain(catchment(1), discharge, "time")
    xrise.to_zarr(earlier, "xrise-demo.zarr", progress=False)
    (folder / "xrise-demo.html").write_text("earlier")

    out, err = finish("demo")
    assert f"Store: {folder / 'xrise-demo.zarr'}\nReport: {folder / 'xrise-demo.html'}" in out
    assert '"Insertion and deletion"' in (folder / "xrise-demo.html").read_text()
    ours = re.compile(r"(Training a CNN-LSTM|Dask workers|Checking|Computing): |\s*$")
    assert [line for line in err.splitlines() if not ours.match(line)] == []

    saliency = xr.open_zarr("xrise-demo.zarr")["saliency"].sel(variable="prec").load()
    truth = xrise.explain(catchment(2), discharge, variables="prec")["saliency"].compute()
    source = source_area().values
    for found, exact in zip(saliency, truth, strict=True):
        cells = found.mean("time").values
        assert (cells >= np.sort(cells, axis=None)[-source.sum()])[source].mean() > 0.8
        assert xr.corr(found, exact) > 0.95
