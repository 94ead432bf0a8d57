"""Digests of the numbers, settings and code that a model is made of."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from xrise.models.origin import is_local

_SIMPLE = (bool, int, float, str, bytes, type(None))
_DEPTH = 4


def digest(description: object, arrays: Iterable[np.ndarray] = ()) -> str:
    hashed = hashlib.sha256(repr(description).encode())
    for array in arrays:
        hashed.update(repr((array.shape, array.dtype.str)).encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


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
    return type(value).__name__


def _function(function: FunctionType, depth: int) -> object:
    code = function.__code__
    used = [function.__globals__.get(name) for name in code.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    return [summary(part, depth) for part in (code, function.__defaults__, *used)]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.ndarray) and not isinstance(value, bool)
