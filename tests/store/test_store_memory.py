"""What a long job holds and reads on its way into a store."""

import gc
import pickle
from unittest.mock import patch

import cloudpickle
import dask
import dask.array
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from dask.utils import key_split
from hypothesis import given
from hypothesis import strategies as st

import xrise
from xrise import probe
from xrise.graph import sources, streaming
from xrise.graph.subgraph import Subgraph
from xrise.graph.tiling import Tiling, indices_of
from xrise.store import arrays


def first_cell(batch):
    return batch[:, 0, 0]


def record(instances, reads=None):
    values = np.random.default_rng(0).random((instances, 8, 8), np.float32)
    lazy = dask.array.from_array(values, (5, -1, -1), name=False)
    if reads is not None:
        lazy = lazy.map_blocks(lambda chunk: reads.append(1) or chunk, meta=values)
    return xr.DataArray(lazy, dims=("sample", "time", "lat"))


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(streaming, "SLAB_BYTES", 4 * 11 * 256)
    monkeypatch.setattr(sources, "TILE_BYTES", 2 * 256)
    monkeypatch.setattr(arrays, "_CHUNK_BYTES", 7 * 256)
    with dask.config.set(scheduler="synchronous"):
        yield


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(0, 200), st.integers(0, 99)
)
def test_each_tile_lies_within_one_tile_of_a_coarser_tiling(sizes, most, more):
    sizes = dict(enumerate(sizes))
    fine, coarse = Tiling.of(sizes, most), Tiling.of(sizes, most + more)
    assert fine.tile_size <= max(1, most)
    for place in np.ndindex(*fine.blocks.values()):
        inside = indices_of(fine.tile(place))
        assert len({tuple(at[dim] // coarse.steps[dim] for dim in sizes) for at in inside}) == 1


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("chosen", [slice(None), slice(3, 120)])
def test_slabs_and_split_chunks_do_not_pile_up(tmp_path, chosen):
    held = []

    def count(key, value, graph, state, thread):
        kinds = [key_split(each) for each in state["cache"]]
        held.append(sum(kind.startswith(("xrise-read", "rechunk")) for kind in kinds))

    with patch.object(probe, "count_together", return_value=3):
        result = record(240).rise.explain(first_cell, "time").isel(sample=chosen)
    with Callback(posttask=count):
        result.rise.to_zarr(tmp_path / "a.zarr", progress=False)
    assert 0 < max(held) <= 2


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize(
    "chosen", [slice(3, 110), slice(None, None, 8), slice(90, 9, -1), [200, 7, 7, 31], 17]
)
def test_a_selection_of_a_large_input_reads_its_own_samples(chosen):
    reads = []
    da = record(240, reads)
    lazy = da.rise.explain(first_cell, "time", method=xrise.Fade(baseline=0)).effect[chosen]
    found, read = lazy.compute(), len(reads)
    expected = da.compute().rise.explain(first_cell, "time", method=xrise.Fade(baseline=0))
    xr.testing.assert_allclose(found, expected.effect.compute()[chosen])
    assert read <= 2 * len(np.unique(np.arange(240)[chosen] // 5))


@pytest.mark.usefixtures("small_slabs")
def test_a_selection_does_not_see_later_assignments_into_a_large_input():
    da = record(40)
    expected, result = da.values[:3, 0, 0], da.rise.explain(first_cell, "time")
    da[:, 0] = 0
    np.testing.assert_array_equal(result.prediction[:3], expected)


@pytest.mark.usefixtures("small_slabs")
def test_a_further_input_in_another_order_is_cut_like_the_video():
    values = record(240).data.reshape(6, 40, 8, 8)
    da = xr.DataArray(values, dims=("run", "sample", "time", "lat"))
    options = {"inputs": [da.transpose("sample", ...)], "sample_dims": ("run", "sample")}
    result = da.rise.explain(lambda x, y: first_cell(x + y), "time", **options)
    slabs = [source.keys.steps for source in probe.stages(result)[0].inputs]
    assert slabs[0] == slabs[1]
    np.testing.assert_allclose(result.prediction[1:3, 5:9], 2 * values[1:3, 5:9, 0, 0])


def test_a_store_is_the_same_job_whether_or_not_its_input_is_in_slabs(tmp_path, monkeypatch):
    def stored():
        result = record(40).rise.explain(first_cell, "time", method=xrise.Fade(baseline=0))
        return result.rise.to_zarr(tmp_path / "a.zarr", progress=False).load()

    first = stored()
    monkeypatch.setattr(streaming, "SLAB_BYTES", 1000)
    xr.testing.assert_identical(stored(), first)


def test_a_default_amplitude_costs_one_pass_over_the_data(tmp_path):
    reads = []
    da = record(20, reads)
    stored = da.rise.explain(first_cell, "time").rise.to_zarr(tmp_path / "a.zarr", progress=False)
    assert len(reads) == 3 * 4  # the amplitude, the fingerprint and the masks
    np.testing.assert_allclose(stored.amplitude, da.values.std(), rtol=1e-6)


def test_a_sent_subgraph_lets_go_of_its_tasks_once_it_has_run_and_can_run_again():
    array = dask.array.arange(20, chunks=1).map_blocks(Doubler(), dtype=int).rechunk(-1)
    content = cloudpickle.dumps(Subgraph.of(dict(array.dask), (array.name, 0)))
    before, sent = count_doublers(), pickle.loads(content)
    assert count_doublers() == before + 1
    for _ in range(2):
        assert sent().tolist() == [*range(0, 40, 2)]
        assert count_doublers() == before


class Doubler:
    def __call__(self, chunk):
        return 2 * chunk


def count_doublers():
    gc.collect()
    return sum(type(each) is Doubler for each in gc.get_objects())
