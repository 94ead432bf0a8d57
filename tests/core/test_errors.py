import tracemalloc

import numpy as np
import pytest
import xarray as xr
from plain import reads, weather

import xrise
from xrise import Bernoulli, Gaussian, Occlusion

FIRST = reads(0, 0, 0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": "latitude"}, r"'latitude', which is not a dimension.*Choose from .*'lat'"),
        ({"dims": ("time", "sample")}, "'sample' has two roles"),
        ({"dims": ()}, "no dimension to explain"),
        ({"sample_dims": "member"}, "sample_dims names 'member'"),
        ({"variables": "snow"}, r"'snow', which the array does not have. Choose from \['rain'"),
        ({"variables": {"none": []}}, "empty list"),
        ({"method": Gaussian({"depth": 1})}, "sigma names 'depth'"),
        ({"method": Gaussian({"time": "2M"})}, "give those in days"),
        ({"method": Gaussian({"time": "0D"})}, "above 0"),
        ({"method": Gaussian({"time": "9km"})}, "not a fixed duration"),
        ({"method": Gaussian({"lat": "3D"})}, "number of cells instead"),
        ({"method": Gaussian("0km")}, "above 0"),
        ({"method": Gaussian({"lat": "9km", "lon": "5km"})}, "same in all directions"),
        ({"method": Gaussian("9km"), "dims": "time"}, "none of .* has latitudes"),
        ({"method": Gaussian(amplitude={"snow": 1})}, "amplitude names the variable 'snow'"),
        ({"method": Occlusion(2, stride=3)}, "Lower the stride"),
        ({"method": Occlusion(1), "n_masks": 5}, "need 180 masks"),
        ({"method": Gaussian}, "with the brackets"),
        ({"sampling": "sobol"}, "'even' or 'random'"),
        ({"n_masks": 0}, "n_masks is 0"),
        ({"seed": None}, "seed is None"),
        (
            {"inputs": [xr.DataArray([1, 2], {"sample": [10, 99]})]},
            r"inputs\[0\] is not aligned.*20",
        ),
        ({"inputs": {"month": xr.DataArray([1], dims="sample")}}, "1 entries .* video has 2"),
        ({"inputs": [np.ones(2)]}, "Make it a DataArray"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause_before_anything_runs(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        weather(samples=2).rise.explain(FIRST, **options)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (Gaussian, {"sigma": 0}, "sigma is 0. It must be a number of cells above 0"),
        (Gaussian, {"sigma": {"time": np.nan}}, r"sigma\['time'\] is nan"),
        (Gaussian, {"amplitude": -1}, "above 0"),
        (Gaussian, {"bounds": {"rain": (1, 0)}}, "low < high"),
        (Bernoulli, {"p": 1}, "between 0 and 1"),
        (Occlusion, {"window": 1.5}, "whole number"),
    ],
)
def test_bad_settings_are_refused(method, settings, message):
    with pytest.raises(ValueError, match=message):
        method(**settings)


def test_a_model_that_returns_the_wrong_number_of_rows_is_refused():
    with pytest.raises(ValueError, match="row"):
        weather().rise.explain(lambda batch: batch.sum(axis=0))


def test_a_dataset_and_an_empty_selection_are_refused():
    with pytest.raises(TypeError, match=r"rise\.video"):
        xrise.explain(weather().to_dataset("variable"), FIRST)
    with pytest.raises(ValueError, match="empty along 'lat'"):
        weather().sel(lat=slice(50, 40)).rise.explain(FIRST)


def test_a_method_of_the_other_kind_of_object_says_what_it_needs():
    with pytest.raises(AttributeError, match=r"needs a DataArray.*rise\.video"):
        weather().to_dataset("variable").rise.explain(FIRST)
    with pytest.raises(AttributeError, match="needs a Dataset"):
        weather().rise.plot()


def test_bounds_that_all_the_data_lies_outside_are_refused():
    with pytest.raises(ValueError, match=r"wholly outside its bounds \(0, 100\)"):
        (weather() + 280).rise.explain(FIRST, method=Gaussian(bounds=(0, 100))).compute()


@pytest.mark.parametrize("lazy", [False, True])
def test_a_constant_variable_asks_for_an_amplitude(lazy):
    da = weather(samples=2)
    da[..., 1] = 0.1
    da = da.chunk(sample=1) if lazy else da
    with pytest.raises(ValueError, match=r"'heat' is constant.*amplitude=\{'heat': 1.0\}"):
        da.rise.explain(FIRST).compute()
    assert da.rise.explain(FIRST, method=Gaussian(amplitude={"heat": 1})).saliency.max() > 0


def test_a_prediction_that_is_not_finite_names_its_instance():
    da = abs(weather(samples=3)) + 50
    da[1, 0, 0, 0, 0] = np.nan
    with pytest.raises(ValueError, match=r"nan for the instance sample=20 \(unchanged\)"):
        da.rise.explain(FIRST).compute()
    da[1, 0, 0, 0, 0] = 0.01
    with pytest.raises(ValueError, match=r"inf for the instance sample=20 \(perturbed\).*bounds"):
        da.rise.explain(lambda x: np.where(FIRST(x) < 0, np.inf, 1)).compute()


def zeros(*shape):
    return xr.DataArray(np.broadcast_to(np.float32(0), shape), dims=list("abc"[: len(shape)]))


@pytest.mark.parametrize(
    ("da", "options", "message"),
    [
        (zeros(9000, 721, 1440), {}, "limit is 4 GiB"),
        (zeros(50, 721, 1440), {"method": Gaussian(1)}, "limit is 2,000,000"),
        (zeros(5), {"sampling": "random", "n_masks": 10**10}, "limit is 2,000,000"),
        (zeros(300, 721, 1440), {}, "limit is 134,217,728"),
        (zeros(400, 400), {}, r"160,000 outputs.*target"),
    ],
)
def test_a_job_past_the_limits_is_refused_in_little_memory(da, options, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            da.rise.explain(lambda batch: batch, **options)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
