"""Run a Keras model as one TensorFlow graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from xrise.models.frameworks.keras_common import frames_last
from xrise.models.frameworks.keras_common.twin import Shortcuts
from xrise.models.spec import ALIGNMENT, Batch


def on_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def device_shortcuts() -> Shortcuts | None:
    return None if on_gpu() else frames_last.shortcuts


def traced(call: Callable[[Batch], Any], fixed_rows: int | None) -> Callable[[Batch], Any]:
    """`call`, traced once for any number of rows.

    The trace is made by the first call, which checks it before any other thread has it.
    """
    graph = None

    def run(batch: Batch) -> Any:
        nonlocal graph
        if graph is None:
            specs = batch.map(lambda a: tf.TensorSpec((fixed_rows, *a.shape[1:]), a.dtype))
            graph = tf.function(call).get_concrete_function(specs)
        return graph(batch.map(_as_tensor))

    return run


def _as_tensor(array: np.ndarray) -> Any:
    """Without a copy where TensorFlow can use the array's own memory."""
    usable = array.flags.c_contiguous and array.flags.writeable and array.dtype.kind == "f"
    if usable and array.ctypes.data % ALIGNMENT == 0:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.convert_to_tensor(array)
