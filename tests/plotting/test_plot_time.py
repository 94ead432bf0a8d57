import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import pytest
import xarray as xr
from bokeh.models import Plot
from plot_cases import HOSTILE, WEEKS, color_limits, elements, figures, image, line, reading, video

import xrise
from xrise import datasets

GRID = {"lat": [44.0, 45], "lon": [7.0, 8, 9]}


def live(plot):
    """The widgets and figures that a notebook shows, connected to each other."""
    pane = pn.pane.HoloViews(plot)
    root = pane.get_root()
    drawn = sorted(root.select({"type": Plot}), key=lambda figure: int(figure.id[1:]))
    return {widget.label: widget for widget in pane.widget_box}, drawn


def test_each_window_is_drawn_on_its_own_dates():
    windows = xrise.windows(video(time=WEEKS), time=20).isel(sample=[0, -1])
    plot = xrise.plot(reading(windows, time=15))
    for end in (19, 29):
        dates, values = line(plot[str(WEEKS[end].date())])
        np.testing.assert_array_equal(dates, WEEKS[end - 19 : end + 1])
        assert dates[values.argmax()] == WEEKS[end - 4]


def test_the_band_is_two_errors_wide():
    result = xrise.explain(
        video(time=WEEKS), lambda x: np.tanh(x).sum(1), sampling="random", n_masks=200
    ).compute()
    (band,) = elements(xrise.plot(result), hv.Area)
    assert result["saliency_error"].min() > 0
    for edge, sign in (("saliency", -1), ("high", 1)):
        np.testing.assert_allclose(band[edge], result.saliency + sign * 2 * result.saliency_error)


@pytest.mark.parametrize(
    ("lat", "names"),
    [
        ([44.0, 45], ["winter", "spring", "summer"]),
        ([-44.0, -45], ["summer", "autumn", "winter"]),
        ([-5.0, 5], ["DJF", "MAM", "JJA"]),
    ],
)
def test_seasons_are_those_of_the_hemisphere(lat, names):
    plot = xrise.plot(reading(video(time=WEEKS, lat=lat), "time"))
    assert elements(plot, hv.Labels)[0]["text"].tolist() == names
    starts = elements(plot, hv.Rectangles)[0].dimension_values(0)
    np.testing.assert_array_equal(
        starts, pd.to_datetime(["2020-01-05", "2020-03-01", "2020-06-01"])
    )


def test_a_360_day_calendar_keeps_its_order_and_its_30th_of_february():
    days = xr.date_range("2001-02-20", periods=15, calendar="360_day", use_cftime=True)
    frames, _, summary = plot = xrise.plot(reading(video(time=days, **GRID), time=10))
    dates, values = line(summary[0])
    assert (np.diff(dates) > np.timedelta64(0, "s")).all()
    assert np.datetime64("2001-02-28") <= dates[values.argmax()] < np.datetime64("2001-03-01")
    assert dates[11] == np.datetime64("2001-03-01")
    assert frames.kdims[0].pprint_value(10) == figures(plot)[0].title.text == "2001-02-30"


def test_a_control_run_from_year_one_is_drawn_on_years():
    months = xr.date_range("0001-01-01", periods=24, freq="MS", calendar="noleap", use_cftime=True)
    years, values = line(xrise.plot(reading(video(time=months), time=18)))
    assert years[values.argmax()] == 2.5


def test_a_video_has_its_frames_and_both_means():
    result = reading(video(time=WEEKS, **GRID), time=7, lat=1, lon=0)
    frames, mean, summary = xrise.plot(result)
    saliency, date = result["saliency"], WEEKS.values[8]
    np.testing.assert_array_equal(image(frames[date]), saliency.sel(time=date))
    np.testing.assert_allclose(image(mean[()]), saliency.mean("time"), rtol=1e-5)
    np.testing.assert_allclose(line(summary[date])[1], saliency.mean(GRID), rtol=1e-5, atol=1e-30)


def test_frames_along_one_descending_dimension_keep_their_places():
    result = reading(video(time=4, depth=[30.0, 20, 10]), time=1, depth=0)
    depth, values = line(xrise.plot(result)[0][1])
    assert depth[values.argmax()] == 30


def test_live_widgets_change_the_frame_and_only_selectors_change_the_scale():
    result = xrise.explain(datasets.catchment(2), datasets.discharge).compute()
    widgets, (frame, _, summary) = live(xrise.plot(result))
    for variable, sample, lag in [("prec", 0, -3), ("prec", 0, -40), ("temp", 1, -10)]:
        chosen = result["saliency"].sel(variable=variable).isel(sample=sample)
        widgets["variable"].value = variable
        widgets["sample"].value = widgets["sample"].values[sample]
        widgets["time"].value = lag
        pixels = frame.renderers[0].data_source.data["image"][0]
        np.testing.assert_array_equal(pixels, chosen.sel(time=lag))
        assert color_limits(frame) == (0, chosen.max())
        assert frame.title.text.startswith(str(chosen["date"].sel(time=lag).values)[:10])
        assert pd.Timestamp(summary.x_range.end) == chosen["date"].values[-1]


