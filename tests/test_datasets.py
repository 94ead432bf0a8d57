import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from xrise import cf
from xrise.datasets import catchment, discharge, sensitivity, source_area, weather


def test_the_seed_fixes_the_weather():
    xr.testing.assert_identical(weather(60, seed=3), weather(60, seed=3))
    assert not weather(60, seed=3)["prec"].equals(weather(60, seed=4)["prec"])


def test_the_weather_is_physical_and_follows_cf(tmp_path):
    record = weather()
    assert record["prec"].min() > 0
    assert 500 < 52 * record["prec"].mean() < 2000
    by_month = record["temp"].where(source_area()).groupby("time.month").mean(...)
    assert by_month.sel(month=1) < -5 < 5 < by_month.sel(month=7)
    renamed = record.rename(lat="a", lon="b")
    assert (cf.latitude(renamed), cf.longitude(renamed)) == ("a", "b")
    record.to_netcdf(tmp_path / "weather.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "weather.nc"), record)


def test_storms_move_east():
    prec = weather()["prec"]
    next_week = prec.shift(time=-1)
    assert xr.corr(prec, next_week.shift(lon=-2)) > xr.corr(prec, next_week.shift(lon=2)) + 0.2


def test_instances_are_windows_of_the_record():
    video = catchment(3, seed=1)
    assert video.dims == ("sample", "time", "lat", "lon", "variable")
    assert video["sample"].dt.month.values.tolist() == [5, 8, 11]
    windows = weather(78, seed=1).rise.video().rise.windows(time=52)
    xr.testing.assert_equal(video, windows[::13])


@given(seed=st.integers(0, 1000), variable=st.sampled_from([0, 1]))
def test_sensitivity_matches_finite_differences_in_any_direction(seed, variable):
    video = catchment(seed=seed).astype("float64")
    step = np.zeros(video.shape)
    step[..., variable] = 1e-4 * np.random.default_rng(seed).normal(size=video.shape[:-1])
    measured = (discharge(video.values + step) - discharge(video.values - step)) / 2
    predicted = (sensitivity(video) * step).sum(video.dims[1:])
    np.testing.assert_allclose(predicted, measured, rtol=1e-5, atol=1e-12)


def test_sensitivity_follows_labels():
    video = catchment()
    one = video.isel(sample=1).transpose("lon", "variable", "time", "lat")
    xr.testing.assert_allclose(
        sensitivity(one), sensitivity(video).isel(sample=1).transpose(*one.dims)
    )


def test_only_the_source_area_matters():
    video = catchment()
    np.testing.assert_array_equal(
        discharge(video.where(source_area()).values), discharge(video.values)
    )
    matters = (sensitivity(video) != 0).any(["sample", "time", "variable"])
    np.testing.assert_array_equal(matters, source_area())


def test_winter_snow_feeds_the_river_in_may_but_not_in_november():
    by_prec = sensitivity(catchment()).sel(variable="prec").sum(["lat", "lon"])
    january = by_prec.where(by_prec["date"].dt.month == 1).mean("time") / by_prec.max("time")
    may, _, november, _ = january
    assert may > 0.3
    assert november < 0.01


def test_steady_rain_leaves_by_the_river():
    steady = np.broadcast_to([7.0, 40.0], (1, 200, 8, 10, 2))
    one_millimetre_a_day = int(source_area().sum()) * 136e6 * 1e-3 / 86400
    np.testing.assert_allclose(discharge(steady), one_millimetre_a_day)


def test_a_cropped_grid_is_refused():
    with pytest.raises(ValueError, match="whole grid"):
        discharge(catchment().isel(lat=slice(3)).values)
