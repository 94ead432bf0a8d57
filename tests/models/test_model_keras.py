import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from model_cases import EXTRA, SHARE, batch, in_keras, in_numpy, prepared, run

from xrise.models import Batch

FRAMES = (12, 4, 3, 2)
ROWS = batch(7, FRAMES)


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request, need):
    module = need(request.param)
    module.utils.set_random_seed(0)
    return module


def spy(keras, shapes):
    """A layer that records the shape of each trace."""

    class Spy(keras.layers.Layer):
        def call(self, inputs):
            if not hasattr(inputs, "numpy"):
                shapes.append(tuple(inputs.shape))
            return inputs

        def compute_output_shape(self, shape):
            return shape

    return Spy()


def test_1001_rows_in_batches_of_64_are_traced_once(keras):
    traces = []
    model = keras.Sequential([keras.Input(FRAMES), spy(keras, traces), keras.layers.Flatten()])
    traces.clear()
    runner = prepared(model, ROWS, batch_size=64).runner(SHARE)
    inputs = batch(1001, FRAMES)
    found = [runner(inputs.take(range(1001)[i : i + 64])) for i in range(0, 1001, 64)]
    np.testing.assert_array_equal(np.concatenate(found)[:, 0], inputs.video.reshape(1001, -1))
    assert len(traces) == 1


@pytest.mark.parametrize("holder", ["sequential", "nested", "subclassed"])
def test_time_is_folded_into_the_batch_and_the_model_is_untouched(keras, holder):
    shapes = []
    frames = keras.Sequential([spy(keras, shapes), keras.layers.Dense(2, "tanh")])
    wrapper = keras.layers.TimeDistributed(frames)

    class Subclassed(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [wrapper]

        def call(self, video):
            return self.blocks[0](video)

    model = Subclassed() if holder == "subclassed" else keras.Sequential([wrapper])
    if holder == "nested":
        video = keras.Input(FRAMES)
        model = keras.Model(video, model(video))
    expected = model(ROWS.video)
    before = dict(vars(wrapper)), len(wrapper._inbound_nodes)
    shapes.clear()
    np.testing.assert_allclose(run(model, ROWS), expected, atol=1e-5)
    assert 1 <= len(shapes) <= 4  # not one call for each of the 12 frames
    assert shapes[-1] == (None, *FRAMES[1:])
    assert (vars(wrapper).keys(), len(wrapper._inbound_nodes)) == (before[0].keys(), before[1])


def convolutional(keras):
    layers, each = keras.layers, keras.layers.TimeDistributed
    video = keras.Input(FRAMES)
    first = layers.LeakyReLU(0.3)(each(layers.Conv2D(4, 2, padding="same"))(video))
    first = each(layers.AveragePooling2D(2, 1, padding="same"))(first)
    second = each(layers.Conv2D(3, (2, 1), strides=2, activation="tanh", use_bias=False))(first)
    block = keras.Sequential([layers.Conv2D(2, 2), layers.MaxPooling2D(2, 1), layers.Flatten()])
    joined = layers.Concatenate()([each(layers.Flatten())(second), each(block)(first)])
    model = keras.Model(video, layers.LSTM(3)(joined))
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.4, weight.shape) for weight in model.get_weights()])
    return model


def test_small_frames_are_convolved_along_time_in_slices(keras, need, monkeypatch, caplog):
    from xrise.models.frameworks.keras_common import frames_last

    tf, calls = need("tensorflow"), []
    conv3d = tf.nn.conv3d
    monkeypatch.setattr(tf.nn, "conv3d", lambda *args: calls.append(args) or conv3d(*args))
    monkeypatch.setattr(frames_last, "SLICE_BYTES", 7_000)
    model = convolutional(keras)
    caplog.set_level("DEBUG", "xrise")
    np.testing.assert_allclose(run(model, ROWS), model(ROWS.video), atol=1e-5)
    assert len(calls) == 3
    assert not [record for record in caplog.records if record.name.startswith("xrise")]

    monkeypatch.setattr(tf.nn, "conv3d", lambda *args: 1.05 * conv3d(*args))
    other = convolutional(keras)
    np.testing.assert_allclose(run(other, ROWS), model(ROWS.video), atol=1e-5)
    assert "does not match" in caplog.text


def test_masked_frames_stay_masked_though_the_probe_has_none(keras):
    layers = keras.layers
    inner = layers.TimeDistributed(layers.LSTM(2))
    model = keras.Sequential([keras.Input((12, 4, 6)), layers.Masking(), inner])
    inputs = batch(5, (12, 4, 6))
    inputs.video[2:, :, 2:] = 0
    np.testing.assert_allclose(run(model, inputs), model(inputs.video), atol=1e-5)


def test_a_layer_that_cannot_be_traced_runs_eagerly(keras):
    class Eager(keras.Model):
        def call(self, video):
            return video * np.float32(video.numpy().ndim)

    model = Eager()
    model(ROWS.video)
    np.testing.assert_allclose(run(model, ROWS), 5 * ROWS.video)


