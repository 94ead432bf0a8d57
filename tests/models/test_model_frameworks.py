import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from model_cases import BUILDERS, EXTRA, SHARE, batch, call, in_numpy, in_torch, prepared, run

from xrise.models import Batch, Share

ROWS = batch(10, extra=EXTRA)
ANSWER = in_numpy(*ROWS.arrays)


@pytest.mark.parametrize("kind", BUILDERS)
def test_one_network_gives_one_answer_here_and_rebuilt(kind, need, tmp_path):
    model = BUILDERS[kind](need, tmp_path)
    named = Batch(ROWS.video, (), {"month": ROWS.args[0]})
    for inputs in [ROWS] if kind == "torch script" else [named, ROWS]:
        ready = prepared(model, inputs)
        np.testing.assert_allclose(
            ready.runner(Share(2, 2, 2**30))(inputs)[:, 0], ANSWER, atol=1e-5
        )
    assert not ready.random
    assert ready.fingerprint
    sent = pickle.dumps(ready)
    shutil.rmtree(tmp_path)
    np.testing.assert_allclose(pickle.loads(sent).runner(SHARE)(ROWS)[:, 0], ANSWER, atol=1e-5)


def test_a_network_that_refuses_the_timed_batch_is_still_taken(need):
    sizes = []

    class Limited(need("torch").nn.Module):
        def forward(self, video, month):
            sizes.append(len(video))
            assert len(video) <= 8
            return video[:, 0, 0, 0]

    with patch("xrise.models.member._TIMING_SECONDS", 1000):
        assert prepared(Limited(), ROWS).output_shape == ()
    assert max(sizes) == 64


@pytest.mark.parametrize("kind", ["keras3", "keras2", "onnx file", "torch export"])
def test_wrong_inputs_are_told_what_the_model_wants(kind, need, tmp_path):
    model = BUILDERS[kind](need, tmp_path)
    with pytest.raises(ValueError, match=r"wants shape \(batch, 6, 3, 2\).*Model\(dims="):
        prepared(model, ROWS._replace(video=ROWS.video.transpose(0, 3, 1, 2)))
    with pytest.raises(ValueError, match=r"inputs \['video', 'month'\]"):
        prepared(model, ROWS._replace(args=()))
    with pytest.raises(ValueError, match="no input named 'season'"):
        prepared(model, Batch(ROWS.video, (), {"season": ROWS.args[0]}))


def test_torch_module_keeps_its_mode_and_edits_are_seen(need):
    torch = need("torch")
    model = in_torch(torch)
    first = prepared(model, ROWS)
    assert model.training
    assert model.dropout.training
    assert prepared(model, ROWS) is first
    assert prepared(in_torch(torch), ROWS).fingerprint == first.fingerprint
    model.head.data *= 2
    assert prepared(model, ROWS).fingerprint != first.fingerprint
    np.testing.assert_allclose(run(model, ROWS), 2 * ANSWER, atol=1e-5)
    model.dropout = torch.nn.Threshold(2, 0)
    np.testing.assert_allclose(
        run(model, ROWS), 2 * in_numpy(0 * ROWS.video, *ROWS.args), atol=1e-5
    )


def test_torch_runs_in_its_own_precision(need):
    assert prepared(in_torch(need("torch")).double(), ROWS).dtype == np.float64


def test_torch_threads_fit_the_share_during_calls_only(need):
    torch = need("torch")
    before = torch.get_num_threads()

    class Threads(torch.nn.Module):
        def forward(self, video, month):
            return torch.full((len(video),), torch.get_num_threads())

    runner = prepared(Threads(), ROWS).runner(SHARE)
    with ThreadPoolExecutor(1) as pool:
        assert (pool.submit(call, runner, ROWS).result() == 1).all()
    assert torch.get_num_threads() == before


def test_pickled_torch_module_is_refused(need, tmp_path):
    torch = need("torch")
    torch.save(torch.nn.Linear(2, 1), tmp_path / "whole.pt")
    with pytest.raises(ValueError, match="pickle"):
        prepared(tmp_path / "whole.pt", ROWS)


def test_regressor_takes_flat_rows_with_further_inputs_after_the_video(need):
    train = batch(100, extra=EXTRA, seed=2)
    features = np.hstack([train.video.reshape(100, -1), *train.args])
    model = need("sklearn.linear_model").LinearRegression()
    model.fit(features, 3 * train.video[:, 4, 1, 0] - train.args[0][:, 2])
    expected = 3 * ROWS.video[:, 4, 1, 0] - ROWS.args[0][:, 2]
    np.testing.assert_allclose(run(model, ROWS), expected, atol=1e-4)
    with pytest.raises(ValueError, match="fitted on 40 features"):
        prepared(model, batch(2))


def test_classifier_gives_the_probability_of_each_class(need):
    features = batch(100).video.reshape(100, -1)
    model = need("sklearn.ensemble").RandomForestClassifier(5, random_state=0)
    model.fit(features, np.where(features[:, 0] > 0, "wet", "dry"))
    ready = prepared(model, batch(100))
    assert ready.output_names == ("dry", "wet")
    np.testing.assert_allclose(run(model, batch(100)), model.predict_proba(features))
    assert prepared(pickle.loads(pickle.dumps(model)), batch(2)).fingerprint == ready.fingerprint
