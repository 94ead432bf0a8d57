import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from plot_cases import color_limits, elements, figures, image, peak, reading, video

import xrise
from xrise.plotting import grids


@pytest.fixture(scope="module")
def result():
    return reading(video(lat=[59.0, 60, 61], lon=[10.0, 11, 12, 13]), lat=2, lon=1)


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_northern_peak_on_descending_latitude_is_drawn_in_the_north(order):
    da = video(lat=[50.0, 45, 40, 35], lon=[0.0, 5, 10]).transpose(*order)
    plot = xrise.plot(reading(da, lat=0, lon=2))
    (figure,) = figures(plot)
    assert peak(plot) == (10, 50)
    assert (figure.y_range.start, figure.y_range.end) == (32.5, 52.5)
    pixels = figure.renderers[0].data_source.data["image"][0]
    assert pixels[-1, -1] == pixels.max()  # Bokeh draws the last row at the top


def test_a_degree_of_longitude_is_half_as_wide_at_sixty_north(result):
    (figure,) = figures(xrise.plot(result))
    assert figure.frame_height / figure.frame_width == pytest.approx(3 / (4 * 0.5), rel=0.01)


def test_uneven_cells_lie_on_their_coordinates():
    result = reading(video(lat=[0.0, 1, 2, 10, 30], lon=[40.0, 20, 19, 0]), lat=2, lon=1)
    drawn = image(xrise.plot(result)).sel(lat=result["lat"], lon=result["lon"], method="nearest")
    np.testing.assert_array_equal(drawn, result["saliency"])


@pytest.mark.parametrize(
    ("lon", "drawn_at"),
    [
        ([350.0, 355, 0, 5], [-10, -5, 0, 5]),
        ([0.0, 5, 350, 355], [0, 5, -10, -5]),
        ([170.0, 175, -180, -175], [170, 175, 180, 185]),
        ([180.0, 270, 0, 90], [180, 270, 0, 90]),
        ([225.0, 230, 235, 240], [225, 230, 235, 240]),
    ],
)
def test_a_region_across_the_seam_is_drawn_in_one_piece(lon, drawn_at):
    result = reading(video(lat=[0.0, 5], lon=lon), lat=0, lon=1)
    pixels = image(xrise.plot(result))
    assert pixels.shape == (2, 4)
    np.testing.assert_array_equal(pixels.sel(lon=drawn_at), result["saliency"])


@given(st.lists(st.integers(-40, 40), min_size=2, max_size=12, unique=True))
def test_every_pixel_shows_the_nearest_cell(centres):
    x = np.array(centres, dtype=float)
    raster = grids.rectilinear(x, np.array([0.0, 1]), grids.MOST_PIXELS)
    distance = abs(raster.centres[0][:, None] - x)
    np.testing.assert_allclose(abs(raster.centres[0] - x[raster.cells[0]]), distance.min(axis=1))


@pytest.mark.parametrize("west", [20, 178])
def test_a_rotated_grid_is_drawn_at_its_two_dimensional_coordinates(west):
    da = video(y=6, x=7)
    lon, lat = west + 0.8 * da["x"] - 0.6 * da["y"], 10 + 0.6 * da["x"] + 0.8 * da["y"]
    result = reading(da.assign_coords(lon=(lon + 180) % 360 - 180, lat=lat), y=4, x=1)
    pixels = image(xrise.plot(result))
    drawn = pixels.sel(lon=lon, lat=lat, method="nearest").transpose("y", "x")
    np.testing.assert_array_equal(drawn, result["saliency"])
    covered = pixels.notnull().sum() * np.diff(pixels["lon"])[0] * np.diff(pixels["lat"])[0]
    assert float(covered) == pytest.approx(6 * 7, rel=0.03)


def test_a_global_grid_with_two_dimensional_coordinates_has_no_gap_at_its_seam():
    lon, lat = np.meshgrid(np.arange(0.0, 360, 30), np.arange(-60.0, 61, 30))
    cells = grids.curvilinear(lon, lat).cells
    assert set(cells[len(cells) // 2]) == set(range(24, 36))


def test_stations_are_named_dots():
    da = video(site=["a", "b", "c"]).assign_coords(
        lon=("site", [5.0, 9, 7]), lat=("site", [40.0, 41, 45])
    )
    plot = xrise.plot(reading(da, site=1))
    dots = elements(plot, hv.Points)[0].dframe().set_index("at")
    assert dots["saliency"].idxmax() == "b"
    assert dots.loc["b", ["lon", "lat"]].tolist() == [9, 41]
    assert {text for notes in elements(plot, hv.Labels) for text in notes["text"]} == set("abc")


def test_dimensions_without_coordinates_put_x_across():
    assert peak(xrise.plot(reading(video(x=5, y=4), x=3, y=1))) == (3, 1)


def test_missing_cells_stay_missing():
    da = video(lat=[0.0, 1, 2], lon=[0.0, 1, 2])
    da[0, 2] = np.nan
    np.testing.assert_array_equal(image(xrise.plot(reading(da))).isnull(), da.isnull())


def test_the_effect_is_centred_on_zero(result):
    (figure,) = figures(xrise.plot(result, "effect"))
    top = float(abs(result["effect"]).max())
    assert color_limits(figure) == pytest.approx((-top, top))


def test_plots_compose_and_take_hvplot_options(result):
    plot = xrise.plot(result, clim=(0, 7), title="mine", frame_width=200)
    mine, other = figures(plot * hv.Points([(11, 60)]) + xrise.plot(result, "effect"))
    assert (color_limits(mine), mine.title.text, mine.frame_width) == ((0, 7), "mine", 200)
    assert len(mine.renderers) == 2
    assert color_limits(other)[0] < 0


def outline_vertices(plot):
    vertices = elements(plot, hv.Curve)[-1].array()
    return {tuple(vertex) for vertex in vertices if np.isfinite(vertex).all()}


@pytest.mark.parametrize("labelled", [True, False])
def test_a_boolean_array_is_outlined_along_its_cell_edges(result, labelled):
    region = (result["lat"] == 61) & (result["lon"] > 11)
    region = region if labelled else region.drop_vars(region.coords)
    corners = {(x, y) for x in (11.5, 12.5, 13.5) for y in (60.5, 61.5)}
    assert outline_vertices(xrise.plot(result, outline=region.T)) == corners


RING = [(10, 59), (12, 59), (11, 61), (10, 59)]


@pytest.mark.parametrize(
    "outline",
    [
        RING,
        [np.array(RING) + np.array([360, 0])],
        {"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": [[RING]]}},
    ],
)
def test_outlines_and_points_follow_the_longitudes_of_the_map(result, outline):
    plot = xrise.plot(result, outline=outline, points={"well": (-349, 60)})
    assert outline_vertices(plot) == set(RING)
    assert elements(plot, hv.Points)[0].array().tolist() == [[11, 60]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"quantity": "response"}, "Choose a quantity from"),
        ({"points": [(1, 2)]}, "must map names to positions"),
        ({"outline": "basin.shp"}, "but it holds a str"),
        ({"outline": xr.DataArray(np.ones((3, 4)), dims=("lat", "lon"))}, "must be boolean"),
    ],
)
def test_bad_arguments_are_named(result, arguments, message):
    with pytest.raises(ValueError, match=message):
        xrise.plot(result, **arguments)


def test_only_a_whole_result_can_be_drawn(result):
    with pytest.raises(TypeError, match="quantity="):
        xrise.plot(result["effect"])
    with pytest.raises(ValueError, match="empty along"):
        xrise.plot(result.sel(lat=slice(61, 59)))
