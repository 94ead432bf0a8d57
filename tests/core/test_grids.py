import datetime
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from plain import network, peak, reads, relative_error, weather

import xrise
from xrise import Gaussian

assert_close = np.testing.assert_allclose


def filled(dims, **coords):
    sizes = xr.Dataset(coords=coords).sizes
    return xr.DataArray(
        np.random.default_rng(0).normal(size=[sizes[d] for d in dims]), coords, dims
    )


def globe(step=2.0, west=0):
    return filled(
        ("lat", "lon"), lat=np.arange(-90, 91, step), lon=np.arange(west, west + 360, step)
    )


def great_circle_gaussian(da, lat, lon, sigma):
    lat, lon, lats, lons = np.radians(lat), np.radians(lon), np.radians(da.lat), np.radians(da.lon)
    haversine = (
        np.sin((lats - lat) / 2) ** 2 + np.cos(lat) * np.cos(lats) * np.sin((lons - lon) / 2) ** 2
    )
    return np.exp(-0.5 * (2 * 6371 * np.arcsin(np.sqrt(haversine.clip(0, 1))) / sigma) ** 2)


@pytest.mark.parametrize(("lat", "lon"), [(0, 100), (60, 100), (80, 100), (-40, 0), (30, 358)])
def test_a_500_km_mask_is_a_great_circle_gaussian(lat, lon):
    da = globe()
    masks = da.rise.masks(method=Gaussian("500km"))
    lats, lons = -90 + 2 * masks.mask_lat, 2 * masks.mask_lon
    nearest = int(np.argmin(np.hypot(lats - lat, lons - lon).values))
    expected = great_circle_gaussian(da, float(lats[nearest]), float(lons[nearest]), 500)
    assert abs(masks[nearest] - expected).max() < 0.002


def test_kilometres_work_on_a_curvilinear_grid_and_the_even_design_holds():
    y, x = np.indices((30, 36))
    da = filled(
        ("y", "x"),
        lat=(("y", "x"), 60 + 0.3 * y + 0.1 * x),
        lon=(("y", "x"), 170 + 0.7 * x - 0.2 * y),
    )
    da["lon"] = (da.lon + 180) % 360 - 180
    method = Gaussian({"lat": "120km", "lon": "120km"})
    mask = da.rise.masks(method=method, n_masks=10**4)[2 * (36 * 12 + 20)]
    assert abs(mask - great_circle_gaussian(da, da.lat[12, 20], da.lon[12, 20], 120)).max() < 1e-4
    even, exact = (
        da.rise.explain(network(da.shape), method=method, n_masks=n) for n in (None, 10**4)
    )
    assert even.sizes["mask"] < exact.sizes["mask"] / 2
    assert relative_error(even.saliency, exact.saliency) < 0.02


@pytest.mark.parametrize(
    "method", [Gaussian(2), Gaussian("1500km"), xrise.Fade(2), xrise.Occlusion(3, stride=1)]
)
@pytest.mark.parametrize("west", [0, -180])
def test_masks_wrap_across_the_seam_of_a_global_grid_only(method, west):
    da = globe(10, west)
    row = da.rise.explain(reads(9, 0), method=method).saliency[9].values
    assert row.argmax() == 0
    assert row[-1] == pytest.approx(row[1], rel=0.02)
    regional = da[:, :20].rise.explain(reads(9, 0), method=method).saliency[9].values
    assert regional[-1] < 1e-6 * regional[0]


def test_bernoulli_masks_are_continuous_across_the_seam():
    masks = globe(10).rise.masks(method=xrise.Bernoulli(6), n_masks=50).values
    assert abs(masks[..., 0] - masks[..., -1]).max() <= 1 / 6 + 1e-6


def test_a_repeated_last_longitude_is_the_first_one_again():
    da = filled(("lon",), lon=np.arange(0, 361, 10))
    saliency = da.rise.explain(reads(2)).saliency.values
    assert saliency[0] == pytest.approx(saliency[-1])


def test_a_region_cut_across_the_seam_keeps_its_true_neighbours():
    da = filled(("lon",), lon=[*range(0, 40, 2), *range(330, 360, 2)])
    stored = da.rise.explain(reads(0)).saliency
    in_order = da.roll(lon=15, roll_coords=True).rise.explain(reads(15)).saliency
    assert_close(stored.sel(lon=in_order.lon), in_order, rtol=1e-6)
    assert in_order[0] < 1e-3 * in_order[15]


@pytest.mark.parametrize(
    "sigma", ["45D", datetime.timedelta(days=45), {"time": np.timedelta64(45, "D")}]
)
@pytest.mark.parametrize("calendar", ["standard", "360_day", "noleap"])
def test_a_duration_is_measured_in_the_calendar_and_across_gaps(sigma, calendar):
    times = xr.date_range("2000", periods=14, freq="MS", calendar=calendar).delete([5, 6])
    masks = filled(("time",), time=times).rise.masks(method=Gaussian(sigma))
    days = np.array([(time - times[4]).days for time in times])
    assert_close(masks[8], np.exp(-0.5 * (days / 45) ** 2), atol=1e-6)


def test_a_duration_on_windows_of_weeks_is_a_number_of_cells():
    windows = weather(40).rise.windows(time=30)
    by_length, by_cells = (windows.rise.masks("time", method=Gaussian(s)) for s in ("56D", 8))
    assert_close(by_length, by_cells, atol=1e-6)


def test_a_length_works_on_projected_and_vertical_coordinates():
    x = xr.Variable("x", 2000.0 * np.arange(9), {"units": "m"})
    level = xr.Variable("level", [1000, 925, 850, 500], {"units": "hPa"})
    da = filled(("level", "x"), level=level, x=x)
    assert_close(da.rise.masks("x", method=Gaussian("4km")), da.rise.masks("x", method=Gaussian(2)))
    mask = da.rise.masks("level", method=Gaussian({"level": "75hPa"}))[0]
    assert_close(mask, np.exp(-0.5 * ((level - 1000) / 75) ** 2), atol=1e-6)


