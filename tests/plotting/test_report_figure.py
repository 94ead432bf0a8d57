from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread
from plot_cases import HOSTILE, WEEKS, figures, reading, video

import xrise
from xrise import datasets


def texts(result, folder, **options):
    with mpl.rc_context({"svg.fonttype": "none"}):
        path = xrise.report(result, folder / "figure.svg", **options)
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


def test_a_northern_peak_on_descending_latitude_is_at_the_top(tmp_path):
    result = reading(video(lat=[50.0, 45, 40, 35], lon=[0.0, 5, 10, 15]), lat=0, lon=0)
    pixels = imread(xrise.report(result, tmp_path / "map.png"))
    darkest = np.isclose(pixels, mpl.colormaps["YlGnBu"](1.0), atol=0.004).all(axis=-1)
    row, column = np.median(np.nonzero(darkest), axis=1) / darkest.shape
    assert max(row, column) < 1 / 3


def test_the_figure_shows_both_peaks_the_curves_and_what_it_left_out(tmp_path):
    da = video(sample=2, time=WEEKS, lat=[44.0, 45], lon=[7.0, 8], variable=[HOSTILE])
    result = reading(da, time=[4, 21])
    curves = xrise.evaluate(da, lambda x: x[:, 4, 0, 0, 0], result).compute()
    shown = texts(result, tmp_path, curves=curves, points={"_well": (7, 44)}, title="$1 or $2")
    frames = {text[4:] for text in shown if text.startswith("(")}
    assert frames >= {"2020-02-02", "2020-05-31"}
    assert any(text.startswith(HOSTILE) for text in shown)
    assert set(shown) >= {
        "$1 or $2",
        "_well",
        "spring",
        f"by saliency: area {float(curves['insertion_auc'].mean()):.3g}",
        "Not shown: 1 of the 2 entries of sample, from 1 on.",
    }


def test_curves_alone_make_a_figure_but_not_a_page(tmp_path):
    da = datasets.catchment(1)
    curves = xrise.evaluate(da, datasets.discharge, datasets.sensitivity(da), steps=4)
    shown = texts(curves, tmp_path)
    assert "Deletion (higher is better)" in shown
    assert any("entries of variable, from temp on" in text for text in shown)
    with pytest.raises(ValueError, match="curves="):
        xrise.report(curves, tmp_path / "page.html")


@pytest.mark.slow
def test_real_grids_draw_on_a_scale_up_to_their_peak(outside_data, tmp_path):
    files = sorted((outside_data / "grids").glob("*.nc"))
    assert files
    for file in files:
        data = xr.load_dataset(file)
        da = max(data.data_vars.values(), key=lambda array: array.ndim)
        cell = tuple(np.argwhere(da.notnull().values)[int(da.count()) // 3])
        result = xrise.explain(da, lambda batch, cell=cell: batch[:, *cell]).compute()
        first = figures(xrise.plot(result))[0]
        assert first.right[0].color_mapper.high == result["saliency"].max(), file.name
        for name in ("page.html", "figure.pdf"):
            assert xrise.report(result, tmp_path / name).stat().st_size
