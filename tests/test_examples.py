"""The examples that need no outside data run, each in an empty folder."""

import subprocess
import sys
from pathlib import Path

import pytest

import xrise

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_notebook_runs_and_draws(need, tmp_path):
    notebook = need("nbformat").read(EXAMPLES / "catchment.ipynb", as_version=4)
    need("nbclient").execute(notebook, cwd=str(tmp_path))
    drawing = [cell for cell in notebook.cells if cell.get("outputs") and ".plot(" in cell.source]
    assert drawing
    for cell in drawing:
        assert "text/html" in cell.outputs[-1].data
    assert (tmp_path / "catchment.html").exists()


def test_the_cluster_example_writes_a_finished_store(tmp_path):
    command = [sys.executable, EXAMPLES / "cluster.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert xrise.open_store(tmp_path / "cluster-curves.zarr")["deletion_skill"].mean() > 0
