"""A store does not depend on how a run split its work."""

from unittest.mock import patch

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from store_jobs import Counted, assert_same, explain, rows_used, saved_rows, store, video

import xrise
from xrise import probe
from xrise.graph.journal import resumed

spans = st.lists(st.integers(0, 30), min_size=2, max_size=2, unique=True).map(sorted)


@given(saved=st.lists(spans, max_size=6), wanted=spans)
def test_only_rows_in_no_saved_run_are_predicted(saved, wanted):
    predicted, written = [], []

    class Journal:
        def read(self, key):
            return [(start, np.arange(start, stop)) for start, stop in saved]

        def write(self, key, start, rows):
            assert start == rows[0]
            written.extend(rows)

    def predict(rows):
        predicted.extend(rows)
        return [np.array(rows[i : i + 4]) for i in range(0, len(rows), 4)]

    assert resumed(Journal(), "", range(*wanted), predict).tolist() == [*range(*wanted)]
    missing = [row for row in range(*wanted) if not any(a <= row < b for a, b in saved)]
    assert predicted == written == missing


def test_a_run_resumes_with_other_tiles_and_blocks(tmp_path):
    model, path, data = Counted(tmp_path / "log", fail_at=150), tmp_path / "a.zarr", video(12)

    def job(together, blocks):
        with (
            patch.object(probe, "count_together", return_value=together),
            patch.object(probe, "count_blocks", return_value=blocks),
        ):
            return explain(model, data, dims="time", variables="rain")

    with pytest.raises(RuntimeError, match="licence"), dask.config.set(scheduler="synchronous"):
        store(job(4, 3), path)
    saved, again = saved_rows(path), job(3, 5)
    clean = rows_used(model, lambda: store(again, tmp_path / "clean.zarr"))
    assert saved > 50
    assert rows_used(model, lambda: store(again, path)) == clean - saved
    assert_same(xrise.open_store(path), again)


def test_two_unlabelled_selections_are_not_taken_for_each_other(tmp_path):
    result, path = explain(data=video(8), dims="time"), tmp_path / "a.zarr"
    assert_same(store(result.isel(sample=[1, 2]), path), result.compute().isel(sample=[1, 2]))
    store(result.isel(sample=[1, 2]), path)
    with pytest.raises(FileExistsError, match="another"):
        store(result.isel(sample=[2, 5]), path)


def test_a_sample_dimension_may_have_any_name(tmp_path):
    result = explain(data=video().rename(sample="row"), dims="time", sample_dims="row")
    assert_same(store(result, tmp_path / "a.zarr"), result)


def test_an_empty_selection_is_refused(tmp_path):
    empty = explain(dims="time").isel(sample=[])
    for action in (lambda: store(empty, tmp_path / "a.zarr"), empty.rise.convergence):
        with pytest.raises(ValueError, match=r"empty along.*sample"):
            action()
    assert not any(tmp_path.iterdir())
