import math
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plain import weather

from xrise import records


@given(length=st.integers(1, 60), data=st.data())
def test_windows_are_slices_of_the_record(length, data):
    size, chunk = (data.draw(st.integers(1, length)) for _ in range(2))
    record = weather(length, 2, 3).transpose("lat", "time", ...)
    together = data.draw(st.integers(1, 9))
    with patch.object(records, "TILE_BYTES", together * record[:, :size].nbytes):
        windows = record.chunk(time=chunk, lon=2).rise.windows(time=size)
    count = length - size + 1
    step = count if count <= together else max(n for n in (1, 2, 4, 8) if n <= together)
    assert windows.data.numblocks == (math.ceil(count / step), 1, 1, 1, 1)
    slices = [record[:, start : start + size] for start in range(length - size + 1)]
    np.testing.assert_array_equal(windows, slices)
    np.testing.assert_array_equal(windows.date, [part.time for part in slices])
    np.testing.assert_array_equal(windows.sample, record.time[size - 1 :])
    np.testing.assert_array_equal(windows.time, range(1 - size, 1))


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2000", periods=30, freq="MS"),
        pd.date_range("2000", periods=30, freq="YE"),
        xr.date_range("2000-02-20", periods=30, calendar="360_day"),
        np.arange(30.0),
    ],
)
def test_months_years_and_other_calendars_are_regular(times):
    record = xr.Dataset({"rain": ("time", np.arange(30))}, {"time": times})
    assert record.rise.windows(time=4).rain.sel(sample=times[5]).values.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([0, 1, 2, 4, 5], "has a gap.*2020-02-02.* follows 2020-01-19"),
        ([0, 1, 1, 2], "repeats.*drop_duplicates"),
        ([0, 2, 1, 3], "out of order.*sortby"),
        ([3, 2, 1], "out of order"),
        ([0], "does not fit"),
    ],
)
def test_windows_refuse_an_irregular_record(steps, message):
    with pytest.raises(ValueError, match=message):
        weather().isel(time=steps).rise.windows(time=2)


def test_video_stacks_fields_and_leaves_out_bounds():
    ds = weather().to_dataset("variable")
    ds["terrain"] = ds.lat * ds.lon
    ds["lat_bnds"] = ds.lat + xr.DataArray([-1, 1], dims="nv")
    ds.lat.attrs["bounds"] = "lat_bnds"
    ds["crs"] = xr.DataArray(0, attrs={"grid_mapping_name": "latitude_longitude"})
    assert ds.rise.video()["variable"].values.tolist() == ["rain", "heat", "terrain"]
    video = ds.rise.video(["terrain", "heat"])
    assert video.dims == ("time", "lat", "lon", "variable")
    assert video.grid_mapping in video.coords
    np.testing.assert_array_equal(video[3, ..., 0], ds.terrain)
    with pytest.raises(ValueError, match="no variable 'snow'"):
        ds.rise.video(["snow"])
