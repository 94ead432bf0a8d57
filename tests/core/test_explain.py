import doctest
import itertools
import subprocess
import sys
from ctypes import POINTER, c_double

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plain import Counting, bump, equation_one, exact_rise, network, reads, weather

import xrise
from xrise import Gaussian, settings

SIGMA = {"time": 1.5, "lat": 0.75, "lon": 1.0}
assert_close = np.testing.assert_allclose


@pytest.mark.parametrize("dims", [("lat", "lon"), ("time",), ("time", "lat", "lon")])
def test_each_mode_equals_a_plain_loop(dims):
    da = weather()
    model = network(da.shape)
    result = da.rise.explain(model, dims, variables="heat", method=Gaussian(SIGMA, 1)).compute()
    saliency, effect = exact_rise(da, model, {dim: SIGMA[dim] for dim in dims}, ["heat"])
    assert result.saliency.dims == dims
    assert result["variable"] == "heat"
    assert_close(result.saliency, saliency, rtol=1e-6)
    assert_close(result.effect, effect, rtol=1e-5, atol=1e-9)
    assert_close(result.prediction, model(da.values[None])[0])
    assert not result.saliency_error.any()
    assert result.noise == 0


def test_groups_are_perturbed_together_and_samples_alone():
    da = weather(variables=("rain", "tmax", "tmin"), samples=2)
    model, groups = network(da.shape[1:]), {"heat": ["tmax", "tmin"], "wet": "rain"}
    result = da.rise.explain(model, "time", variables=groups, method=Gaussian(2, 0.5)).compute()
    assert result.saliency.dims == ("sample", "time", "variable")
    for sample, (name, members) in itertools.product((10, 20), groups.items()):
        expected, _ = exact_rise(da.sel(sample=sample), model, {"time": 2}, members, 0.5)
        assert_close(result.saliency.sel(sample=sample, variable=name), expected, rtol=1e-6)


def test_several_sample_dims_may_lie_anywhere():
    da = xr.concat([weather(samples=2, seed=seed) for seed in range(3)], "run")
    model, method = network(da.shape[2:]), Gaussian(1, 1)
    mixed = da.transpose("time", "sample", "lat", "lon", "run", "variable")
    result = mixed.rise.explain(model, "time", method=method, sample_dims=("run", "sample"))
    assert result.saliency.dims == ("time", "sample", "run", "variable")
    expected, _ = exact_rise(da[2, 0], model, {"time": 1}, ["heat"])
    assert_close(result.saliency[:, 0, 2, 1], expected, rtol=1e-6)


@pytest.mark.parametrize("sampling", ["even", "random"])
def test_the_maps_follow_from_the_masks_and_responses(sampling):
    da = weather(40, 6, 7, ["rain"]).isel(variable=0)
    model, options = network(da.shape), {"sampling": sampling, "n_masks": 500, "seed": 3}
    result = da.rise.explain(model, method=Gaussian(amplitude=2), **options).compute()
    masks = da.rise.masks(**options).compute()
    assert masks.sizes["mask"] <= 500
    centre = [float(masks[f"mask_{dim}"][7]) for dim in da.dims]
    assert_close(masks[7], bump(da.shape, centre, (40 / 13, 0.75, 0.75)), atol=1e-6)
    perturbed = da + 2 * masks["mask_sign"] * masks
    response = model(perturbed.transpose("mask", ...).values) - model(da.values[None])
    assert_close(result.response, response, atol=1e-6)
    weighted = (masks * masks["mask_weight"]).values
    assert_close(result.saliency, equation_one(weighted, abs(response)), rtol=1e-4)


def test_a_model_that_reads_one_cell_peaks_there_by_label():
    da = weather(104, 5, 8)
    saliency = da.rise.explain(reads(60, 1, 5, 0)).saliency.compute()
    top = saliency[saliency.argmax(...)]
    assert (top.time, top.lat, top.lon, top["variable"]) == (da.time[60], 44.25, 8.25, "rain")
    assert not saliency.sel(variable="heat").any()


def test_reordered_variables_give_the_same_labelled_result():
    da = weather(variables="abc")
    model = network(da.shape)
    turned = da.isel(variable=[2, 0, 1]).rise.explain(lambda batch: model(batch[..., [1, 2, 0]]))
    assert_close(turned.saliency.sortby("variable"), da.rise.explain(model).saliency, rtol=1e-6)


@given(
    order=st.permutations(["time", "lat", "lon", "variable"]),
    method=st.sampled_from([Gaussian(), xrise.Fade(), xrise.Bernoulli(2), xrise.Occlusion(2)]),
    sampling=st.sampled_from(["even", "random"]),
)
def test_a_cube_in_any_order_gives_the_same_labelled_result(order, method, sampling):
    da = weather(3, 3, 3, "abc")
    model, options = network(da.shape), {"method": method, "sampling": sampling, "n_masks": 90}
    expected = da.rise.explain(model, **options)
    found = da.transpose(*order).rise.explain(xrise.Model(model, dims=da.dims), **options)
    assert found.saliency.dims == tuple(order)
    assert_close(found.effect.transpose(*da.dims), expected.effect, atol=1e-7)


