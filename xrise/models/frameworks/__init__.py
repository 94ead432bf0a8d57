"""Find the adapter for a model, without importing any framework that is not yet loaded.

A framework's file has ``adapt(model)``, which gives an `Adapter`, or None for a model that is
not its own. It may also have ``reduce(obj)``, which does the same for pickling.
"""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from xrise.models.adapter import Adapter
from xrise.models.frameworks.function import Function
from xrise.models.frameworks.paths import load

# A Keras model is also a module of its backend, so Keras comes first.
_FILES = {
    "keras": "keras3",
    "tf_keras": "keras2",
    "tensorflow": "saved_model",
    "torch": "pytorch",
    "onnxruntime": "onnx_runtime",
    "sklearn": "scikit_learn",
}


def loaded_frameworks() -> Iterator[ModuleType]:
    """The files of the frameworks that this process has imported."""
    for framework, file in _FILES.items():
        if sys.modules.get(framework):
            yield import_module(f"{__name__}.{file}")


def adapt(model: Any) -> Adapter:
    """The adapter for one model, or for the path of one."""
    if isinstance(model, str | os.PathLike):
        model = load(model)
    for framework in loaded_frameworks():
        if adapter := framework.adapt(model):
            return adapter
    if callable(model):
        return Function(model)
    raise TypeError(
        f"Cannot call a model of type {type(model).__name__}. Give a function of a batch, such "
        "as model.predict; a Keras, TensorFlow, PyTorch, ONNX Runtime or scikit-learn model; "
        "the path of a saved one; or a flat list of these."
    )
