"""TensorFlow SavedModels and concrete functions."""

import io
import tempfile
import zipfile
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from xrise.models.adapter import Adapter, Form
from xrise.models.digest import digest
from xrise.models.frameworks.traced import traced
from xrise.models.signature import Input, Signature
from xrise.models.spec import Batch


def adapt(model: Any) -> Adapter | None:
    return SavedModel(model) if _is_loaded(model) or _is_concrete(model) else None


def load(path: Path | str) -> Any:
    return tf.saved_model.load(str(path))


def reduce(obj: Any) -> tuple | None:
    if _is_loaded(obj):
        return _unzip, (_zip(obj, dict(obj.signatures)),)
    if _is_concrete(obj):
        holder = tf.Module()
        holder.weights = list(obj.variables)
        holder.function = obj
        return _unzip_function, (_zip(holder, {}),)
    if isinstance(obj, tf.types.experimental.PolymorphicFunction):  # its traces do not pickle
        return _retrace, (obj.python_function, obj.input_signature, obj._jit_compile)
    return None


def _is_loaded(obj: Any) -> bool:
    return isinstance(obj, tf.__internal__.tracking.Trackable) and "graph_debug_info" in vars(obj)


def _is_concrete(obj: Any) -> bool:
    return isinstance(obj, tf.types.experimental.ConcreteFunction)


def _zip(model: Any, signatures: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(file, "w") as archive:
        tf.saved_model.save(model, folder, signatures=signatures)
        for path in Path(folder).rglob("*"):
            archive.write(path, path.relative_to(folder))
    return file.getvalue()


def _unzip(content: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(folder)
        return load(folder)


def _unzip_function(content: bytes) -> Any:
    holder = _unzip(content)
    holder.function.owner = holder  # a function holds its variables only weakly
    return holder.function


def _retrace(function: Any, signature: Any, jit_compile: bool | None) -> Any:
    return tf.function(function, input_signature=signature, jit_compile=jit_compile)


class SavedModel(Adapter):
    may_write_input = False
    may_compile_each_size = False
    tries_sizes = True

    @property
    def description(self) -> str:
        return "TensorFlow SavedModel"

    @cached_property
    def _function(self) -> Any:
        if _is_concrete(self.model):
            return self.model
        signatures = self.model.signatures
        if "serving_default" not in signatures and len(signatures) != 1:
            raise ValueError(
                f"The SavedModel has the signatures {list(signatures)}, and none is the default. "
                "Load it with tf.saved_model.load, and pass one of its signatures or functions."
            )
        return signatures.get("serving_default") or next(iter(signatures.values()))

    @cached_property
    def signature(self) -> Signature:
        positional, named = self._function.structured_input_signature
        inputs = [
            Input(
                spec.name or f"input_{number}",
                None if spec.shape.rank is None else tuple(spec.shape),
                np.dtype(spec.dtype.as_numpy_dtype),
            )
            for number, spec in enumerate(tf.nest.flatten((positional, named)))
        ]
        return Signature(inputs, ordered=not named)

    def plain(self, batch: Batch) -> Any:
        return self._call(self.signature.positional(batch).map(tf.convert_to_tensor))

    def faster_forms(self) -> list[Form]:
        run = traced(self._call, self.fixed_rows, self._function.variables)
        return [lambda batch: run(self.signature.positional(batch))]

    def _call(self, bound: Batch) -> Any:
        tensors = bound.arrays
        args, kwargs = tf.nest.pack_sequence_as(self._function.structured_input_signature, tensors)
        output = self._function(*args, **kwargs)
        return dict(sorted(output.items())) if isinstance(output, dict) else output

    def fingerprint(self) -> str:
        # Saving and loading renames nodes, and wraps the graph in calls and identities.
        graph = self._function.graph.as_graph_def()
        nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
        kinds = {node.op for node in nodes} - {"Identity", "NoOp"}
        return digest(sorted(kind for kind in kinds if "Call" not in kind), self._weights())

    def state(self) -> Hashable:
        return digest(None, self._weights())

    def _weights(self) -> list[np.ndarray]:
        return [np.asarray(variable.numpy()) for variable in self._function.variables]
