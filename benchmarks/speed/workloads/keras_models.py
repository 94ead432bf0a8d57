"""Keras networks. Only the paper's network and the tuned calls need TensorFlow."""

from functools import partial
from pathlib import Path

import keras
from keras import layers, ops

from benchmarks.speed.workloads import GRIDS, Workload, noise


def paper(instances: int, study: str) -> Workload:
    """The first of the ten networks, on the paper's instance 12 and those after it."""
    import case_study

    video = case_study.instances(Path(study)).isel(sample=slice(12, 12 + instances))
    model = case_study.network(case_study.network_files(Path(study))[0])
    return Workload(model, [video, case_study.months(video)], partial(_traced, model))


def convlstm(instances: int) -> Workload:
    body = [layers.ConvLSTM2D(8, 3, padding="same"), layers.GlobalAveragePooling2D()]
    return _sequential(instances, GRIDS["paper"], body)


def cnn3d(instances: int) -> Workload:
    body = [layers.Conv3D(filters, 3, 2, "same", activation="relu") for filters in (16, 32, 32)]
    return _sequential(instances, GRIDS["regional"], [*body, layers.GlobalAveragePooling3D()])


def _sequential(instances: int, shape: tuple[int, ...], body: list[keras.Layer]) -> Workload:
    model = keras.Sequential([keras.Input(shape), *body, layers.Dense(1)])
    model.set_weights([0.1 * noise(*weight.shape) for weight in model.weights])
    return Workload(model, [noise(instances, *shape)], partial(_traced, model))


def _traced(model: keras.Model):
    import tensorflow as tf

    if any(isinstance(layer, layers.TimeDistributed) for layer in model.layers):
        model = keras.models.clone_model(
            model, clone_function=lambda layer: layer, call_function=_time_in_batch
        )
    traced = tf.function(
        lambda *arrays: model(list(arrays) if len(arrays) > 1 else arrays[0], training=False),
        input_signature=[tf.TensorSpec(each.shape) for each in model.inputs],
    )
    return partial(tf.constant, dtype=tf.float32), lambda *arrays: traced(*arrays).numpy()


def _time_in_batch(layer: keras.Layer, x, **options):
    if not isinstance(layer, layers.TimeDistributed):
        return layer(x, **options)
    frames = layer.layer(ops.reshape(x, (-1, *x.shape[2:])))
    return ops.reshape(frames, (-1, x.shape[1], *frames.shape[1:]))
