"""What a finished store holds, and how it opens."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from store_jobs import assert_same, explain, flow, rows_used, store, video

import xrise

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("consolidated", [None, False])
def test_plain_xarray_opens_it_without_a_warning(path, consolidated):
    result = explain()
    with warnings.catch_warnings(action="error"):
        returned = store(result, path)
        opened = xr.open_zarr(path, consolidated=consolidated)
    xr.testing.assert_identical(opened, result.compute())
    xr.testing.assert_identical(returned, opened)
    assert [file.name for file in (path / "_xrise").iterdir()] == ["zarr.json"]


def test_each_mask_runs_once_and_never_again(path, model):
    result = explain(model)
    masks = rows_used(model, result.compute)
    first = rows_used(model, lambda: store(result, path))
    checks = rows_used(model, lambda: store(result, path))
    assert first == masks + checks
    assert checks < masks / 10


KINDS = {
    "selection": lambda model: explain(model).isel(sample=1).sel(variable="rain"),
    "arithmetic": lambda model: explain(model)[["saliency"]].mean("sample") * 2,
    "not floats": lambda model: explain(model)[["effect"]] > 0,
    "mixed chunks": lambda model: explain(model).pipe(lambda r: r.assign(a=r["effect"].chunk(-1))),
    "computed": lambda model: explain(model).compute(),
    "persisted": lambda model: explain(model).persist(),
    "curves": lambda model: xrise.evaluate(video(), model, explain().compute()),
    "curves of a lazy result": lambda model: xrise.evaluate(video(), model, explain(model)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_is_stored_and_recognised(path, model, kind):
    result, rebuilt = KINDS[kind](model), KINDS[kind](model)
    masks = rows_used(model, result.compute)
    first = rows_used(model, lambda: store(result, path))
    assert rows_used(model, lambda: store(rebuilt, path)) == first - masks
    assert_same(xrise.open_store(path), result)


def test_an_opened_store_can_be_scored_and_copied(path, tmp_path):
    opened = store(explain(), path)
    curves = store(xrise.evaluate(video(), flow, opened), tmp_path / "curves.zarr")
    assert_same(curves, xrise.evaluate(video(), flow, explain().compute()))
    xr.testing.assert_identical(store(opened, tmp_path / "copy.zarr"), opened)


def test_an_opened_store_has_loaded_labels_and_goes_to_netcdf(path, tmp_path):
    opened = store(explain(variables="rain"), path)
    assert not opened.coords.to_dataset().chunks
    assert opened["saliency"].chunks
    opened.to_netcdf(tmp_path / "saliency.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "saliency.nc"), opened)


def test_awkward_labels_survive(path):
    data = video().assign_coords(
        time=xr.date_range("2000-02-27", periods=6, calendar="360_day", use_cftime=True),
        sample=pd.date_range("2000", periods=3, tz="Europe/Rome"),
        station=("x", ["Po", "Grana", "Maira", "Tanaro ä"], {"source": Path("a"), "ok": True}),
        height=xr.Variable("x", [1.0, np.nan, 3, 4], {"note": None}).chunk(),
    )
    with warnings.catch_warnings(action="error"):
        store(explain(data=data), path)
        stored = store(explain(data=data), path)
    assert_same(stored, explain(data=data))
    assert stored["station"].values.tolist() == ["Po", "Grana", "Maira", "Tanaro ä"]


def test_many_small_instances_share_a_chunk(path):
    stored = store(explain(data=video(40), dims="x"), path)
    assert stored["saliency"].encoding["chunks"] == stored["saliency"].shape


def test_a_large_instance_is_split_by_frame(path):
    result = explain()[["saliency"]].compute()
    result["large"] = ("frame", "cell", "sample"), np.zeros((4, 250_000, 3), "float32")
    assert store(result, path)["large"].encoding["chunks"] == (2, 250_000, 1)


def test_a_store_that_lost_a_chunk_is_refused(path):
    store(explain(), path)
    shutil.rmtree(path / "effect" / "c")
    for attempt in (lambda: xrise.open_store(path), lambda: store(explain(), path)):
        with pytest.raises(ValueError, match="lost files, such as effect/c/0"):
            attempt()
    assert_same(store(explain(), path, overwrite=True), explain())


def test_open_store_takes_what_xarray_wrote_but_not_other_data(path, tmp_path):
    explain().to_zarr(path, zarr_format=2)
    assert_same(xrise.open_store(path), explain())
    video().to_dataset(name="weather").to_zarr(tmp_path / "weather.zarr", zarr_format=2)
    with pytest.raises(ValueError, match="not a result"):
        xrise.open_store(tmp_path / "weather.zarr")
    with pytest.raises(FileNotFoundError, match="no Zarr store"):
        xrise.open_store(tmp_path / "typo.zarr")
    assert not (tmp_path / "typo.zarr").exists()


def test_format_1_opens_whole():
    """The fixture is never regenerated: it stands for the stores that users already have."""
    with warnings.catch_warnings(action="error"):
        stored = xrise.open_store(FORMAT_1).load()
    # The model was 3 * x[1], on the values 1, 2, 4, occluded one at a time with zeros.
    assert stored["time"].dt.day.values.tolist() == [1, 2, 3]
    assert stored["variable"].values.tolist() == ["rain"]
    assert stored["prediction"].item() == 6
    for name, expected in {"saliency": [0, 6, 0], "response": [0, -6, 0]}.items():
        np.testing.assert_allclose(stored[name].squeeze(), expected)
    assert all(variable.notnull().all() for variable in stored.variables.values())
    assert json.loads(stored.attrs["xrise"])["method"]["name"] == "Occlusion"


def test_a_newer_format_is_refused(path):
    shutil.copytree(FORMAT_1, path)
    manifest = path / "_xrise" / "zarr.json"
    manifest.write_text(json.dumps({"attributes": {"format": 2}}))
    with pytest.raises(ValueError, match=r"format 2.*Upgrade xrise"):
        xrise.open_store(path)
    with pytest.raises(ValueError, match=r"format 2.*Upgrade xrise"):
        store(explain(), path, overwrite=True)
