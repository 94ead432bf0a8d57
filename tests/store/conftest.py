import pytest
from distributed import Client
from store_jobs import Counted


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saliency.zarr"


@pytest.fixture
def model(tmp_path):
    return Counted(tmp_path / "rows.log")


@pytest.fixture(scope="session")
def two_workers():
    """Worker processes that tests share. They are not the default scheduler."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **local) as client:
        yield client


@pytest.fixture
def cluster(two_workers):
    with Client(two_workers.scheduler.address) as client:
        yield client
