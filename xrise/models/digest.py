"""Digests of the numbers, settings and code that a model is made of."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from xrise.models.origin import is_local

_SIMPLE = (bool, int, float, str, bytes, type(None))
_DEPTH = 6


def digest(description: object, arrays: Iterable[np.ndarray] = ()) -> str:
    return digest_of(chain([repr(description).encode()], arrays))


def digest_of(parts: Iterable[Any]) -> str:
    """Of the shapes, types and values of anything that NumPy reads as an array."""
    hashed = hashlib.sha256()
    for array in map(np.asarray, parts):
        hashed.update(repr((array.shape, array.dtype.str)).encode())
        if array.dtype.hasobject:
            hashed.update(repr(array.tolist()).encode())
        else:
            hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()[:32]


def settings(layer: object, method: str, ignored: Collection[str]) -> tuple:
    """A layer's class and attributes, and its `method` if the user wrote that."""
    kind = type(layer)
    own = is_local(kind.__module__)
    attributes = [
        (name, summary(value))
        for name, value in vars(layer).items()
        if name not in ignored and (not name.startswith("_") or (own and _is_number(value)))
    ]
    return kind.__name__, sorted(attributes), summary(getattr(kind, method, None)) if own else None


def summary(value: Any, depth: int = _DEPTH) -> object:
    """What can be said of a value without addresses, which differ between processes."""
    if isinstance(value, _SIMPLE):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return digest(None, [np.asarray(value)])
    if depth and isinstance(value, list | tuple):
        return [summary(item, depth - 1) for item in value]
    if depth and isinstance(value, Mapping):
        return [summary(item, depth - 1) for item in value.items()]
    if depth and isinstance(value, CodeType):
        return value.co_code, value.co_names, summary(value.co_consts, depth)
    if isinstance(value, FunctionType):
        return (
            _function(value, depth - 1) if depth and is_local(value.__module__) else value.__name__
        )
    if depth and _holds_options(value):
        return summary(vars(value), depth)
    return type(value).__name__


def _holds_options(value: object) -> bool:
    kind = type(value)
    plain = is_local(kind.__module__) or kind.__name__.endswith("Namespace")
    return plain and not callable(value) and hasattr(value, "__dict__")


def _function(function: FunctionType, depth: int) -> object:
    code = function.__code__
    used = [function.__globals__.get(name) for name in code.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    modules = [each for each in used if isinstance(each, ModuleType) and is_local(each.__name__)]
    used += [vars(module).get(name) for module in modules for name in code.co_names]
    return [summary(part, depth) for part in (code, function.__defaults__, *used)]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.ndarray) and not isinstance(value, bool)
