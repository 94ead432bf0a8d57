"""Keras 2, through the tf_keras package."""

import threading
import weakref
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from xrise.models.frameworks.keras_common import pickling
from xrise.models.frameworks.keras_common.adapter import KerasAdapter
from xrise.models.frameworks.keras_common.frames_last import shortcuts
from xrise.models.frameworks.keras_common.graph import steps
from xrise.models.frameworks.keras_common.on_tensorflow import TracedKeras
from xrise.models.frameworks.keras_common.twin import Twins

# Locks, caches and records that do not pickle. Those that Keras reads are made again.
_PROCESS_STATE = {
    *("_thread_local", "_metrics_lock", "_checkpoint", "_compiled_trainable_state"),
    *("_dropout_mask_cache", "_recurrent_dropout_mask_cache"),
    *("_saved_model_inputs_spec", "_saved_model_arg_spec", "_cluster_coordinator"),
}


def adapt(model: Any) -> KerasAdapter | None:
    return Keras2(model) if isinstance(model, keras.layers.Layer) else None


def reduce(obj: Any) -> tuple | None:
    if type(obj).__module__.endswith(".tf_op_layer"):  # it wraps a function of TensorFlow's own
        return type(obj).from_config, (obj.get_config(),)
    if isinstance(obj, keras.layers.Layer):
        state = pickling.inference_state(vars(obj))
        state |= dict.fromkeys(_PROCESS_STATE & state.keys())
        state.pop("_obj_reference_counts_dict", None)  # keyed by ids; made again when needed
        # Containers arrive as plain ones, in which Keras would not look for weights.
        state["_self_tracked_trackables"] = list(
            obj._flatten_modules(include_self=False, recursive=False)
        )
        return pickling.blank, (type(obj),), state, None, None, _restore
    return pickling.reduce_tracked(obj)


def _restore(layer: Any, state: dict[str, Any]) -> None:
    fresh = {
        "_thread_local": threading.local(),
        "_metrics_lock": threading.Lock(),
        "_compiled_trainable_state": weakref.WeakKeyDictionary(),
    }
    pickling.set_attributes(layer, state | fresh)
    if "_dropout_mask_cache" in state:
        layer._create_non_trackable_mask_cache()
    # A functional model finds its tensors by their ids, which are new in this process.
    for step in steps(layer):
        node = step.node
        node.flat_input_ids = [str(id(tensor)) for tensor in node._keras_inputs]
        node.flat_output_ids = [str(id(tensor)) for tensor in step.outputs]
        node._keras_inputs_ids_and_indices = [
            (str(id(node._flat_arguments[index])), index)
            for _, index in node._keras_inputs_ids_and_indices
        ]
    if steps(layer):
        layer._compute_tensor_usage_count()


class Keras2(TracedKeras):
    @property
    def description(self) -> str:
        return f"Keras 2 {type(self.model).__name__}"

    def input_structure(self) -> Any:
        return self.model._nested_inputs if steps(self.model) else None

    def to_tensor(self, array: np.ndarray) -> Any:
        return tf.convert_to_tensor(array)

    def twins(self) -> Twins:
        return Twins(None, shortcuts)  # Keras 2 folds time into the batch by itself
