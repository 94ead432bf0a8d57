import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from model_cases import BUILDERS, EXTRA, batch, in_numpy

import xrise

pytestmark = pytest.mark.slow


def two_workers():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture(scope="module")
def cluster():
    with two_workers() as cluster:
        yield cluster


def run_user_script(cluster, package, folder, **environment):
    shutil.copy(Path(__file__).with_name("user_script.py"), folder)
    done = subprocess.run(
        [sys.executable, "user_script.py", cluster.scheduler_address, package],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize("kind", BUILDERS)
def test_one_network_gives_one_saliency_locally_and_on_workers(kind, cluster, need, tmp_path):
    inputs = batch(2, extra=EXTRA)
    da = xr.DataArray(inputs.video, dims=("sample", "time", "x", "variable"))
    options = {"inputs": [xr.DataArray(inputs.args[0], dims=("sample", "month"))]}
    expected = xrise.explain(da, in_numpy, **options)["saliency"].compute(scheduler="synchronous")
    saliency = xrise.explain(da, BUILDERS[kind](need, tmp_path), **options)["saliency"]
    np.testing.assert_allclose(saliency.compute(scheduler="threads"), expected, rtol=1e-4)
    with Client(cluster):
        np.testing.assert_allclose(saliency.compute(), expected, rtol=1e-4)


def test_tensorflow_pools_are_sized_while_a_worker_loads_the_model(cluster):
    def factory():
        threads = os.environ.get("TF_NUM_INTRAOP_THREADS")
        assert os.getpid() == client_process or threads == "1"
        return lambda video: video.sum(axis=1)

    client_process = os.getpid()
    result = xrise.explain(xr.DataArray(np.arange(4.0), dims="x"), xrise.Model(factory=factory))
    with Client(cluster) as client:
        assert result["prediction"].compute() == 6
        assert not any(client.run(os.getenv, "TF_NUM_INTRAOP_THREADS").values())


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_models_from_a_script_run_on_workers_that_lack_it(package, cluster, need, tmp_path):
    need(package)
    run_user_script(cluster, package, tmp_path)


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_workers_take_up_the_clients_keras_backend(backend, need, tmp_path):
    need(backend)
    need("keras")
    with two_workers() as cluster:
        run_user_script(cluster, "keras", tmp_path, KERAS_BACKEND=backend)
