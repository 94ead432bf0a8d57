"""The ``.rise`` accessors: each method is the function of the same name, applied to its object."""

from collections.abc import Callable
from functools import partial, update_wrapper
from importlib import import_module
from inspect import signature
from typing import Any

import xarray as xr


class _Forward:
    """A method that imports its function on first use, and keeps its signature and help."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, accessor: Any, owner: type) -> Callable[..., Any]:
        function = getattr(import_module("xrise"), self.name)
        if accessor is None:
            return function
        method: Any = partial(function, accessor._obj)
        method.__signature__ = signature(method)
        return update_wrapper(method, function)


class _Accessor:
    def __init__(self, obj: xr.DataArray | xr.Dataset) -> None:
        self._obj = obj

    def __getattr__(self, name: str) -> Any:
        if name in vars(VideoAccessor):
            hint = "It needs a DataArray, which ds.rise.video(names) makes from a Dataset."
        elif name in vars(DatasetAccessor):
            hint = "It needs a Dataset, such as result or result[['saliency']]."
        else:
            hint = ""
        raise AttributeError(f"This object's .rise has no {name!r}. {hint}".strip())

    windows = _Forward()
    compute = _Forward()


@xr.register_dataarray_accessor("rise")
class VideoAccessor(_Accessor):
    explain = _Forward()
    evaluate = _Forward()
    masks = _Forward()


@xr.register_dataset_accessor("rise")
class DatasetAccessor(_Accessor):
    video = _Forward()
    convergence = _Forward()
    to_zarr = _Forward()
    plot = _Forward()
    report = _Forward()
