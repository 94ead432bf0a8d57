"""Instances that share a task give what each gives alone, and selections run only their own."""

import gc
import pickle
import weakref
from contextlib import contextmanager
from unittest.mock import patch

import dask.array
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plain import Counting, exact_rise, network, weather

import xrise
from xrise import probe

METHOD = xrise.Gaussian(sigma=1.5, amplitude=1)
ROWS = 2 + 2 * 5  # unchanged, then both signs on each of five frames


@contextmanager
def split_into(together, blocks):
    with (
        patch.object(probe, "count_together", return_value=together),
        patch.object(probe, "count_blocks", return_value=blocks),
    ):
        yield


@given(together=st.integers(1, 12), blocks=st.integers(1, 7), chunk=st.integers(0, 4))
def test_any_split_gives_the_results_of_a_plain_loop(together, blocks, chunk):
    flat = weather(5, 2, 2, samples=12)
    flat[7, 3] = np.nan
    da = flat.coarsen(sample=4).construct(sample=("run", "day")).transpose("day", "time", ...)
    da = da.drop_vars("sample")
    networks = [network(flat.shape[1:], seed) for seed in (0, 1)]
    model = xrise.Model(networks, members=True, batch_size=5)
    options = {"method": METHOD, "sample_dims": ("run", "day")}
    with split_into(together, blocks):
        result = (da.chunk(day=chunk) if chunk else da).rise.explain(model, "time", **options)
    result = result.compute()
    for run, day in np.ndindex(3, 4):
        one, found = da.isel(run=run, day=day), result.isel(run=run, day=day).sel(variable="heat")
        for member, own in enumerate(networks):
            saliency, _ = exact_rise(one, own, {"time": 1.5}, ["heat"])
            saliency[one.isnull().all(["lat", "lon", "variable"])] = np.nan
            np.testing.assert_allclose(found.member_saliency[:, member], saliency, rtol=1e-5)
            np.testing.assert_allclose(found.member_prediction[member], own(one.values[None])[0])


@given(together=st.integers(2, 7), blocks=st.integers(1, 5))
def test_curves_do_not_depend_on_the_split(together, blocks):
    da = weather(5, 2, 2, samples=7)
    model = network(da.shape[1:])

    def curves(*split):
        with split_into(*split):
            return da.rise.evaluate(model, da.rise.explain(model, "time"), steps=4).compute()

    xr.testing.assert_allclose(curves(together, blocks), curves(1, 1), atol=1e-9)


def test_a_large_further_input_keeps_instances_apart():
    da = weather(5, 2, 2, samples=40)
    field = xr.DataArray(dask.array.zeros((40, 2**18), chunks=(1, -1)), dims=("sample", "cell"))
    result = da.rise.explain(lambda x, _: x[:, 0, 0, 0, 0], "time", inputs=[field])
    assert set(result.chunks["sample"]) == {1}


@pytest.fixture
def job():
    da = weather(5, 2, 2, samples=12)
    model = Counting(network(da.shape[1:]))
    with split_into(12, 1):
        result = da.rise.explain(model, "time", method=METHOD, variables="rain")
    whole = result.compute()
    model.batches.clear()
    return result, whole, model


@pytest.mark.parametrize(
    ("select", "instances"),
    [
        (lambda r: r.isel(sample=-2), 1),
        (lambda r: r.sel(sample=[70, 20]), 2),
        (lambda r: r.isel(sample=slice(None, None, -4), time=[3, 1]), 3),
        (lambda r: r.isel(sample=slice(1, None)).isel(time=2).isel(sample=[0, 9]), 2),
        (lambda r: r.isel(sample=r.sample > 90), 3),
        (lambda r: r.drop_sel(sample=50), 11),
        (lambda r: r.assign_attrs(by="me").copy(deep=True).saliency[4], 1),
        (lambda r: r.groupby(r.sample // 40)[1], 4),
    ],
)
def test_a_few_samples_of_a_shared_chunk_run_alone(job, select, instances):
    result, whole, model = job
    xr.testing.assert_allclose(select(result).compute(), select(whole))
    assert model.rows == instances * ROWS


def test_scoring_one_sample_makes_only_its_map(job):
    result, _, model = job
    one = weather(5, 2, 2, samples=12).isel(sample=[3])
    one.rise.evaluate(model.model, result).compute()
    assert model.rows == ROWS


def assigned(saliency):
    saliency = saliency.copy()
    saliency[3] = -1
    return saliency


@pytest.mark.parametrize(
    "change",
    [
        assigned,
        lambda s: 2 * s,
        lambda s: s.T,
        lambda s: s.copy(data=s.data + 1),
        lambda s: s.rename(sample="time", time="sample"),
        lambda s: s.roll(sample=2),
        lambda s: s.drop_vars("time").isel(
            sample=xr.DataArray([5, 1, 2, 8]), time=xr.DataArray([0, 3, 1, 2])
        ),
        lambda s: pickle.loads(pickle.dumps(s)),
    ],
)
def test_a_selection_keeps_earlier_changes(job, change):
    result, whole, _ = job
    found, expected = change(result.saliency), change(whole.saliency)
    for dim in found.dims:
        xr.testing.assert_allclose(found.isel({dim: 3}).compute(), expected.isel({dim: 3}))


def test_a_selection_of_a_persisted_result_runs_nothing(job):
    result, whole, model = job
    persisted = result.persist()
    model.batches.clear()
    xr.testing.assert_allclose(persisted.isel(sample=3).compute(), whole.isel(sample=3))
    assert model.rows == 0


def test_a_selection_does_not_follow_later_edits_of_its_index(job):
    result, whole, _ = job
    frames = np.array([0, 1])
    chosen = result.isel(time=frames)
    frames += 2
    xr.testing.assert_allclose(chosen.isel(sample=0).compute(), whole.isel(sample=0, time=[0, 1]))


@pytest.mark.parametrize("how", ["compute", "persist", "load"])
def test_a_computed_result_lets_go_of_its_model(how):
    da = weather(5, 2, 2, samples=4)
    model = Counting(network(da.shape[1:]))
    alive, result = weakref.ref(model), getattr(da.rise.explain(model, "time"), how)()
    del model
    gc.collect()
    assert alive() is None
    assert result.saliency.notnull().all()
