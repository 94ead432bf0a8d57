"""Stores on an S3-compatible server that runs on this machine."""

import dask
import pytest
import xarray as xr
from store_jobs import assert_same, explain, flow, rows_used, store, video

import xrise

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def options(need):
    s3fs, server = need("s3fs"), need("moto.server").ThreadedMotoServer("127.0.0.1", 0, False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": endpoint}
        options["client_kwargs"] = {"region_name": "us-east-1"}
        s3fs.S3FileSystem(**options).call_s3("create_bucket", Bucket="study")
        yield options
        server.stop()


def test_resume_refuse_and_overwrite(options, model):
    def to_s3(result, name="saliency.zarr", **more):
        return store(result, f"s3://study/{name}", storage_options=options, **more)

    model.fail_at = 150
    result = explain(model)
    with pytest.raises(RuntimeError, match="licence"), dask.config.set(scheduler="synchronous"):
        to_s3(result)
    with pytest.raises(ValueError, match="unfinished"):
        xrise.open_store("s3://study/saliency.zarr", storage_options=options)
    resumed = rows_used(model, lambda: to_s3(result))
    assert resumed < rows_used(model, lambda: to_s3(result, "saliency.zarr2")) - 90
    opened = xr.open_zarr("s3://study/saliency.zarr", storage_options=options)
    assert_same(opened, result)

    other = explain(model, dims="time")
    with pytest.raises(FileExistsError, match="another job"):
        to_s3(other)
    with pytest.raises(FileExistsError, match="own input"):
        to_s3(xrise.evaluate(video(), flow, opened), overwrite=True)
    with pytest.raises(FileExistsError, match="not a store"):
        to_s3(other, "", overwrite=True)
    assert_same(to_s3(other, overwrite=True), other)
    assert_same(to_s3(result, "saliency.zarr2"), result)


def test_workers_write_with_the_given_credentials(options, cluster, need):
    cluster.run(lambda: __import__("os").environ.update(AWS_EC2_METADATA_DISABLED="true"))
    assert_same(store(explain(), "s3://study/cluster.zarr", storage_options=options), explain())
    s3 = need("s3fs").S3FileSystem(**options)
    files = s3.cat(s3.find("study/cluster.zarr"))
    assert not any(b"dummy-" in content for content in files.values())
