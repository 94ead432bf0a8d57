"""After any fault, a rerun gives the clean result and redoes only what was not saved."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import numpy as np
import pytest
import xarray as xr
from store_jobs import (
    Counted,
    assert_same,
    explain,
    journal_files,
    rows_used,
    saved_rows,
    store,
    video,
    wait_until,
)

import xrise
from xrise.store.folder import Folder

# Children fork from a process that has the libraries loaded, so each starts at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["xrise.store", "distributed", "pytest"])


@contextmanager
def child(target, *args):
    process = PROCESSES.Process(target=target, args=args)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def run(model, path, samples):
    store(explain(xrise.Model(model, batch_size=8), video(samples)), path)


def assert_unfinished(path):
    with pytest.raises(ValueError, match=r"unfinished.*repeat the to_zarr"):
        xrise.open_store(path)
    with pytest.raises(FileNotFoundError):
        xr.open_zarr(path)


def assert_resumes(path, samples=3):
    """The rerun's work is a clean run's, less exactly the rows that were saved."""
    model, saved = Counted(path.with_name("rerun.log")), saved_rows(path)
    clean = rows_used(model, lambda: run(model, path.with_name("clean.zarr"), samples))
    assert saved > 0
    assert rows_used(model, lambda: run(model, path, samples)) == clean - saved
    xr.testing.assert_identical(xr.open_zarr(path), xr.open_zarr(path.with_name("clean.zarr")))


def fail_halfway(model, path):
    model.fail_at = 150
    with pytest.raises(RuntimeError, match="licence"), dask.config.set(scheduler="synchronous"):
        run(model, path, 3)


def test_a_model_that_raises_once(path, model):
    fail_halfway(model, path)
    assert_unfinished(path)
    assert_resumes(path)


def test_a_damaged_journal_entry_is_redone(path, model):
    fail_halfway(model, path)
    cut, flipped = journal_files(path)[:2]
    cut.write_bytes(cut.read_bytes()[:40])
    content = bytearray(flipped.read_bytes())
    content[-2] ^= 0x40
    flipped.write_bytes(content)
    assert_same(store(explain(model), path), explain(model))


def test_resuming_with_other_chunks_and_a_changed_result(path, model):
    fail_halfway(model, path)
    result, saved = explain(model, video().chunk(x=3)), saved_rows(path)
    result["saliency"] = 2 * result["saliency"]
    clean = rows_used(model, lambda: store(result, path.with_name("clean.zarr")))
    assert rows_used(model, lambda: store(result, path)) == clean - saved
    assert_same(xrise.open_store(path), result)
    with pytest.raises(FileExistsError, match="values of 'saliency'"):
        store(explain(model), path)


def test_resuming_spares_a_users_files(path, model):
    fail_halfway(model, path)
    (path / "effect" / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"effect/notes\.txt"):
        store(explain(model), path)
    (path / "effect" / "notes.txt").rename(path / "notes.txt")
    assert_same(store(explain(model), path), explain(model))
    assert (path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("target", ["journal-", "effect/c", "saliency.zarr/zarr.json"])
def test_a_write_that_fails(path, model, target, monkeypatch):
    replace = os.replace

    def fill_the_disk(source, destination):
        if target in str(destination) and saved_rows(path):
            raise OSError(28, "No space left on device")
        replace(source, destination)

    with monkeypatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr(os, "replace", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            run(model, path, 3)
    assert_unfinished(path)
    assert_resumes(path)


def test_a_killed_run_resumes_and_refuses_other_settings(path, model):
    model.seconds_per_row = 0.003
    with child(run, model, path, 12):
        wait_until(lambda: saved_rows(path) > 200)
    assert_unfinished(path)
    with pytest.raises(FileExistsError, match="sigma"):
        store(explain(model, video(12), method=xrise.Gaussian(sigma=2)), path)
    assert_resumes(path, 12)


def test_ctrl_c_stops_the_run(path, model):
    model.seconds_per_row = 0.003
    with child(run, model, path, 12) as process:
        wait_until(lambda: saved_rows(path) > 100)
        os.kill(process.pid, signal.SIGINT)
        process.join()
    assert_unfinished(path)
    assert_resumes(path, 12)


def test_a_later_run_takes_the_store_over(path, model):
    reached, proceed = threading.Event(), threading.Event()

    def stalling(batch):
        if saved_rows(path):
            reached.set()
            proceed.wait(60)
        return -model(batch)

    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(store, explain(stalling), path)
        assert reached.wait(60)
        store(explain(model), path, overwrite=True)
        proceed.set()
        with pytest.raises(OSError, match="taken over"):
            earlier.result()
    assert_same(store(explain(model), path), explain(model))


@pytest.mark.slow
def test_one_slow_instance_resumes_inside_its_blocks(path, model):
    model.seconds_per_row = 0.4
    with child(run, model, path, 1):
        wait_until(lambda: saved_rows(path) > 4)
    assert saved_rows(path) < 48
    assert_resumes(path, 1)


@pytest.mark.slow
def test_sigkill_at_twenty_random_moments(path, model):
    model.seconds_per_row, rng, saved = 0.003, np.random.default_rng(0), [0]
    for _ in range(20):
        rows = model.rows
        with child(run, model, path, 60):
            wait_until(lambda rows=rows: model.rows > rows)
            time.sleep(rng.uniform(0, 0.5))
            if rng.random() < 0.5:
                wait_until(lambda: saved_rows(path) > saved[-1])
        saved.append(saved_rows(path))
        with pytest.raises(FileNotFoundError):
            xr.open_zarr(path)
    assert saved == sorted(saved)
    assert_resumes(path, 60)


def overwrite_and_die(path, step):
    """Be killed just before the given change to the disk."""
    changes = itertools.count()

    def count(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    result = tiny(seed=1)
    sys.addaudithook(count)
    store(result, path, overwrite=True)


def tiny(seed):
    data = video(1, seed).drop_vars(["time", "x"])
    return explain(data=data, variables="rain")[["prediction"]]


@pytest.mark.slow
@pytest.mark.parametrize("replacing", [False, True])
def test_sigkill_before_every_change_to_the_disk(tmp_path, replacing):
    old, new = store(tiny(seed=0), tmp_path / "old").load(), tiny(seed=1).compute()
    for step in itertools.count():
        path = tmp_path / str(step)
        if replacing:
            shutil.copytree(tmp_path / "old", path)
        with child(overwrite_and_die, path, step) as process:
            process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        if (path / "zarr.json").exists():
            assert any(xr.open_zarr(path).identical(whole) for whole in (old, new))
        xr.testing.assert_identical(store(tiny(seed=1), path, overwrite=replacing), new)
        assert Folder(path).children("_xrise") == ["_xrise/zarr.json"]
    assert step > 10
