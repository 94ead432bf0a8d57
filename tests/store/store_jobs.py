"""A small job whose model counts its own work, in whichever process it runs."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

import xrise


def video(samples=3, seed=0):
    values = np.random.default_rng(seed).normal(size=(samples, 6, 4, 2)).astype("float32")
    coords = {"time": np.arange(6), "x": [10.0, 20, 30, 40], "variable": ["rain", "heat"]}
    return xr.DataArray(values, coords, ("sample", "time", "x", "variable"))


def flow(batch):
    weights = np.linspace(-1, 2, 48).reshape(6, 4, 2)
    return (np.tanh(batch.astype("float64")) * weights).sum(axis=(1, 2, 3))


@dataclass
class Counted:
    """`flow`, adding a byte to `log` for each row. It fails once if the log reaches `fail_at`."""

    log: Path
    seconds_per_row: float = 0
    fail_at: int | None = None

    def __call__(self, batch):
        time.sleep(self.seconds_per_row * len(batch))
        failed = self.log.with_suffix(".failed")
        if self.fail_at and self.rows >= self.fail_at and not failed.exists():
            failed.touch()
            raise RuntimeError("the licence server is away")
        with self.log.open("ab") as log:
            log.write(b"." * len(batch))
        return flow(batch)

    @property
    def rows(self):
        return self.log.stat().st_size if self.log.exists() else 0


def explain(model=flow, data=None, **options):
    return xrise.explain(video() if data is None else data, model, **options)


def store(result, path, **options):
    return xrise.to_zarr(result, path, progress=False, **options)


def rows_used(model, action):
    before = model.rows
    action()
    return model.rows - before


def journal_files(path):
    return sorted(f for f in Path(path).glob("_xrise/journal-*/*/*") if f.suffix != ".partial")


def saved_rows(path):
    """How many different rows the journal holds, from the names of its files."""
    spans = [file.name.split("-") for file in journal_files(path)]
    return len({(key, row) for key, start, stop in spans for row in range(int(start), int(stop))})


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def assert_same(stored, expected):
    expected = expected.compute(scheduler="synchronous")
    xr.testing.assert_allclose(stored, expected, rtol=1e-6, atol=1e-6)
    assert stored.attrs == expected.attrs


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
