import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from plain import equation_one, every_bump, network, reads, weather

import xrise
from xrise import Bernoulli, Fade, Occlusion

assert_close = np.testing.assert_allclose


def responses(da, model, footprints, baseline):
    x = da.values
    return np.array(
        [model((x + g[..., None] * (baseline - x))[None])[0] for g in footprints]
    ) - model(x[None])


def test_fade_equals_a_plain_loop():
    da = weather()
    model, bumps = network(da.shape), every_bump(da.shape[:3], (1.2, 1.2, 1.2))
    method = Fade(1.2, {"rain": -1})
    result = da.rise.explain(model, variables={"all": ["rain", "heat"]}, method=method).squeeze()
    baseline = np.array([-1, da[..., 1].mean()])
    change = responses(da, model, bumps, baseline)
    assert_close(result.baseline, baseline)
    assert_close(result.saliency, equation_one(bumps, abs(change)), rtol=1e-5)
    assert_close(result.effect, equation_one(bumps, -change), atol=1e-7)


def test_occlusion_equals_a_plain_loop_with_the_last_box_cut_short():
    da = weather(variables=["rain"])
    model, boxes = network(da.shape), []
    for time, lat, lon in itertools.product((0, 3, 6), (0, 1, 2), range(5)):
        boxes.append(np.zeros(da.shape[:3]))
        boxes[-1][time : time + 4, lat : lat + 2, lon] = 1
    method = Occlusion({"time": 4, "lat": 2, "lon": 1}, 0.5, stride={"time": 3})
    result = da.rise.explain(model, variables="rain", method=method)
    assert_close(result.effect, equation_one(boxes, -responses(da, model, boxes, 0.5)), atol=1e-7)


def test_occluding_single_cells_gives_a_linear_models_contributions():
    da = weather()
    weights = np.random.default_rng(1).normal(size=da.shape)
    result = da.rise.explain(lambda x: np.tensordot(x, weights, 4), method=Occlusion(1, 0))
    assert_close(result.effect, da * weights, rtol=1e-5)


def test_bernoulli_is_the_map_of_rise_less_the_mean_prediction():
    da = weather(10, 9, 8, ["rain"])
    model, options = network(da.shape), {"method": Bernoulli(3, 0.3, 0), "n_masks": 700, "seed": 2}
    result = da.rise.explain(model, variables="rain", **options).compute()
    kept = 1 - da.rise.masks(**options).values.astype(float)
    assert kept.mean() == pytest.approx(0.3, abs=0.02)
    assert 0.2 < abs(np.diff(kept, axis=1)).max() <= 9 / 40 + 1e-6  # the slope of 3 coarse cells
    predictions = model(da.values * kept[..., None])
    assert_close(result.effect, equation_one(kept, predictions) - predictions.mean(), atol=1e-6)
    assert_close(result.saliency, abs(result.effect))


@pytest.fixture
def record():
    record = weather(160, 2, 2)
    return record + 10 * record.time.dt.month


@pytest.mark.parametrize("part", ["month", "season", "dayofyear"])
def test_a_climatology_is_matched_to_each_windows_dates(record, part):
    climate = record.groupby(f"time.{part}").mean()
    videos = record.rise.windows(time=6)[[0, 30, 100]]
    method = Occlusion(1, climate.isel(variable=[1, 0]))
    result = videos.rise.explain(lambda x: x[:, :, 1, 0, 1].sum(1), "time", method=method).compute()
    anomaly = record.groupby(f"time.{part}") - climate
    expected = anomaly[:, 1, 0, 1].values[np.add.outer([0, 30, 100], range(6))]
    assert_close(result.effect.sel(variable="heat"), expected, atol=1e-5)
    recorded = result.baseline.sel(input_variable="heat")
    assert_close(recorded.sel({f"baseline_{part}": climate[part][2].item()}), climate[2, ..., 1])


def test_another_record_as_the_baseline_is_matched_by_date(record):
    videos = record.rise.windows(time=6)[[3, 50]]
    other = (record - xr.DataArray(np.arange(160), dims="time")).to_dataset("variable")
    result = videos.rise.explain(
        lambda x: x[:, :, 0, 0, 0].sum(1), "time", method=Occlusion(1, other)
    )
    assert_close(result.effect[..., 0], np.add.outer([3, 50], range(6)), atol=1e-5)


def test_a_baseline_that_is_missing_where_nothing_is_removed_has_no_effect():
    da = weather()
    da[:, 0, 0] = np.nan
    model, patchy = (
        network(da.shape),
        xr.zeros_like(da).where(da.notnull() & (da["variable"] == "rain")),
    )
    results = [da.rise.explain(model, variables="rain", method=Fade(1, b)) for b in (patchy, 0)]
    xr.testing.assert_allclose(results[0].effect, results[1].effect)
    with pytest.raises(ValueError, match="baseline is missing at 171 values of 'heat'"):
        da.rise.explain(model, method=Fade(1, patchy)).compute()


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (xr.DataArray([1, 2], {"month": [1, 2]}), "lacks 1 of .* 'month', such as 3"),
        (xr.DataArray([1, 2], dims="depth"), "dimension 'depth' that the video lacks"),
        (xr.DataArray([1], {"variable": ["rain"]}), "lacks the variable 'heat'"),
        (xr.DataArray([1], {"time": pd.date_range("1999", periods=1)}), "not aligned"),
        (np.zeros(3), "must be a finite number"),
        ({"snow": 0}, "baseline names the variable 'snow'"),
    ],
)
def test_a_baseline_that_does_not_fit_is_refused(baseline, message):
    with pytest.raises(ValueError, match=message):
        xrise.explain(weather(), reads(0, 0, 0, 0), method=Fade(baseline=baseline))
