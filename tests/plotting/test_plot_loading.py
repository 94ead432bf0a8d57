import dask
import numpy as np
import pytest
import xarray as xr
from plot_cases import Counting, image, reading, video

import xrise
from xrise.plotting import loading


@pytest.fixture
def lazy():
    da, model = video(sample=3, time=4, y=3, x=3, variable=["a", "b"]), Counting()
    result = xrise.explain(da, model)
    curves = xrise.evaluate(da, model, result)
    model.take()
    return result, curves, model


def test_a_plot_runs_each_selection_once_and_sliders_run_nothing(lazy):
    result, _, model = lazy
    result.isel(sample=0, variable=0).compute()
    one = model.take()
    frames, mean, summary = xrise.plot(result)
    for output in "01":
        mean["a", output, "0"]
        for step in range(4):
            frames["a", output, "0", step], summary["a", output, "0", step]
    assert model.take() == one
    for variable, sample in ["b0", "a2", "b2", "a0", "b0"]:
        frames[variable, "1", sample, 1]
    assert model.take() == 3 * one


def test_a_report_shares_the_explanation_with_its_curves(lazy, tmp_path):
    result, curves, model = lazy
    curves.assign(explained=result["prediction"]).compute()
    once = model.take()
    xrise.report(result, tmp_path / "page.html", curves=curves)
    assert model.take() == once


def test_a_figure_runs_only_the_sample_that_it_shows(lazy, tmp_path):
    result, _, model = lazy
    result.isel(sample=0).compute()
    one = model.take()
    xrise.report(result, tmp_path / "figure.svg")
    assert model.take() == one


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [("page.docx", ValueError, r"\.html, \.png"), ("no/page.html", FileNotFoundError, "folder")],
)
def test_a_bad_path_is_refused_before_the_model_runs(lazy, tmp_path, name, error, message):
    result, _, model = lazy
    with pytest.raises(error, match=message):
        xrise.report(result, tmp_path / name)
    assert model.take() == 0


@pytest.mark.parametrize("chunks", [None, {}])
def test_other_samples_of_a_store_are_not_read(tmp_path, chunks):
    result = reading(video(sample=3, time=4, y=3, x=3), time=1)
    store = tmp_path / "result.zarr"
    result.chunk(sample=1).to_zarr(store, consolidated=False)
    damaged = [file for file in store.glob("saliency*/c/[12]/**/*") if file.is_file()]
    assert damaged
    for file in damaged:
        file.write_bytes(b"unreadable")
    frames, _, _ = xrise.plot(xr.open_zarr(store, chunks=chunks, consolidated=False))
    np.testing.assert_array_equal(image(frames["0", 1]), result["saliency"][0, 1])


def test_a_video_too_large_to_hold_is_read_a_frame_at_a_time(monkeypatch):
    monkeypatch.setattr(loading, "MOST_BYTES", 100)
    result = reading(video(time=6, y=3, x=3), time=1)
    read = []

    def record(block):
        read.append(block.shape)
        return block

    stored = result.chunk(time=1)
    stored["saliency"].data = dask.array.map_blocks(
        record, stored["saliency"].data, meta=np.float32([[[]]])
    )
    frames, mean, _ = xrise.plot(stored)
    np.testing.assert_allclose(image(mean[()]), result["saliency"].mean("time"), rtol=1e-5)
    read.clear()
    np.testing.assert_array_equal(image(frames[2]), result["saliency"][2])
    assert read == [(1, 3, 3)]