@pytest.mark.parametrize("labels", [["a", "b", "c", "d"], [101, 102, 103, 104]])
def test_stations_are_not_neighbours_unless_sigma_is_a_distance(labels):
    da = filled(("id",), id=labels, lat=("id", [45, -30, 10, 45.5]), lon=("id", [7, 150, 0, 7]))
    assert da.rise.explain(reads(0), method=Gaussian(amplitude=1)).saliency.values.tolist() == [
        1,
        0,
        0,
        0,
    ]
    near = da.rise.explain(reads(0), method=Gaussian("100km", 1)).saliency.values
    assert near[3] > 0.5
    assert not near[1:3].any()


def test_a_mesh_is_thinned_when_sigma_is_a_distance():
    lat, lon = np.random.default_rng(0).uniform(40, 50, (2, 2500))
    da = filled(("cell",), lat=("cell", lat), lon=("cell", lon))
    even, exact = (
        da.rise.explain(network(da.shape), method=Gaussian("150km"), n_masks=n)
        for n in (None, 5000)
    )
    assert even.sizes["mask"] < 700
    assert relative_error(even.saliency, exact.saliency) < 0.02


def test_coordinates_are_known_by_their_attributes_whatever_their_names():
    da = globe(10)
    odd = da.rename(lat="j", lon="i")
    odd.j.attrs, odd.i.attrs = {"standard_name": "latitude"}, {"units": "degrees_east"}
    assert_close(odd.rise.masks(method=Gaussian("900km")), da.rise.masks(method=Gaussian("900km")))


def quirky_datasets():
    base = weather(16, 15, 17).to_dataset("variable").drop_vars("heat")
    base.rain.attrs = {"units": "mm", "standard_name": "precipitation_amount"}
    packed = base.isel(lat=slice(None, None, -1)).expand_dims(level=[825, 850], axis=1)
    packed.rain.encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32767}
    model_run = base.assign_coords(time=xr.date_range("2000-02-20", periods=16, calendar="360_day"))
    model_run["crs"] = xr.DataArray(0, attrs={"grid_mapping_name": "latitude_longitude"})
    model_run["lat_bnds"] = base.lat + xr.DataArray([-0.1, 0.1], dims="nv")
    model_run.lat.attrs["bounds"] = "lat_bnds"
    radar = base.rename(lat="y", lon="x")
    radar = radar.assign_coords(lat=radar.y + radar.x / 9, lon=radar.x - radar.y / 9).drop_vars(
        ["x", "y"]
    )
    stations = base.isel(lon=0, drop=True).rename(lat="city").transpose("city", "time")
    ocean = base.isel(time=[0]).assign_coords(lon=np.arange(17) * 360 / 17)
    return {
        "packed levels": packed,
        "360-day": model_run,
        "curvilinear": radar.clip(min=0),
        "stations": stations.assign_coords(city=[f"Montréal {i}" for i in range(15)]),
        "ocean": ocean.where(ocean.lat > 44.5).assign_coords(mask=ocean.lat > 44.5),
        "uneven": base.assign_coords(lat=np.geomspace(10, 80, 15)).astype("int32"),
    }


def check_file(path, folder):
    with xr.open_dataset(path) as ds:
        da = ds.rise.video().isel(variable=[0])
        valid = np.argwhere(da.notnull().values)
        cell = valid[(((valid + 0.5) / da.shape - 0.5) ** 2).sum(axis=1).argmin()]
        result = da.rise.explain(reads(*cell)).compute()
        assert list(peak(result.saliency).values()) == cell.tolist()
        assert (result.saliency.isnull() == da.isnull()).all()
        assert result.saliency.attrs == {"long_name": "saliency", **da.attrs}
        for name in set(da.coords) - {"mask"}:
            np.testing.assert_array_equal(result[name], da[name])
    check_survives(result, folder)


def check_survives(result, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        result.to_netcdf(folder / "result.nc")
        result.rise.to_zarr(folder / "result.zarr", progress=False)
        for again in (xr.load_dataset(folder / "result.nc"), xr.open_zarr(folder / "result.zarr")):
            xr.testing.assert_identical(again.load(), result)


@pytest.mark.parametrize("kind", quirky_datasets())
def test_files_as_they_are_saved_peak_at_the_right_cell_and_survive_saving(kind, tmp_path):
    quirky_datasets()[kind].to_netcdf(tmp_path / "input.nc")
    check_file(tmp_path / "input.nc", tmp_path)


def test_real_grids_peak_at_the_right_cell_and_survive_saving(outside_data, tmp_path_factory):
    paths = sorted(outside_data.glob("grids/*.nc"))
    assert paths
    for path in paths:
        check_file(path, tmp_path_factory.mktemp(path.stem))


def test_awkward_coordinates_and_attributes_survive_saving(tmp_path):
    da = weather(samples=2).assign_coords(time=pd.date_range("2020", periods=9, tz="Europe/Rome"))
    da = da.assign_coords(sample=pd.period_range("2020-01", periods=2, freq="M"), flag=True)
    da.lat.attrs = {"file": Path("a"), "none": None, "ok": True, "more": {"a": 1}, "range": [1, 2]}
    result = da.stack(cell=["lat", "lon"]).rise.explain(reads(0, 0, 0)).compute()
    assert result.time[0] == np.datetime64("2019-12-31T23")
    assert result.lat.dims == ("cell",)
    result.lat.attrs.pop("range")
    check_survives(result, tmp_path)
