import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_cases import SHARE, batch, call, prepared, run
from threadpoolctl import threadpool_info

from xrise.models import Batch, Model, Share, prepare
from xrise.models.cache import Cache

ROWS = batch(10)


def total(video):
    return video.sum(axis=(1, 2, 3))


def test_further_inputs_go_by_position_and_by_name():
    inputs = Batch(ROWS.video, (np.arange(10),), {"gain": np.linspace(1, 2, 10)})
    found = run(lambda video, shift, *, gain: gain * total(video) + shift, inputs)
    np.testing.assert_allclose(found, np.linspace(1, 2, 10) * total(ROWS.video) + np.arange(10))


@pytest.mark.parametrize(
    ("model", "shape", "names"),
    [
        (lambda x: total(x)[:, None], (), None),
        (lambda x: [float(row.sum()) for row in x], (), None),
        (lambda x: [row.sum(axis=(0, 1)) for row in x], (2,), None),
        (lambda x: x.sum(axis=(1, 2)).squeeze(), (2,), None),
        (lambda x: [total(x), -total(x)], (2,), ("0", "1")),
        (lambda x: {"a": x[:, 0], "b": x[:, 1]}, (2, 3, 2), ("a", "b")),
        (lambda x: {"a": total(x), "b": x[:, 0, 0]}, (3,), ("a", "b[0]", "b[1]")),
        (lambda x: total(x) > 0, (), None),
    ],
)
def test_output_layouts_hold_for_any_number_of_rows(model, shape, names):
    ready = prepared(model, ROWS)
    assert (ready.output_shape, ready.output_names) == (shape, names)
    whole = ready.runner(SHARE)(ROWS)
    for rows in (1, 2, 3):
        np.testing.assert_allclose(ready.runner(SHARE)(ROWS.take(range(rows))), whole[:rows])


def test_output_is_never_a_view_of_the_batch():
    assert not np.shares_memory(run(lambda x: x[:, 0], ROWS), ROWS.video)


def test_a_member_that_writes_its_input_does_not_reach_the_next():
    def doubling(video):
        video *= 2
        return total(video)

    found = prepared([doubling, total], ROWS).runner(SHARE)(ROWS.map(np.copy))
    np.testing.assert_allclose(found, total(ROWS.video)[:, None] * [2, 1])


def test_fixed_batch_of_four_takes_ten_rows():
    def fixed(video):
        return video.reshape(4, 36).sum(axis=1)

    found = run(fixed, ROWS, batch_size=4, fixed_batch=True)
    np.testing.assert_allclose(found, total(ROWS.video), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (lambda x: x.sum(), ValueError, "one prediction for each row"),
        (lambda x: x.sum(axis=(0, 1, 2)), ValueError, r"shape \(2,\) for a batch of 3 rows"),
        (lambda x: np.array(["wet"] * len(x)), TypeError, "real numbers"),
        (lambda x: None, TypeError, "returned None"),
        (lambda x: x @ np.ones(7), ValueError, r"(?s)\(batch, 6, 3, 2\).*Model\(dims="),
        (lambda x: total(x / x.std()), ValueError, "other rows"),
        (lambda x: total(x - x.max()), ValueError, "other rows"),
        (lambda x: total(x)[::-1], ValueError, "other rows"),
        ([total, lambda x: x[:, 0, 0]], ValueError, r"member 1 gives shape \(2,\)"),
        ([], ValueError, "empty"),
        (3, TypeError, "type int"),
        ("absent.keras", FileNotFoundError, "absent.keras"),
    ],
)
def test_bad_models_are_refused_with_the_cause(model, error, message):
    with pytest.raises(error, match=message):
        prepared(model, ROWS)


