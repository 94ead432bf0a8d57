import os
import re
import signal
import threading

import dask.array
import pytest
import xarray as xr
from store_jobs import explain, rows_used, video, wait_until

import xrise


@pytest.fixture(params=["synchronous", "threads", "distributed"])
def scheduler(request):
    if request.param == "distributed":
        request.getfixturevalue("cluster")
    with dask.config.set(scheduler=request.param):
        yield


def counts(text):
    return [(int(done), int(total)) for done, total in re.findall(r"(\d+)/(\d+) \[", text)]


def probe_tasks(result):
    return sum("xrise-probe" in str(key) for key in result.__dask_graph__())


def test_the_bar_follows_the_model_work(scheduler, model, capsys):
    model.seconds_per_row = 0.003
    result = explain(model)
    computed = xrise.compute(result)
    shown, total = counts(capsys.readouterr().err), probe_tasks(result)
    assert shown[-1] == (total, total)
    assert any(0 < done < total for done, _ in shown)
    xr.testing.assert_allclose(computed, explain().compute())
    assert result.chunks
    assert not computed.chunks


def test_quiet(scheduler, capsys, path):
    xrise.compute(explain()["saliency"], progress=False)
    xrise.to_zarr(explain(), path, progress=False)
    assert capsys.readouterr() == ("", "")


def test_the_store_shows_the_bar(path, capsys):
    result = explain()
    xrise.to_zarr(result, path)
    assert counts(capsys.readouterr().err)[-1] == (probe_tasks(result),) * 2


def test_the_models_error_comes_through(scheduler, model):
    model.fail_at = 100
    with pytest.raises(RuntimeError, match="licence"):
        xrise.compute(explain(model))


def test_an_empty_selection_is_refused():
    with pytest.raises(ValueError, match="empty along"):
        xrise.compute(xr.DataArray(dask.array.zeros(3))[:0])


def test_a_result_larger_than_memory_is_refused():
    petabyte = xr.DataArray(dask.array.zeros(2**47, chunks=2**46))
    with pytest.raises(MemoryError, match=r"1\.00 PiB.*to_zarr"):
        xrise.compute(petabyte)


def test_the_users_scheduler_wins_over_a_client(cluster):
    used = []

    def recording(graph, keys, **options):
        used.append(keys)
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=recording):
        xrise.compute(explain())
    assert len(used) == 1


def test_ctrl_c_cancels_the_work_on_a_cluster(cluster, model):
    whole = rows_used(model, explain(model, video(20)).compute)
    model.seconds_per_row = 0.003
    result, rows = explain(model, video(20)), model.rows

    def press():
        wait_until(lambda: model.rows > rows + 50)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt) as kept_as_in_a_notebook:
        xrise.compute(result)
    wait_until(
        lambda: not cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )
    assert kept_as_in_a_notebook.traceback
    assert model.rows - rows < whole / 2


@pytest.mark.slow
def test_a_notebook_gets_a_widget(need):
    need("ipywidgets")
    nbformat, nbclient = need("nbformat"), need("nbclient")
    code = (
        "import xrise, xrise.datasets as data\n"
        "result = xrise.compute(xrise.explain(data.catchment(1), data.discharge, dims='time'))"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook)
    (output,) = notebook.cells[0].outputs
    assert "application/vnd.jupyter.widget-view+json" in output["data"]
