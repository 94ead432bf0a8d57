"""The paper's data and networks, against a separate plain calculation of the paper's formula."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xrise

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def clone(outside_data):
    return outside_data / "grana-maira"


@pytest.fixture(scope="module")
def reference(outside_data):
    return xr.load_dataset(outside_data / "vottignasco-reference.nc").rename(target="sample")


@pytest.fixture(scope="module")
def case_study(need, clone):
    need("tensorflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        return need("case_study")


@pytest.fixture(scope="module")
def video(case_study, clone):
    return case_study.instances(clone)


@pytest.fixture(scope="module")
def networks(case_study, clone):
    return case_study.networks(clone)


@pytest.fixture(scope="module")
def explain(case_study, networks):
    return lambda video, dims: xrise.explain(
        video,
        networks,
        dims,
        variables="prec",
        method=xrise.Gaussian(amplitude=1),
        inputs=[case_study.months(video)],
    )


def relative_errors(saliency, expected):
    saliency, expected = xr.align(saliency, expected, join="exact")
    cells = [dim for dim in saliency.dims if dim != "sample"]
    return np.sqrt(((saliency - expected) ** 2).sum(cells) / (expected**2).sum(cells)).values


def test_the_papers_instances_are_where_it_says(case_study, video):
    assert dict(video.sizes) == {"sample": 105, "time": 104, "lat": 5, "lon": 8, "variable": 3}
    for number, date in case_study.PAPER_INSTANCES.items():
        assert video["sample"][number] == np.datetime64(date)
        assert video["date"][number, -1] == np.datetime64(date) - np.timedelta64(7, "D")


def test_predictions_match_the_reference_and_the_published_error(
    case_study, clone, video, networks, reference
):
    inputs = [video.values, case_study.months(video).values]
    predictions = np.stack([np.asarray(network(inputs))[:, 0] for network in networks])
    np.testing.assert_allclose(predictions, reference["prediction"], rtol=0, atol=1e-5)
    error = case_study.in_metres(clone, predictions.mean(0)) - case_study.observed_depth(clone)
    assert np.sqrt(np.mean(error**2)) == pytest.approx(0.374, abs=5e-4)
    assert error.mean() == pytest.approx(-0.212, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "dims", "masks"), [("s_rise", ("lat", "lon"), 80), ("t_rise", "time", 208)]
)
def test_maps_and_lines_are_exact(explain, video, reference, name, dims, masks):
    some = {"sample": [0, 12, 51, 104]}
    result, expected = explain(video.isel(some), dims).compute(), reference.isel(some)
    assert result.sizes["mask"] == masks
    assert relative_errors(result["saliency"], expected[name]).max() < 1e-3
    np.testing.assert_allclose(
        result["prediction"], expected["prediction"].mean("member"), rtol=0, atol=1e-5
    )


def test_videos_are_within_two_percent(explain, video, reference):
    expected = reference["st_rise"].rename(st_target="sample")
    result = explain(video.sel(sample=expected["sample"]), ("time", "lat", "lon")).compute()
    assert result.sizes["mask"] <= 600
    assert relative_errors(result["saliency"], expected).max() < 0.02


def test_the_example_prints_its_table_and_draws_both_instances(case_study, clone, tmp_path):
    command = [sys.executable, EXAMPLES / "vottignasco.py", clone, "--instances", "2"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    rows = {words[0]: words[1:] for words in map(str.split, run.stdout.splitlines()) if words}
    assert [float(figure) for figure in rows["ST-RISE"][:3]] == [0.136, 0.503, 5000]
    insertion, deletion, _ = map(float, rows["ST-RISE"][3:])
    random_insertion, random_deletion = map(float, rows["Random"][1:])
    assert insertion < random_insertion
    assert deletion > random_deletion
    for number in case_study.PAPER_INSTANCES:
        assert len(list(tmp_path.glob(f"vottignasco/instance-{number}-*.png"))) == 3