@pytest.mark.parametrize(
    "options", [{"factory": total}, {"batch_size": 0}, {"batch_size": 2.5}, {"fixed_batch": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises((TypeError, ValueError), match=r"factory|batch_size"):
        Model(total, **options)


def test_one_row_at_a_time_suits_a_model_that_mixes_rows():
    found = run(lambda x: total(x / x.std()), ROWS, batch_size=1)
    np.testing.assert_allclose(found, [row.sum() / row.std() for row in ROWS.video], rtol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1, 1e6)])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_randomness_is_found_at_any_scale_and_beside_nan(scale, offset, noise):
    rng = np.random.default_rng(0)

    def model(video):
        level = offset + scale * (total(video) + noise * rng.normal(size=len(video)))
        return np.stack([level, np.full(len(video), np.nan)], axis=1)

    assert prepared(model, ROWS).random == bool(noise)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    "shape_output",
    [lambda y: y, lambda y: 1e-12 * y, lambda y: y + 1e6],
    ids=["plain", "tiny", "offset"],
)
def test_an_unfaithful_rebuild_is_an_error(monkeypatch, shape_output, noise):
    def factory():
        import os

        gain, rng = float(os.environ["GAIN"]), np.random.default_rng(int(os.environ["SEED"]))
        return lambda x: shape_output(gain * total(x) + rng.normal(0, noise, len(x)))

    def rebuild(gain):
        monkeypatch.setenv("GAIN", "1")
        monkeypatch.setenv("SEED", "0")
        sent = pickle.dumps(prepare(Model(factory=factory), ROWS.take([0, 1])))
        monkeypatch.setenv("GAIN", gain)
        monkeypatch.setenv("SEED", "1")
        return pickle.loads(sent).runner(SHARE)

    assert rebuild("1")(ROWS).shape == (10, 1)
    with pytest.raises(RuntimeError, match="predicts differently"):
        rebuild("1.2")


def test_a_model_that_gives_nan_on_the_probe_is_still_checked():
    gain = [1.0]
    ready = prepared(lambda x: gain[0] * total(np.log(x)), ROWS)
    gain[0] = 2.0
    with pytest.raises(RuntimeError, match="changed after the result was built"):
        pickle.loads(pickle.dumps(ready)).runner(SHARE)


def test_a_model_that_cannot_be_pickled_asks_for_a_factory():
    lock = threading.Lock()
    with pytest.raises(pickle.PicklingError, match="factory"):
        pickle.dumps(prepared(lambda x: total(x) + lock.locked(), ROWS))


def test_large_instances_travel_small_and_run_one_at_a_time():
    ready = prepared(lambda x: x[:, -1], batch(2, (8, 181, 360, 8)))
    assert len(pickle.dumps(ready)) < 2**20
    assert ready.runner(SHARE).most_rows == 1


def test_batch_size_follows_memory_unless_given():
    tight = Share(2, 1, 2**16)
    ready = prepared(total, ROWS)
    assert 1 < ready.runner(tight).most_rows < ready.runner(SHARE).most_rows
    assert prepared(total, ROWS, batch_size=77).runner(tight).most_rows == 77


def test_blas_fits_the_share_during_calls_only():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, seen, gates = threads(), [], []

    def model(video):
        if gates:
            entered, leave = gates.pop()
            entered.set()
            leave.wait()
            seen.append(threads())
        return total(video)

    runner = prepared(model, ROWS).runner(SHARE)
    calls = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            entered, leave = threading.Event(), threading.Event()
            gates.append((entered, leave))
            calls.append((pool.submit(call, runner, ROWS), leave))
            entered.wait()
        for running, leave in calls:  # the first call in is the first out
            leave.set()
            running.result()
        assert seen == [{1}, {1}]
        assert threads() == before


def test_cache_makes_each_value_once_and_forgets_the_oldest():
    cache, made = Cache(2), []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: cache.get(key, lambda: made.append(key)), "aaaaaaaa"))
    for key in "bacab":
        cache.get(key, lambda key=key: made.append(key))
    assert made == list("abcb")


def test_a_pickle_file_is_refused_unread(tmp_path):
    for name in ("model.pkl", "model.joblib", "model.pt"):
        (tmp_path / name).write_bytes(pickle.dumps(np.sum))
        with pytest.raises(ValueError, match="load it yourself"):
            prepared(tmp_path / name, ROWS)


def test_a_function_loads_no_framework():
    script = """
import pickle, sys, numpy as np
from xrise.models import Batch, Model, Share, prepare
ready = prepare(Model(lambda x: x.sum(1)), Batch(np.eye(2), (), {}))
pickle.loads(pickle.dumps(ready)).runner(Share(1, 1, 2**20))
print({"keras", "tensorflow", "torch", "jax", "onnxruntime", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
