"""Stores and worker processes."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client, get_task_stream
from store_jobs import assert_same, explain, rows_used, saved_rows, store, video, wait_until

import xrise


def test_a_relative_path_and_readable_task_names(cluster, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = explain(model)
    masks = rows_used(model, lambda: result.compute(scheduler="synchronous"))
    result.compute()  # each worker checks the model once, when it loads it
    with get_task_stream(cluster) as stream:
        first = rows_used(model, lambda: store(result, "saliency.zarr"))
    assert first - rows_used(model, lambda: store(result, "saliency.zarr")) == masks
    assert any("xrise-probe" in str(task["key"]) for task in stream.data)
    assert_same(xr.open_zarr(tmp_path / "saliency.zarr"), result)


def test_workers_that_cannot_see_the_store(cluster, model, tmp_path):
    # Each process has its own memory://, as each machine has its own /tmp.
    url = f"memory://{tmp_path.name}.zarr"
    computed = explain(model).compute()
    store(computed, url)
    with pytest.raises(OSError, match="shared file system"):
        store(explain(model, dims="time"), url, overwrite=True)
    xr.testing.assert_identical(xrise.open_store(url).compute(scheduler="threads"), computed)


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_running_block(cluster, model, path):
    result = explain(model, video(12))
    clean = rows_used(model, lambda: store(result, path.with_name("clean.zarr")))
    model.seconds_per_row = 0.004
    result, rows = explain(model, video(12)), model.rows
    victim = next(iter(cluster.run(os.getpid).values()))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(xrise.to_zarr, result, path)
        wait_until(lambda: saved_rows(path) > clean / 2)
        os.kill(victim, signal.SIGKILL)
        stored = running.result()
    assert clean <= model.rows - rows <= clean + clean / 12
    xr.testing.assert_identical(stored, xr.open_zarr(path.with_name("clean.zarr")))
    cluster.wait_for_workers(2)


MODEL = """
import numpy as np

def squash(values):
    return np.tanh(values)

def model(batch):
    return squash(batch[:, 2, 1, 0] * batch[:, 4, 3, 1])
"""

SCRIPT = """
import sys
import xarray as xr, xrise
from distributed import Client
from only_here import model

data = xr.load_dataarray("weather.nc")
xrise.explain(data, model).compute(scheduler="synchronous").to_netcdf("serial.nc")
with Client(sys.argv[1]):
    xrise.to_zarr(xrise.explain(data, model), "saliency.zarr")
"""


@pytest.mark.slow
def test_dask_commands_in_other_folders_give_the_serial_result(tmp_path):
    def start(folder, *arguments):
        (tmp_path / folder).mkdir()
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact]
        process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path / folder))
        processes.callback(process.kill)

    contact, home = tmp_path / "scheduler.json", tmp_path / "client"
    home.mkdir()
    video().to_netcdf(home / "weather.nc")
    Path(home, "only_here.py").write_text(MODEL)
    Path(home, "study.py").write_text(SCRIPT)
    with ExitStack() as processes:
        start("scheduler", "scheduler", "--port", "0")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        for name in ("first", "second"):
            start(name, "worker", "--nthreads", "1", "--no-nanny")
        address = json.loads(contact.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)
        subprocess.run([sys.executable, "study.py", address], cwd=home, check=True, timeout=120)
    assert_same(xr.open_zarr(home / "saliency.zarr"), xr.load_dataset(home / "serial.nc"))
    assert not list(tmp_path.glob("[fs]*/*.zarr"))