def test_outputs_levels_and_members_are_selectors():
    da = video(level=[850, 500], **GRID)
    members = [lambda x: x[:, :, 0, 0] ** 2, lambda x: 3 * x[:, ::-1, 1, 2]]
    model = xrise.Model(members, outputs={"gauge": ["up", "down"]}, members=True)
    result = xrise.explain(da, model).compute()
    plot = xrise.plot(result)
    assert [dim.name for dim in plot.kdims] == ["member", "gauge", "level"]
    chosen = result.sel(gauge="down", level=500)
    np.testing.assert_array_equal(image(plot["ensemble", "down", "500"]), chosen["saliency"])
    np.testing.assert_array_equal(
        image(plot["member 1", "down", "500"]), chosen.member_saliency[..., 1]
    )
    limits = [color_limits(*figures(plot["ensemble", "up", level])) for level in ("850", "500")]
    assert limits == [(0, result["saliency"].sel(gauge="up").max())] * 2


def test_a_selected_member_is_the_one_drawn():
    model = xrise.Model([lambda x: x[:, 0, 0], lambda x: x[:, 1, 2]], members=True)
    result = xrise.explain(video(**GRID), model).compute().sel(member=1)
    (figure,) = figures(xrise.plot(result))
    pixels = figure.renderers[0].data_source.data["image"][0]
    np.testing.assert_array_equal(pixels, result["member_saliency"])
    assert figure.title.text == "member 1"


@pytest.mark.parametrize("dim", ["member", "quantity"])
def test_a_dimension_may_share_the_name_of_a_selector(dim, tmp_path):
    da = video(**{dim: [5, 6]}, **GRID)
    result = xrise.explain(da, lambda x: x[:, 0, 0] ** 2, sample_dims=dim).compute()
    np.testing.assert_array_equal(image(xrise.plot(result)["6"]), result["saliency"][1])
    assert xrise.report(result, tmp_path / "page.html").read_text().count("<option>") == 3 + 2


@pytest.mark.parametrize(
    ("units", "drawn"), [("m3 s-1", "m³ s⁻¹"), ("W m^-2 K-1", "W m⁻² K⁻¹"), ("t CO2", "t CO2")]
)
def test_powers_in_units_are_raised(units, drawn):
    result = xrise.explain(video(time=4), xrise.Model(lambda x: x[:, 0], units=units))
    assert figures(xrise.plot(result))[0].yaxis.axis_label == f"saliency ({drawn})"


def test_html_and_braces_in_labels_stay_text():
    da = video(variable=[HOSTILE, "b"], time=["<b>1</b>", "{2}"], **GRID)
    result = xrise.explain(da, xrise.Model(lambda x: x[:, 0, 0, 0, 0], units="m s^{-1}"))
    plot = xrise.plot(result)
    widgets, (frame, *_) = live(plot)
    assert frame.title.text.replace("\u200b", "") == f"<b>1</b> · {HOSTILE}"
    assert frame.right[0].title == "saliency (m s^{-1})"
    assert widgets["time"].labels[0].endswith("&lt;b&gt;1&lt;/b&gt;</b>")


@pytest.mark.parametrize("dims", [("lat", "lon"), "time", ("time", "lat", "lon")])
@pytest.mark.parametrize("sizes", [(3, 2, 2), (1, 2, 2), (3, 1, 2), (3, 1, 1), (1, 1, 1)])
def test_every_mode_draws_whichever_dimensions_have_size_one(dims, sizes):
    da = video(sample=1, time=WEEKS, **GRID, variable=["rain"])
    da = da.isel(dict(zip(("time", "lat", "lon"), map(slice, sizes), strict=True)))
    result = reading(da, dims, time=0, lat=0, lon=0)
    _, (first, *_) = live(xrise.plot(result))
    columns = [glyph.data_source.data for glyph in first.renderers]
    drawn = [data[key] for data in columns for key in ("image", "saliency") if key in data]
    assert np.max(drawn[-1]) == result["saliency"].max() > 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_model_that_ignores_its_input_is_drawn_on_a_scale_from_zero(value, tmp_path):
    result = xrise.explain(video(time=WEEKS, **GRID), lambda x: np.ones(len(x))).compute()
    result["saliency"] += value
    frame, mean, summary = figures(xrise.plot(result))
    np.testing.assert_array_equal(frame.renderers[0].data_source.data["image"], value)
    assert color_limits(frame) == color_limits(mean) == (0, 1)
    assert summary.y_range.start == 0 < summary.y_range.end
    for name in ("page.html", "figure.png"):
        assert xrise.report(result, tmp_path / name).stat().st_size
