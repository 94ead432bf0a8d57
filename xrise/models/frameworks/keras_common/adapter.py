"""The part of the Keras adapter that does not depend on the version or the backend."""

import inspect
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np

from xrise.models.adapter import Adapter, Form
from xrise.models.digest import digest, settings, summary
from xrise.models.frameworks.keras_common.graph import (
    all_layers,
    builtin_name,
    largest_activation,
    leaves,
    steps,
)
from xrise.models.frameworks.keras_common.pickling import TRAINING_STATE
from xrise.models.frameworks.keras_common.twin import Twins, has_time_distributed
from xrise.models.signature import Input, Signature
from xrise.models.spec import Batch

# Automatic names differ between builds of one model, and the rest do not change a prediction.
_INCIDENTAL = TRAINING_STATE | {
    *("name", "input_names", "output_names", "build", "built", "compiled", "training"),
    *("jit_compile", "run_eagerly", "steps_per_execution"),
}


class KerasAdapter(Adapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._layers = all_layers(model)
        if not model.built:
            raise ValueError(
                "The Keras model has not been built, so it has no trained weights. "
                "Load its weights, or call it once, before explaining it."
            )
        if any(getattr(layer, "stateful", False) for layer in self._layers):
            raise ValueError(
                "The Keras model is stateful, so each mask would change the predictions for the "
                "next. Build it again with stateful=False and copy the weights with set_weights."
            )

    def input_structure(self) -> Any:
        """The model's symbolic inputs as it takes them, or None for a subclassed model."""
        raise NotImplementedError

    def twins(self) -> Twins:
        raise NotImplementedError

    def compiled(self, call: Callable[[Batch], Any]) -> Form:
        """A function of tensors, compiled by the backend."""
        raise NotImplementedError

    def to_tensor(self, array: np.ndarray) -> Any:
        raise NotImplementedError

    @cached_property
    def signature(self) -> Signature | None:
        structure = self.input_structure()
        if isinstance(structure, dict):
            return Signature([_input(*item) for item in structure.items()], ordered=False)
        if structure is None:
            return None
        inputs = [_input(each.name, each) for each in self.model.inputs]
        # A Sequential without an Input records the size of whichever batch it saw first.
        if builtin_name(self.model) == "Sequential" and self._takes_other_batch_sizes(inputs[0]):
            inputs = [each._replace(shape=(None, *(each.shape or ())[1:])) for each in inputs]
        return Signature(inputs)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.model.dtype or "float32")

    def working_bytes(self, probe: Batch) -> int:
        # A layer holds its input and output, and a recurrent one has four gates besides.
        return max(super().working_bytes(probe), 6 * 4 * largest_activation(self.model))

    def plain(self, batch: Batch) -> Any:
        return self._form(lambda bound: self._call(self.model, bound.map(self.to_tensor)))(batch)

    def faster_forms(self) -> list[Form]:
        models = [self.model]
        if has_time_distributed(self.model):
            models.insert(0, self.twins().of(self.model))
        return [self._form(self.compiled(partial(self._call, model))) for model in models]

    def fingerprint(self) -> str:
        layers = [(settings(layer, "call", _INCIDENTAL), _wiring(layer)) for layer in self._layers]
        return digest(layers, self.model.get_weights())

    def state(self) -> Hashable:
        layers = [settings(layer, "call", _INCIDENTAL) for layer in self._layers]
        return digest(layers, self.model.get_weights())

    def _takes_other_batch_sizes(self, declared: Input) -> bool:
        rows, *sizes = declared.shape or (None,)
        if rows is None:
            return True
        zeros = np.zeros((rows + 1, *(size or 1 for size in sizes)), declared.dtype)
        try:
            output = self.model(self.to_tensor(zeros), training=False)
        except Exception:  # a layer has the size written into it
            return False
        return all(len(head) == rows + 1 for head in leaves(output))

    def _form(self, call: Form) -> Form:
        return lambda batch: self._name_heads(call(self._bind(batch)))

    def _bind(self, batch: Batch) -> Batch:
        """The batch in the model's types; with a signature, as positional arrays in its order."""
        if self.signature is None:
            return batch.map(
                lambda a: a.astype(self.dtype, copy=False) if a.dtype.kind == "f" else a
            )
        return self.signature.positional(batch)

    def _call(self, model: Any, bound: Batch) -> Any:
        tensors: list[Any] = [bound.video, *bound.args]
        structure = self.input_structure()
        if isinstance(structure, dict):
            tensors = [dict(zip(structure, tensors, strict=True))]
        elif isinstance(structure, tuple):
            tensors = [tuple(tensors)]
        elif isinstance(structure, list) or (bound.args and not _takes_further_inputs(self.model)):
            tensors = [tensors]
        return model(*tensors, **bound.kwargs, training=False)

    def _name_heads(self, output: Any) -> Any:
        if isinstance(output, dict):  # compiling may sort the keys
            return dict(sorted(output.items()))
        names = getattr(self.model, "output_names", None) or ()
        if isinstance(output, list | tuple) and len(set(names)) == len(output):
            return dict(zip(names, output, strict=True))
        return output


def _input(name: str, tensor: Any) -> Input:
    return Input(name, tuple(tensor.shape), np.dtype(getattr(tensor.dtype, "name", tensor.dtype)))


def _takes_further_inputs(model: Any) -> bool:
    """Tell ``call(self, video, month)`` from ``call(self, inputs)``."""
    return len(inspect.signature(model.call).parameters.keys() - {"training", "mask", "kwargs"}) > 1


def _wiring(model: Any) -> list[object]:
    """Which call feeds which in a functional model, and with what constants."""
    made_by: dict[int, tuple[int, int]] = {}
    wiring: list[object] = []
    for number, step in enumerate(steps(model)):
        given = [made_by.get(id(value)) or summary(value) for value in step.arguments]
        wiring.append((settings(step.operation, "call", _INCIDENTAL), given))
        made_by |= {id(tensor): (number, place) for place, tensor in enumerate(step.outputs)}
    return wiring
