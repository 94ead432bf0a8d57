import numpy as np
import pytest
import xarray as xr
from plain import Counting, weather

from xrise import Model

assert_close = np.testing.assert_allclose


def forecast(batch):
    """A field on the input's grid, missing in one corner."""
    field = np.tanh(batch[..., 0] * batch[..., 1]).cumsum(axis=2)[:, -3:].sum(axis=1)
    field[:, 0, 0] = np.nan
    return field


def test_several_outputs_are_labelled_and_come_from_one_set_of_calls():
    da = weather()
    counted = Counting(lambda batch: batch[:, :3, :, 0, 0] ** 2)
    model = Model(counted, outputs={"lead": [1, 2, 3], "gauge": list("abcd")}, units="m")
    result = da.rise.explain(model, "time", variables="rain")
    counted.batches.clear()
    result = result.compute()
    assert counted.rows == 18 + 2
    assert result.saliency.dims == ("time", "lead", "gauge")
    assert result.saliency.units == result.prediction.units == "m"
    one = da.rise.explain(lambda batch: batch[:, 1, 2, 0, 0] ** 2, "time", variables="rain")
    assert_close(result.saliency.sel(lead=2, gauge="c"), one.saliency, rtol=1e-6)
    assert da.rise.explain(counted).prediction.dims == ("output_0", "output_1")


def test_a_field_keeps_the_grids_labels_under_names_of_its_own():
    da = weather()
    model = Model(lambda x: x[:, -1, ..., :1], outputs=("lat", "lon"))
    result = da.rise.explain(model, ("lat", "lon"), variables="rain")
    assert result.saliency.dims == ("lat", "lon", "output_lat", "output_lon")
    assert_close(result.output_lat, da.lat)


def test_a_target_is_the_mean_over_a_region_whatever_lies_outside_it():
    da = weather()
    region = ((da.lat > 44.3) & (da.lon < 7.6)).isel(lat=slice(None, None, -1)).T
    found = da.rise.explain(Model(forecast, outputs=("lat", "lon"), target=region), "time")
    expected = da.rise.explain(lambda x: forecast(x)[:, 2:, :3].mean(axis=(1, 2)), "time")
    xr.testing.assert_allclose(found.saliency, expected.saliency)


def test_targets_can_be_several_weighted_regions_or_labels():
    da = weather()
    weights = xr.DataArray([[0, 1, 3, 0], [0, 0, 0, 2]], {"basin": ["up", "down"], "lat": da.lat})
    found = da.rise.explain(Model(forecast, outputs=("lat", "lon"), target=weights), "time")
    assert found.prediction.dims == ("output_lon", "basin")
    field = forecast(da.values[None])[0]
    assert_close(found.prediction.sel(basin="up"), (field[1] + 3 * field[2]) / 4)
    picked = Model(forecast, outputs=("lat", "lon"), target={"lat": 44.5, "lon": [7.25, 7]})
    assert_close(da.rise.explain(picked, "time").prediction, field[2, [1, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"predicted nan .* Model\(target"),
        ({"outputs": "gauge"}, r"names 1 dimension.*shape \(4, 5\)"),
        ({"outputs": {"a": [1], "b": None}}, "gives 1 labels for 'a'"),
        ({"target": {"lat": 44}}, "Name the output's dimensions"),
        ({"outputs": ("lat", "lon"), "target": {"lat": 3}}, "not among the model's outputs"),
        ({"outputs": ("lat", "lon"), "target": weather().lat > 90}, "marks no output"),
        ({"dims": ("time", "lat")}, "must name each dimension"),
    ],
)
def test_outputs_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        weather().rise.explain(Model(forecast, **options)).compute()