@pytest.mark.parametrize("method", [Gaussian(), xrise.Fade()])
def test_pascals_beside_rain_rates_give_the_maps_of_z_scores(method):
    z = weather(samples=3)
    over = ["sample", "time", "lat", "lon"]
    z = (z - z.mean(over)) / z.std(over)
    mean, std, model = np.array([3e-5, 1e5]), np.array([1e-5, 900]), network(z.shape[1:])
    physical = (z * std + mean).rise.explain(lambda x: model((x - mean) / std), method=method)
    assert_close(physical.saliency, z.rise.explain(model, method=method).saliency, rtol=1e-5)


def test_the_default_amplitude_is_the_standard_deviation_however_the_data_is_chunked():
    da = weather(samples=3) + xr.DataArray([0, 5, 50], dims="sample")
    da[0, :, 0, 0] = np.nan
    amplitudes = [
        d.rise.explain(reads(0, 1, 1, 0)).amplitude for d in (da, da.chunk(time=2, lat=3))
    ]
    assert_close(amplitudes[0], da.std(["sample", "time", "lat", "lon"]))
    np.testing.assert_array_equal(*amplitudes)


def test_a_model_that_ignores_its_input_gives_zeros():
    result = weather(40, 6, 7).rise.explain(lambda batch: np.full(len(batch), 3.0)).compute()
    assert not result[["saliency", "effect", "saliency_error"]].to_dataarray("field").any()


@given(offset=st.floats(-1000, 1000), scale=st.sampled_from([-1, 1, -3.5, 1e-6]))
def test_an_offset_changes_nothing_and_a_factor_scales_the_maps(offset, scale):
    da = weather()
    model = network(da.shape)
    base = da.rise.explain(model, "time").compute()
    moved = da.rise.explain(lambda batch: scale * (model(batch) + offset), "time").compute()
    assert_close(moved.saliency, abs(scale) * base.saliency, rtol=1e-5)
    assert_close(moved.effect / scale, base.effect, atol=1e-6)
    assert (abs(base.effect) <= base.saliency * (1 + 1e-6)).all()


@pytest.mark.parametrize("by_name", [False, True])
def test_further_inputs_reach_the_model_unchanged_and_matched_to_their_sample(by_name):
    da = weather(samples=3)
    month = xr.DataArray(
        [[7, 1], [3, 1], [5, 1], [9, 1]], {"sample": [30, 10, 20, 40]}, ("sample", "k")
    )
    terrain = xr.DataArray([2.0, 4.0], dims="height")

    def model(batch, month, terrain):
        assert month.dtype.kind == "i"
        return batch[:, 4, 0, 0, 0] * month[:, 0] * terrain[:, 0]

    inputs = {"terrain": terrain, "month": month} if by_name else [month, terrain]
    result = da.rise.explain(model, "time", inputs=inputs, variables="rain").compute()
    assert_close(result.prediction, da[:, 4, 0, 0, 0] * [6, 10, 14])
    assert_close(result.saliency[:, 4] / result.saliency[0, 4], [1, 5 / 3, 7 / 3], rtol=1e-6)
    one = da.sel(sample=30).rise.explain(model, "time", inputs=inputs)
    assert_close(one.prediction, result.prediction[2])


def test_further_inputs_follow_the_videos_latitudes_and_windows():
    record = weather(30)
    videos = record.rise.windows(time=9)[[0, 20]]
    inputs = [record.lat[::-1], record.time.dt.month]
    result = videos.rise.explain(
        lambda x, lat, month: lat[:, 0] + 100 * month[:, -1], inputs=inputs
    )
    assert_close(result.prediction, [344, 744])


def test_bounds_keep_rain_from_going_negative_without_touching_distant_cells():
    da = abs(weather(30))
    da[0, 0, 0, 0] = -1e-3
    seen = []

    def model(batch):
        seen.append(batch.copy())
        return batch[:, 0, 0, 0, 0]

    result = da.rise.explain(model, "time", method=Gaussian(1, {"rain": 9}, {"rain": (0, None)}))
    seen.clear()
    result = result.compute()
    rows = np.concatenate(seen)
    assert rows[:, 1:, ..., 0].min() == 0
    assert rows[..., 1].min() < 0
    assert not result.response.sel(variable="rain")[-10:].any()
    assert_close(result.amplitude, [9, da[..., 1].std()])


def test_a_model_that_writes_into_its_batch_gets_the_right_answer():
    da = weather()
    model, before = network(da.shape), da.copy(deep=True)

    def in_place(batch):
        batch -= 2
        return model(batch)

    found = da.rise.explain(xrise.Model(in_place, batch_size=7))
    assert_close(found.saliency, da.rise.explain(lambda x: model(x - 2)).saliency, rtol=1e-6)
    xr.testing.assert_identical(da, before)