def test_dropout_left_on_is_found_and_survives_tracing_and_transport(keras):
    class AlwaysDropout(keras.layers.SpatialDropout1D):
        def call(self, inputs, training=None):
            return super().call(inputs, training=True)

    layers = [AlwaysDropout(0.2), keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)]
    inputs = batch(4, (5, 30))
    ready = prepared(keras.Sequential([keras.Input((5, 30)), *layers]), inputs)
    assert ready.random
    assert not ready._source.members[0].is_plain
    runner = pickle.loads(pickle.dumps(ready)).runner(SHARE)
    assert not np.allclose(runner(inputs), runner(inputs))


def test_second_prepare_is_reused_until_the_model_changes(keras):
    inputs, model = batch(5, extra=EXTRA), in_keras(keras)
    first = prepared(model, inputs)
    model.predict(inputs.arrays, verbose=0)
    assert prepared(model, inputs) is first
    assert prepared(in_keras(keras), inputs).fingerprint == first.fingerprint
    frame, head = model.get_weights()
    model.set_weights([frame, -head])
    with pytest.raises(RuntimeError, match="changed after the result was built"):
        first.runner(SHARE)
    second = prepared(model, inputs)
    np.testing.assert_allclose(run(model, inputs), -in_numpy(*inputs.arrays), atol=1e-5)
    model.layers[-1].activation = keras.activations.tanh
    np.testing.assert_allclose(run(model, inputs), np.tanh(-in_numpy(*inputs.arrays)), atol=1e-5)
    assert len({each.fingerprint for each in (first, second, prepared(model, inputs))}) == 3


def test_a_lambda_whose_constant_changed_is_traced_again(keras):
    options = SimpleNamespace(gain=2.0)
    model = keras.Sequential([keras.Input(FRAMES), keras.layers.Lambda(lambda x: options.gain * x)])
    np.testing.assert_allclose(run(model, ROWS), 2 * ROWS.video)
    options.gain = 3.0
    np.testing.assert_allclose(run(model, ROWS), 3 * ROWS.video)


def test_dict_inputs_and_named_heads(keras):
    video, month = keras.Input((3,), name="v"), keras.Input((2,), name="m")
    heads = {"wet": video[:, 0] + month[:, 1], "dry": video[:, 2] * 2.0}
    model = keras.Model({"weather": video, "month": month}, heads)
    inputs = batch(5, (3,), extra=2)
    expected = np.stack([2 * inputs.video[:, 2], inputs.video[:, 0] + inputs.args[0][:, 1]], 1)
    for given in (inputs, Batch(inputs.video, (), {"month": inputs.args[0]})):
        ready = pickle.loads(pickle.dumps(prepared(model, given)))
        assert ready.output_names == ("dry", "wet")
        np.testing.assert_allclose(ready.runner(SHARE)(given)[:, 0], expected, atol=1e-6)


def test_a_batch_size_written_into_a_layer_is_kept(keras):
    fixed = keras.layers.Lambda(lambda x: x * np.ones((4, 1), "float32"))
    model = keras.Sequential([keras.Input((3,), batch_size=4), fixed])
    assert prepared(model, batch(10, (3,))).runner(SHARE).most_rows == 4
    np.testing.assert_array_equal(run(model, batch(10, (3,))), batch(10, (3,)).video)


def test_stateful_and_unbuilt_models_are_refused(keras):
    stateful = [keras.Input((5, 2), batch_size=2), keras.layers.LSTM(1, stateful=True)]
    with pytest.raises(ValueError, match="stateful=False"):
        prepared(keras.Sequential(stateful), batch(2, (5, 2)))
    with pytest.raises(ValueError, match="not been built"):
        prepared(keras.Sequential([keras.layers.Dense(1)]), ROWS)


def test_a_file_with_a_lambda_is_not_run(keras, tmp_path):
    model = keras.Sequential([keras.Input(FRAMES), keras.layers.Lambda(lambda x: 2 * x)])
    model.save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="load it yourself"):
        prepared(tmp_path / "model.keras", ROWS)


def test_a_graph_is_frozen_unless_it_reads_a_variable_outside_the_model(keras, need, monkeypatch):
    from xrise.models.frameworks import traced

    frozen, freeze = [], traced._frozen
    monkeypatch.setattr(traced, "_frozen", lambda f: frozen.append(freeze(f)) or frozen[-1])
    model = convolutional(keras)
    np.testing.assert_allclose(run(model, ROWS), model(ROWS.video), atol=1e-5)
    assert len(frozen) == 1

    gain = need("tensorflow").Variable(1.0, trainable=False)

    class Scaled(keras.layers.Layer):
        def call(self, inputs):
            return gain * inputs

    model, rows = keras.Sequential([keras.Input((3,)), Scaled()]), batch(4, (3,))
    for value in (1.0, 2.0):
        gain.assign(value)
        np.testing.assert_allclose(run(model, rows), value * rows.video)
