"""Each command gives what the library gives."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xrise
from xrise.datasets import discharge, weather

CATCHMENT = "weather.nc xrise.datasets:discharge"


def stored(path="saliency.zarr"):
    return xr.open_zarr(path).load()


def assert_same(found, expected):
    xr.testing.assert_allclose(found, expected.compute(), atol=1e-6)


def peak(saliency):
    return {dim: int(index) for dim, index in saliency.argmax(...).items()}


def test_defaults_explain_every_variable_over_the_whole_file(succeed, folder):
    outcome = succeed("explain weather.nc gauges:rain")
    assert outcome.out == f"Store: {folder / 'saliency.zarr'}\n"
    assert "100%" in outcome.err
    assert peak(stored()["saliency"]) == {"time": 9, "lat": 5, "lon": 2, "variable": 0}


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        (
            "--sigma 14D --amplitude prec=5,temp=1 --bounds prec=0..",
            {"method": xrise.Gaussian("14D", {"prec": 5, "temp": 1}, {"prec": (0, None)})},
        ),
        (
            "--method fade --sigma 2 --baseline -1 --variables temp",
            {"method": xrise.Fade(2, -1), "variables": ["temp"]},
        ),
        (
            "--method bernoulli --cells 3 --p 0.3 --n-masks 20 --seed 4",
            {"method": xrise.Bernoulli(3, 0.3), "n_masks": 20, "seed": 4},
        ),
        (
            "--method occlusion --box 3 --stride 2 --variables prec,all=prec+temp",
            {
                "method": xrise.Occlusion(3, stride=2),
                "variables": {"prec": ["prec"], "all": ["prec", "temp"]},
            },
        ),
        ("--sampling random --n-masks 9 --batch-size 4", {"sampling": "random", "n_masks": 9}),
    ],
)
def test_settings_reach_the_library(succeed, options, arguments):
    assert succeed(f"explain {CATCHMENT} --dims time -q {options}").err == ""
    assert_same(stored(), xrise.explain(xrise.video(weather(10)), discharge, "time", **arguments))


def test_zarr_data_windows_and_selections(succeed):
    record = weather(10)
    record[["temp", "prec"]].to_zarr("weather.zarr", consolidated=False)
    succeed(
        "explain weather.zarr xrise.datasets:discharge --channels prec,temp --dims lat,lon "
        "--window time=4 --select time=2015-06.. --select sample=..2015-07-05"
    )
    windows = xrise.windows(xrise.video(record.isel(time=slice(2, 7))), time=4)
    assert windows.sizes["sample"] == 2
    assert_same(stored(), xrise.explain(windows, discharge, ("lat", "lon")))


def test_a_month_in_a_list_stands_for_all_its_dates(succeed):
    succeed("explain weather.nc gauges:rain --select time=2015-05-24,2015-07 --dims time")
    days = stored()["time"].dt.strftime("%m-%d").values.tolist()
    assert days == ["05-24", "07-05", "07-12", "07-19", "07-26"]


def test_one_date_is_explained_and_scored(succeed):
    succeed("explain weather.nc gauges:rain --window time=4 --select sample=2015-06-21 --dims time")
    succeed("evaluate saliency.zarr gauges:rain")
    assert stored("curves.zarr")["prediction"] == weather(10)["prec"][4, 5, 2]


def test_an_array_with_dimensions_of_its_own(succeed):
    video = xrise.windows(xrise.video(weather(10)), time=9).rename(sample="run", variable="band")
    video.transpose("band", "lon", "run", "lat", "time").to_dataset(name="x").to_netcdf("x.nc")
    succeed(
        "explain x.nc gauges:warmth --array x --sample-dims run --variable-dim band "
        "--model-dims time,lat,lon,band --dims lat,lon"
    )
    assert peak(stored()["saliency"].isel(run=1)) == {"band": 1, "lon": 7, "lat": 1}
    succeed("evaluate saliency.zarr gauges:warmth --steps 4")
    expected = 3 * video.sel(band="temp").isel(time=-2, lat=1, lon=7)
    np.testing.assert_allclose(stored("curves.zarr")["prediction"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "inputs",
    [
        "--input factor --input land.nc:z",
        "--input offset=land.nc:z --input factor=factor",
    ],
)
def test_further_inputs_are_cut_like_the_video_and_remembered(succeed, inputs):
    record = weather(10).assign(factor=("time", np.arange(10.0)))
    record.to_netcdf("weather.nc")
    xr.Dataset({"z": (("lat", "lon"), np.full((8, 10), 100.0))}).to_netcdf("land.nc")
    succeed(f"explain weather.nc gauges.py:scaled --window time=8 --dims time {inputs}")
    succeed("evaluate saliency.zarr gauges.py:scaled")
    expected = record["prec"].values[7:, 5, 2] * [7, 8, 9] + 100
    np.testing.assert_allclose(stored()["prediction"], expected, rtol=1e-6)
    np.testing.assert_allclose(stored("curves.zarr")["prediction"], expected, rtol=1e-6)


def test_a_baseline_from_a_file(succeed):
    climate = weather().mean("time")
    climate.to_netcdf("climate.nc")
    succeed(f"explain {CATCHMENT} --dims time --method fade --baseline climate.nc")
    method = xrise.Fade(baseline=xrise.video(climate))
    assert_same(stored(), xrise.explain(xrise.video(weather(10)), discharge, "time", method=method))


def test_several_models_are_an_ensemble(succeed):
    succeed("explain weather.nc gauges:rain gauges:warmth --dims time --members --units m")
    record = weather(10)
    members = [record["prec"][-1, 5, 2], 3 * record["temp"][-2, 1, 7]]
    np.testing.assert_allclose(stored()["member_prediction"], members, rtol=1e-6)
    assert stored()["saliency"].attrs["units"] == "m"


def test_a_model_keeps_the_options_it_was_given_in_python(succeed):
    succeed("explain weather.nc gauges:with_units --dims time --batch-size 2")
    assert stored()["saliency"].attrs["units"] == "K"


def test_outputs_are_named_and_chosen(succeed):
    succeed("explain weather.nc gauges:both --dims time --outputs gauge")
    succeed("explain weather.nc gauges:both --dims time --outputs gauge --target gauge=1 -o one")
    np.testing.assert_allclose(stored("one")["saliency"], stored()["saliency"].isel(gauge=1))


def test_evaluate_finds_its_data_after_the_folder_has_moved(succeed, folder, monkeypatch):
    succeed(f"explain {CATCHMENT} --window time=9 --dims lat,lon")
    (folder / "study").mkdir()
    for name in ("weather.nc", "saliency.zarr"):
        shutil.move(name, "study")
    outcome = succeed(
        "evaluate study/saliency.zarr xrise.datasets:discharge --baseline prec=0,temp=5 "
        "--steps 8 --remove own --seed 3"
    )
    saliency = stored("study/saliency.zarr")
    expected = xrise.evaluate(
        xrise.windows(xrise.video(weather(10)), time=9),
        discharge,
        saliency,
        baseline={"prec": 0, "temp": 5},
        steps=8,
        remove="own",
        seed=3,
    )
    assert_same(stored("curves.zarr"), expected)
    skill = expected.sel(variable="temp").mean("sample").compute()
    row = f"temp {skill['insertion_skill']:.2f} {skill['deletion_skill']:.2f}"
    assert row in " ".join(outcome.out.split())
    assert str(folder) not in str(saliency.attrs)


def test_evaluate_can_be_told_where_the_data_went(succeed, refuse):
    succeed(f"explain {CATCHMENT} --dims time")
    shutil.move("weather.nc", "moved.nc")
    assert "--data" in refuse("evaluate saliency.zarr xrise.datasets:discharge")
    succeed("evaluate saliency.zarr xrise.datasets:discharge --data moved.nc")


def test_a_finished_store_is_kept_until_overwrite(succeed, refuse):
    line = "explain weather.nc gauges:rain --dims time -q"
    succeed(f"{line} --amplitude 1")
    first = stored()["saliency"]
    succeed(f"{line} --amplitude 1")
    message = refuse(f"{line} --amplitude 2")
    assert "amplitude" in message
    assert "--overwrite" in message
    succeed(f"{line} --amplitude 2 --overwrite")
    np.testing.assert_allclose(stored()["saliency"], 2 * first, atol=1e-5)


@pytest.mark.slow
def test_the_manuals_commands_end_in_a_report(succeed, folder):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    weather(54).to_netcdf("weather.nc")
    for line in re.findall(r"^\$ xrise (.*)", manual, re.MULTILINE):
        succeed(line)
    assert (folder / "saliency.html").exists()


@pytest.mark.slow
def test_reports(succeed, folder):
    succeed(f"explain {CATCHMENT} --window time=9 --dims lat,lon --report first.png")
    succeed("evaluate saliency.zarr xrise.datasets:discharge --steps 4 --report second.html")
    outcome = succeed(
        "report saliency.zarr --select variable=prec --title Snowmelt --quantity effect"
    )
    succeed("report saliency.zarr --curves curves.zarr --select sample=2015-07-26 -o third.html")
    assert outcome.out == f"Report: {folder / 'saliency.html'}\n"
    assert "Snowmelt" in (folder / "saliency.html").read_text()
    assert (folder / "first.png").read_bytes().startswith(b"\x89PNG")
    pages = {page.stem: page.read_text() for page in folder.glob("*.html")}
    with_curves = {name for name, page in pages.items() if '"Insertion and deletion"' in page}
    assert with_curves == {"second", "third"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "A1B_north_america",
        "bcsd_obs_1999",
        "era5_cancities_stations",
        "era5_oldcds_packed_levels",
        "oisst_packed_global",
        "ostia_monthly",
        "stageiv_precip_curvilinear",
    ],
)
def test_real_files_go_through_every_command(succeed, folder, outside_data, name):
    (folder / "grid.nc").symlink_to(outside_data / "grids" / f"{name}.nc")
    first = xrise.video(xr.load_dataset("grid.nc")).isel(variable=0)
    present = np.argwhere(first.notnull().values)
    cell = tuple(present[np.abs(present - present.mean(0)).sum(1).argmin()].tolist())
    (folder / "cell.py").write_text(f"read = lambda video: video[:, *{cell}, 0]")
    succeed(f"explain grid.nc cell.py:read --variables {first['variable'].item()}")
    succeed("evaluate saliency.zarr cell.py:read --steps 10")
    succeed("report saliency.zarr --curves curves.zarr")
    saliency = stored()["saliency"].isel(variable=0)
    assert saliency[cell] > 0.8 * saliency.max()
    assert stored("curves.zarr")["deletion"][0, 1] == stored("curves.zarr")["deletion"][0, -1] > 0


def test_a_range_is_low_to_high_on_a_descending_coordinate_too(succeed, folder):
    weather(weeks=4).isel(lat=slice(None, None, -1)).to_netcdf("north-first.nc")
    succeed("explain north-first.nc builtins:abs --select lat=45.1..45.4 --dims time")
    assert stored()["lat"].values.tolist() == [45.3125, 45.1875]
