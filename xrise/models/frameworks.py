"""Find the adapter for a model, without importing any framework that is not yet loaded."""

import sys
from importlib import import_module
from typing import Any

from xrise.models.adapter import Adapter
from xrise.models.function import Function

# The framework's module and base class, then the adapter's module and class. A Keras model is
# also a module of its backend, so Keras comes first.
FRAMEWORKS: list[tuple[str, str, str, str]] = []


def adapt(model: Any) -> Adapter:
    """The adapter for one model."""
    for framework, base, module, adapter in FRAMEWORKS:
        if isinstance(model, getattr(sys.modules.get(framework), base, ())):
            return getattr(import_module(f"xrise.models.{module}"), adapter)(model)
    if callable(model):
        return Function(model)
    raise TypeError(f"Cannot call a model of type {type(model).__name__}.")
