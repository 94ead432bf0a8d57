"""Bad input ends in one line, before the model runs, with no file changed."""

import os
import subprocess
import sys

import pytest

import xrise
from xrise.datasets import catchment, discharge

RAIN = "explain weather.nc gauges:rain"


@pytest.mark.parametrize("command", ["", "demo", "explain", "evaluate", "report"])
def test_help_imports_nothing_heavy(command):
    script = "import sys, xrise_cli; xrise_cli.main(sys.argv[1:])"
    line = [sys.executable, "-X", "importtime", "-c", script, *command.split(), "--help"]
    run = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in run.stderr.splitlines()}
    assert run.stdout.startswith(f"usage: xrise {command}")
    assert "argparse" in imported
    assert imported.isdisjoint({"xrise", "numpy"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("explain weather.nc", "MODEL"),
        (f"{RAIN} --workers 0", "at least 1"),
        (f"{RAIN} --scheduler=", "not an address"),
        (f"{RAIN} --scheduler tcp://127.0.0.1:abc", "not an address"),
        (f"{RAIN} --channels prec --array prec", "not allowed with"),
    ],
)
def test_usage_errors(refuse, line, cause):
    assert cause in refuse(line, code=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("explain missing.nc gauges:rain", "no file or store at missing.nc"),
        ("explain gauges.py xrise.datasets:discharge", "gauges.py"),
        ("explain weather.nc missing.keras", "no saved model at missing.keras"),
        ("explain weather.nc gauges.py", "file.py:name"),
        ("explain weather.nc missing:rain", "No module named 'missing'"),
        ("explain weather.nc gauges:snow", "defines no 'snow'"),
        (f"{RAIN} --channels prec,snow", "snow"),
        (f"{RAIN} --array snow", "no variable 'snow'"),
        (f"{RAIN} --dims height", "height"),
        (f"{RAIN} --window 4", "NAME=VALUE"),
        (f"{RAIN} --window time=11", "11"),
        (f"{RAIN} --window height=2", "'height' is not a dimension"),
        (f"{RAIN} --window time=2 --select time=2015-05-24", "'time' is not a dimension"),
        ("explain weather.nc xrise.datasets:discharge --array prec", "--model-dims"),
        (f"{RAIN} --select height=2", "the dimensions are"),
        (f"{RAIN} --select lat=46..45", "run from 45.0625 to 45.9375"),
        (f"{RAIN} --select time=1999-01-01", "does not match"),
        (f"{RAIN} --sigma 0", "above 0"),
        (f"{RAIN} --bounds prec=0", "a range such as"),
        (f"{RAIN} --method occlusion --sigma 2", "takes --box, --baseline, --stride, not --sigma"),
        (f"{RAIN} --input a=temp --input lat", "NAME="),
        (f"{RAIN} -o saliency.nc", "Zarr"),
        (f"{RAIN} -o weather.nc/in/saliency.zarr", "would change weather.nc"),
        (f"{RAIN} -o gauges.py --overwrite", "not a store that xrise wrote"),
        (f"{RAIN} -o gauges.py/saliency.zarr", "Cannot write"),
        (f"{RAIN} -o . --overwrite", "would change weather.nc"),
        (f"{RAIN} --report page.txt", ".html"),
        (f"{RAIN} --report missing/page.html", "Cannot write"),
        (f"{RAIN} --report saliency.zarr/page.html", "would change saliency.zarr"),
        ("report missing.zarr", "no Zarr store"),
    ],
)
def test_bad_input(refuse, folder, line, cause):
    assert cause in refuse(line)
    assert not (folder / "calls").exists()


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs file permissions")
@pytest.mark.parametrize("output", ["-o locked/new/saliency.zarr", "--report locked/page.html"])
def test_an_unwritable_output(refuse, folder, output):
    (folder / "locked").mkdir(0o555)
    assert "Permission denied" in refuse(f"{RAIN} {output}")
    assert not (folder / "calls").exists()


def test_inputs_are_never_overwritten(succeed, refuse, folder):
    succeed(f"{RAIN} --dims time")
    (folder / "link.zarr").symlink_to("saliency.zarr")
    (folder / "link.html").symlink_to("weather.nc")
    for output in ("saliency.zarr", "link.zarr", "saliency.zarr/curves"):
        line = f"evaluate saliency.zarr gauges:rain --overwrite -o {output}"
        assert "would change saliency.zarr" in refuse(line)
    assert "would change weather.nc" in refuse(f"{RAIN} --report link.html")


def test_a_store_of_the_wrong_kind(succeed, refuse):
    succeed(f"{RAIN} --dims time")
    succeed("evaluate saliency.zarr gauges:rain")
    assert "result of evaluate" in refuse("report curves.zarr")
    assert "result of explain" in refuse("report saliency.zarr --curves saliency.zarr")
    xrise.to_zarr(xrise.explain(catchment(1), discharge, "time"), "python.zarr", progress=False)
    assert "xrise.evaluate" in refuse("evaluate python.zarr gauges:rain -o other.zarr")


def test_a_models_error_is_one_line_unless_debugging(attempt, refuse):
    assert "first line second line" in refuse("explain weather.nc gauges:broken")
    with pytest.raises(Exception, match="first line\nsecond line"):
        attempt("explain weather.nc gauges:broken --debug")


def test_the_demo_says_that_it_needs_tensorflow(refuse, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert "TensorFlow is not installed" in refuse("demo")