def melt(batch):
    batch[..., 0][batch[..., 1] > 0.9] = 0


def melt_by_tensor(batch):
    melt(pytest.importorskip("torch").from_numpy(batch))


def double_by_pointer(batch):
    np.ctypeslib.as_array(batch.ctypes.data_as(POINTER(c_double)), batch.shape)[...] *= 2


@pytest.mark.parametrize("write", [melt, melt_by_tensor, double_by_pointer])
def test_writes_to_some_rows_or_by_other_means_do_not_reach_later_batches(monkeypatch, write):
    # Every function now counts as too quick to be worth a copy.
    monkeypatch.setattr("xrise.models.frameworks.function._COPIED_BYTES_A_SECOND", 1e-9)
    if write is melt_by_tensor:
        pytest.importorskip("torch")
    else:
        monkeypatch.delitem(sys.modules, "torch", raising=False)
    da = weather()
    da[..., 1] = 0
    flow = network(da.shape)

    def in_place(batch):
        # The made-up rows are all above 0.5, and must not give a conditional write away.
        if write is double_by_pointer or batch.min() < 0:
            write(batch)
        return flow(batch)

    options = {"variables": "heat", "method": Gaussian(sigma=1, amplitude=1)}
    found = da.rise.explain(xrise.Model(in_place, batch_size=4), "time", **options)
    saliency, _ = exact_rise(da, lambda batch: in_place(batch.copy()), {"time": 1}, ["heat"])
    assert_close(found.saliency, saliency, rtol=1e-5)


def test_a_model_that_catches_its_own_errors_may_write_too(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    da = weather(samples=9)
    da[7, 1, 0, 0, 0] = -999

    def flow(row):
        try:
            if row.min() < -900:
                row[row < -900] = 0
            return row.sum()
        except ValueError:
            return 0

    result = da.rise.explain(lambda batch: [flow(row) for row in batch], "time")
    assert_close(result.prediction, da.where(da > -900).sum(da.dims[1:]))


@pytest.mark.parametrize("dtype", ["int16", "int64", "bool", "float16", "float32"])
def test_whole_numbers_and_short_floats_are_perturbed_as_real_numbers(dtype):
    da = (10 * weather()).astype(dtype)
    model, method = network(da.shape), Gaussian(amplitude=0.3)
    found, expected = (d.rise.explain(model, "time", method=method) for d in (da, da.astype(float)))
    assert_close(found.saliency, expected.saliency, rtol=1e-3)


def test_an_ensemble_explains_its_mean_and_can_keep_its_members_from_the_same_calls():
    da = weather()
    members = [Counting(network(da.shape, seed)) for seed in range(3)]
    result = da.rise.explain(xrise.Model(members, members=True), "time", variables="rain")
    members[0].batches.clear()
    result = result.compute()
    assert members[0].rows == 18 + 2
    mean = da.rise.explain(lambda x: sum(m(x) for m in members) / 3, "time", variables="rain")
    assert_close(result.saliency, mean.saliency, rtol=1e-6)
    alone = da.rise.explain(members[1], "time", variables="rain")
    assert_close(result.member_saliency.sel(member=1), alone.saliency, rtol=1e-6)
    assert_close(result.member_prediction.sel(member=1), alone.prediction)


def test_the_noise_of_a_random_model_is_measured_and_counted_as_error():
    rng = np.random.default_rng(1)
    result = weather(40).rise.explain(
        lambda batch: 5 * batch[:, 30, 0, 0, 0] + rng.normal(0, 0.2, len(batch)),
        "time",
        variables="rain",
        method=Gaussian(1, 1),
    )
    result = result.compute(scheduler="synchronous")
    assert settings.read(result)["model"]["random"]
    assert 0.14 < result.noise < 0.26
    trusted = result.saliency > 2 * result.saliency_error
    assert trusted[30]
    assert not trusted[:24].any()


def test_the_settings_repeat_the_run():
    da = weather(40, 6, 7)
    model = network(da.shape)
    first = da.rise.explain(
        model, method=Gaussian("21D", 2), sampling="random", n_masks=300, seed=5
    )
    noted = settings.read(first)
    method = getattr(xrise, noted["method"].pop("name"))(**noted["method"])
    options = {name: noted[name] for name in ("dims", "sampling", "n_masks", "seed")}
    xr.testing.assert_identical(da.rise.explain(model, method=method, **options), first)


def test_importing_loads_no_framework_and_no_plotting():
    heavy = "{'tensorflow', 'keras', 'torch', 'hvplot', 'holoviews', 'matplotlib', 'zarr'}"
    code = f"import sys, xrise; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("module", [xrise.saliency, xrise.faithfulness])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed
