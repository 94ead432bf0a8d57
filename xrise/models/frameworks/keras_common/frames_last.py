"""Run time-distributed convolutions on small frames several times faster on a CPU.

TensorFlow's CPU kernel works along one row of an image at a time, and a row of a few cells is
mostly overhead. A 2-D convolution of each frame is also a 3-D one, with a kernel one frame deep,
over (height, width, time). In that layout the kernel works along time, which is long.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import tensorflow as tf

from xrise.models.adapter import MIB
from xrise.models.frameworks.keras_common.graph import Step, builtin_name, steps
from xrise.models.frameworks.traced import on_gpu

SLICE_BYTES = 6 * MIB  # of the largest activation, so that a slice of rows stays in the cache

_POINTWISE = {"Activation", "ELU", "LeakyReLU", "ReLU"}
_POOLING = {"AveragePooling2D", "MaxPooling2D"}


def shortcuts(model: Any) -> dict[int, Callable]:
    """Hand each chain of suitable calls to its first node; the rest pass the result on."""
    if on_gpu():
        return {}
    calls = steps(model)
    uses = Counter(id(value) for step in calls for value in step.arguments)
    uses.update(map(id, model.outputs))
    chains: list[list[Step]] = []
    open_ends: dict[int, list[Step]] = {}
    for step in calls:
        layers = _per_frame_layers(step)
        if not layers or not _suits(layers[0]):
            continue
        source = step.arguments[0]
        chain = open_ends.get(id(source))
        if chain is None:
            if not _starts_chain(layers[0], source):
                continue
            chains.append(chain := [])
        chain.append(step)
        if all(map(_suits, layers)) and uses[id(step.outputs[0])] == 1:
            open_ends[id(step.outputs[0])] = chain
    replaced: dict[int, Callable] = {}
    for chain in chains:
        replaced |= {id(step.node): _pass_on for step in chain}
        replaced[id(chain[0].node)] = partial(_run_chain, chain)
    return replaced


def _per_frame_layers(step: Step) -> list[Any]:
    """What a call does to each frame, in order; nothing if it is not that simple."""
    if len(step.arguments) != 1 or len(step.outputs) != 1:
        return []
    name = builtin_name(step.operation)
    if name != "TimeDistributed":
        return [step.operation] if name in _POINTWISE else []
    inner = step.operation.layer
    return list(inner.layers) if builtin_name(inner) == "Sequential" else [inner]


def _starts_chain(layer: Any, source: Any) -> bool:
    shape = tuple(source.shape)
    if builtin_name(layer) != "Conv2D" or None in shape[1:] or source.dtype != "float32":
        return False
    _, frames, _, width, _ = shape
    return frames >= 2 * width


def _suits(layer: Any) -> bool:
    """Whether the layer can run with time as the last spatial axis."""
    name = builtin_name(layer)
    activation = getattr(layer, "activation", None)
    return (
        (name in _POINTWISE | _POOLING or (name == "Conv2D" and _is_ordinary(layer)))
        and layer.dtype_policy.name == "float32"
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and (activation is None or activation.__module__.startswith(("keras.", "tf_keras.")))
    )


def _is_ordinary(convolution: Any) -> bool:
    return convolution.groups == 1 and tuple(convolution.dilation_rate) == (1, 1)


def _pass_on(video: Any, **_: Any) -> Any:
    return video


def _run_chain(chain: Sequence[Step], video: Any, **_: Any) -> Any:
    if getattr(video, "_keras_mask", None) is not None:
        for step in chain:
            video = step.operation(video)
        return video
    layers = [layer for step in chain for layer in _per_frame_layers(step)]
    convolutions = [layer for layer in layers if builtin_name(layer) == "Conv2D"]
    row_bytes = 4 * math.prod(video.shape[1:-1]) * max(layer.filters for layer in convolutions)
    result = _in_slices(partial(_run_layers, layers), video, max(SLICE_BYTES // row_bytes, 1))
    return tf.ensure_shape(result, (None, *chain[-1].outputs[0].shape[1:]))


def _run_layers(layers: Sequence[Any], video: Any) -> Any:
    leading = list(takewhile(_suits, layers))
    video = tf.transpose(video, (0, 2, 3, 1, 4))
    for layer in leading:
        video = _run_frames_last(layer, video)
    video = tf.transpose(video, (0, 3, 1, 2, 4))
    frames = tf.reshape(video, (-1, *video.shape[2:]))
    for layer in layers[len(leading) :]:
        frames = layer(frames, training=False)
    return tf.reshape(frames, (-1, video.shape[1], *frames.shape[1:]))


def _run_frames_last(layer: Any, video: Any) -> Any:
    name = builtin_name(layer)
    if name in _POINTWISE:
        return layer.call(video)
    if name in _POOLING:  # it treats channels alike, so frames can pass for channels
        _, height, width, frames, channels = video.shape
        pooled = layer.call(tf.reshape(video, (-1, height, width, frames * channels)))
        return tf.reshape(pooled, (-1, *pooled.shape[1:3], frames, channels))
    kernel = tf.expand_dims(tf.convert_to_tensor(layer.kernel), 2)
    video = tf.nn.conv3d(video, kernel, (1, *layer.strides, 1, 1), layer.padding.upper())
    if layer.use_bias:
        video = tf.nn.bias_add(video, tf.convert_to_tensor(layer.bias))
    return layer.activation(video)


def _in_slices(function: Callable, rows: Any, size: int) -> Any:
    count = (tf.shape(rows)[0] + size - 1) // size
    _, parts = tf.while_loop(
        lambda i, _: i < count,
        lambda i, parts: (i + 1, parts.write(i, function(rows[i * size : (i + 1) * size]))),
        (0, tf.TensorArray(rows.dtype, count, infer_shape=False)),
        parallel_iterations=1,
    )
    return parts.concat()
