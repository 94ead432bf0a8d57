"""Keras 3, on TensorFlow, JAX or PyTorch."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import keras
import numpy as np

from xrise.models.adapter import MIB, Form
from xrise.models.frameworks.keras_common import pickling
from xrise.models.frameworks.keras_common.adapter import KerasAdapter
from xrise.models.frameworks.keras_common.on_tensorflow import TracedKeras
from xrise.models.frameworks.keras_common.twin import Twins
from xrise.models.spec import Batch


def adapt(model: Any) -> KerasAdapter | None:
    if not isinstance(model, keras.layers.Layer):
        return None
    return {"tensorflow": OnTensorFlow, "jax": OnJax, "torch": OnTorch}.get(_backend(), Keras3)(
        model
    )


def reduce(obj: Any) -> tuple | None:
    if isinstance(obj, keras.Operation | keras.Metric):
        state = pickling.inference_state(vars(obj))
        return _blank, (_backend(), type(obj)), state, None, None, pickling.set_attributes
    if type(obj).__name__ == "DynamicBackend":  # of preprocessing layers; it recurses when blank
        return type(obj), ()
    return pickling.reduce_tracked(obj)


def _backend() -> str:
    return keras.backend.backend()


def _blank(backend: str, kind: type) -> Any:
    if backend != _backend():
        raise RuntimeError(
            f"The model uses Keras on {backend}, but this process has Keras on {_backend()}. "
            f"Start the workers with KERAS_BACKEND={backend}."
        )
    return pickling.blank(kind)


def _fold(wrapper: Any, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
    """`TimeDistributed` as one call on all frames. Keras 3 makes one call for each frame."""
    options = {}
    if wrapper.layer._call_has_training_arg:
        options["training"] = training
    if wrapper.layer._call_has_mask_arg and mask is not None:
        options["mask"] = keras.ops.reshape(mask, (-1, *mask.shape[2:]))
    frames = wrapper.layer.call(keras.ops.reshape(inputs, (-1, *inputs.shape[2:])), **options)
    return keras.ops.reshape(frames, (-1, inputs.shape[1], *frames.shape[1:]))


class Keras3(KerasAdapter):
    """On a backend that compiles nothing."""

    @property
    def description(self) -> str:
        return f"Keras 3 {type(self.model).__name__}"

    @property
    def batch_bytes(self) -> int:
        return 32 * MIB

    def input_structure(self) -> Any:
        functional = vars(self.model).get("_functional") or self.model
        return functional.input if isinstance(functional, keras.Function) else None

    def to_tensor(self, array: np.ndarray) -> Any:
        return keras.ops.convert_to_tensor(array)

    def twins(self) -> Twins:
        return Twins(_fold, None)

    def compiled(self, call: Callable[[Batch], Any]) -> Form:
        return lambda batch: call(batch.map(self.to_tensor))


class OnTensorFlow(TracedKeras, Keras3):
    def twins(self) -> Twins:
        from xrise.models.frameworks.keras_common.frames_last import shortcuts

        return Twins(_fold, shortcuts)

    def tf_variables(self) -> list[Any]:
        return [weight.value for weight in self.model.weights]


class OnJax(Keras3):
    may_write_input = False

    def compiled(self, call: Callable[[Batch], Any]) -> Form:
        import jax

        variables = self.model.variables
        sizes: list[int] = []

        @jax.jit
        def stateless(values: list[Any], batch: Batch) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return call(batch)

        def run(batch: Batch) -> Any:
            # Each batch size is compiled anew, so a short batch is padded to one that is known.
            known = [
                size for size in sizes if batch.rows <= size <= min(8, batch.rows) * batch.rows
            ]
            rows = min(known, default=batch.rows)
            if not known:
                sizes.append(rows)
            output = stateless([variable.value for variable in variables], batch.padded(rows))
            return jax.tree.map(lambda head: np.asarray(head)[: batch.rows], output)

        return run


class OnTorch(Keras3):
    may_compile_each_size = False
    tries_sizes = True

    def to_tensor(self, array: np.ndarray) -> Any:
        return super().to_tensor(np.require(array, requirements=["C", "W"]))

    def _call(self, model: Any, bound: Batch) -> Any:
        with import_module("torch").no_grad():
            return super()._call(model, bound)
