import pickle
import tracemalloc

import dask
import dask.array
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from plain import Counting, network, reads, weather

import xrise
from xrise.graph import sizing, streaming


def refuse(*args, **kwargs):
    raise AssertionError("something was computed")


def test_building_computes_nothing():
    record = weather(30).chunk(time=7)
    climate = record.groupby("time.month").mean()
    with dask.config.set(scheduler=refuse):
        da = record.to_dataset("variable").rise.video().rise.windows(time=9)
        model = Counting(lambda batch, month: batch[:, 0, 0, 0, 0])
        inputs = [da.date.dt.month.chunk()]
        result = da.rise.explain(model, inputs=inputs)
        da.rise.explain(model, inputs=inputs, method=xrise.Fade(baseline=climate))
        da.rise.evaluate(model, result, inputs=inputs)
        result.rise.convergence()
        da.rise.masks()
    assert max(model.batches) <= 3


@pytest.mark.parametrize(
    ("selection", "rows"),
    [({"sample": 20}, 2 * 20 + 2), ({"variable": "heat"}, 3 * (20 + 2)), ({}, 3 * (2 * 20 + 2))],
)
def test_a_selection_runs_only_its_own_tasks(selection, rows):
    da = weather(samples=3)
    model = Counting(network(da.shape[1:]))
    result = da.rise.explain(model, "time")
    model.batches.clear()
    result.sel(selection).compute()
    assert model.rows == rows


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.mark.parametrize("sampling", ["even", "random"])
def test_chunks_batches_and_schedulers_do_not_change_the_result(cluster, sampling):
    da = weather(30, samples=2)
    model = network(da.shape[1:])

    def run(video, batch_size):
        wrapped = xrise.Model(model, batch_size=batch_size)
        result = video.rise.explain(wrapped, sampling=sampling, n_masks=400, seed=7).compute()
        return result, video.rise.evaluate(wrapped, result, steps=9).compute()

    with dask.config.set(scheduler="synchronous"):
        expected = run(da, None)
    with dask.config.set(scheduler="threads", num_workers=7):
        found = [run(da.chunk(time=4, lat=3, variable=1), 13)]
    with Client(cluster):
        found.append(run(da.chunk(sample=2, lon=2).persist(), 64))
    for pair in found:
        for one, other in zip(pair, expected, strict=True):
            xr.testing.assert_allclose(one, other, atol=1e-9)


def test_an_edited_function_is_not_answered_with_its_old_result(cluster):
    da, factor = weather(), [1]
    with Client(cluster):
        kept = []
        for factor[0] in (1, 3):
            kept.append(da.rise.explain(lambda x: factor[0] * x[:, 0, 0, 0, 0], "time").persist())
            kept[-1].compute()
        np.testing.assert_allclose(kept[1].saliency, 3 * kept[0].saliency, rtol=1e-6)


def peak_bytes(result):
    tracemalloc.start()
    try:
        result.compute(scheduler="synchronous")
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("method", "few"), [(xrise.Gaussian(), 254), (xrise.Bernoulli(), 638)])
def test_memory_does_not_follow_the_number_of_masks(monkeypatch, method, few):
    def doubles(batch):  # it writes, so no timing decides whether it is given a copy
        return np.multiply(batch, 2, out=batch)[:, 0, 0, 0, 0]

    # In one block and with the two unchanged rows, `few` fills whole batches, as the long run does.
    monkeypatch.setattr(sizing, "_THREAD_TASK_SECONDS", 1e9)
    da, model = weather(104, 5, 8), xrise.Model(doubles, batch_size=64)
    options = {"variables": "rain", "method": method, "sampling": "random"}
    with dask.config.set(scheduler="synchronous"):
        peaks = [peak_bytes(da.rise.explain(model, n_masks=n, **options)) for n in (few, 20_000)]
    assert peaks[1] < 1.15 * peaks[0]


@pytest.mark.parametrize("chunks", [(5, -1, -1), (-1, 100, 100)], ids=["by time", "by space"])
@pytest.mark.parametrize("windowed", [False, True])
def test_a_record_ten_times_longer_needs_little_more_memory(
    monkeypatch, tmp_path, chunks, windowed
):
    monkeypatch.setattr(streaming, "SLAB_BYTES", 2**21)
    peaks = []
    for length in (12, 120):
        values = np.random.default_rng(0).random((length, 400, 400), np.float32)
        np.save(tmp_path / "record.npy", values)
        on_disk = Reader(tmp_path / "record.npy", values.shape)
        record = xr.DataArray(
            dask.array.from_array(on_disk, chunks, name=False), dims=("t", "y", "x")
        )
        da = record.rise.windows(t=1).isel(t=0) if windowed else record.rename(t="sample")
        model = xrise.Model(reads(0, 0), batch_size=1)
        result = da.rise.explain(model, "y", method=xrise.Occlusion(400))
        peaks.append(peak_bytes(result))
        np.testing.assert_allclose(result.effect[:, 0], values[:, 0, 0] - values.mean(), atol=1e-5)
    assert peaks[1] - peaks[0] < 0.2 * values.nbytes


class Reader:
    dtype, ndim = np.dtype("float32"), 3

    def __init__(self, path, shape):
        self.path, self.shape = path, shape

    def __getitem__(self, key):
        return np.array(np.load(self.path, mmap_mode="r")[key])


@pytest.mark.parametrize(("chunks", "together"), [({"sample": 2}, 2), ({"lat": 1}, 8)])
def test_slabs_are_small_unless_chunks_would_be_read_too_often(monkeypatch, chunks, together):
    da = weather(samples=40)
    monkeypatch.setattr(streaming, "SLAB_BYTES", 8 * da[0].nbytes)
    lazy = (da.chunk(chunks) + 1).variable
    slabs = streaming.in_slabs(lazy, {"sample": 40})
    assert slabs.chunksize[0] == together
    np.testing.assert_array_equal(slabs, da + 1)


def test_a_lazy_mean_inside_a_large_input_is_worked_out_once(monkeypatch):
    monkeypatch.setattr(streaming, "SLAB_BYTES", 100)
    da, reads_made = weather(samples=20), []
    counted = da.chunk(sample=1).data.map_blocks(
        lambda x: reads_made.append(1) or x, meta=da.values
    )
    lazy, model = da.copy(data=counted), network(da.shape[1:])
    found = (lazy - lazy.mean("sample")).rise.explain(model, "time", method=xrise.Gaussian(1, 1))
    expected = (da - da.mean("sample")).rise.explain(model, "time", method=xrise.Gaussian(1, 1))
    xr.testing.assert_allclose(found.compute(), expected)
    assert len(reads_made) == 2 * 20


def test_data_already_on_workers_can_be_read_twice(monkeypatch, cluster):
    monkeypatch.setattr(streaming, "SLAB_BYTES", 100)
    da = weather(samples=5)
    model = network(da.shape[1:])
    expected = da.rise.explain(model, "time").compute()
    with Client(cluster):
        xr.testing.assert_allclose(da.chunk(lat=2).persist().rise.explain(model, "time"), expected)


def test_the_graph_for_many_instances_is_small():
    da = weather(10_008, 2, 2).rise.windows(time=9)
    graph = da.rise.explain(reads(0, 0, 0, 0)).__dask_graph__()
    assert len(pickle.dumps(graph)) < 3e6
