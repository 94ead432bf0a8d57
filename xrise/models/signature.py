"""Match a batch's arrays to the inputs that a model declares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xrise.models.spec import Batch


class Input(NamedTuple):
    """A declared input. An open size is None, and so is a shape of unknown rank."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype

    def accepts(self, array: np.ndarray) -> bool:
        if self.shape is None:
            return True
        return len(self.shape) == array.ndim and all(
            wanted in (None, found)
            for wanted, found in zip(self.shape[1:], array.shape[1:], strict=True)
        )


def describe(shape: Sequence[int | None]) -> str:
    """A shape as text, such as ``(batch, any, 5)``."""
    sizes = ["any" if size is None else str(size) for size in shape[1:]]
    return f"({', '.join(['batch', *sizes])})"


def assign(inputs: Sequence[Input], batch: Batch) -> list[np.ndarray]:
    """The array for each input. Named arrays go by name, and the rest in order, video first."""
    names = [declared.name for declared in inputs]
    if unknown := [name for name in batch.kwargs if name not in names]:
        raise ValueError(
            f"The model has no input named {unknown[0]!r}; its inputs are {names}. "
            "Use these names in inputs={...}, or give inputs as a list."
        )
    if len(batch.arrays) != len(inputs):
        raise ValueError(
            f"The model has the inputs {names}, but got the video and "
            f"{len(batch.arrays) - 1} more. Pass all but the video as inputs=[...] or "
            "inputs={name: ...}."
        )
    unnamed = iter([batch.video, *batch.args])
    return [batch.kwargs[name] if name in batch.kwargs else next(unnamed) for name in names]


def bind(inputs: Sequence[Input], batch: Batch) -> list[np.ndarray]:
    """The array for each input, in its declared type. Raises if a shape does not fit."""
    bound = []
    for declared, array in zip(inputs, assign(inputs, batch), strict=True):
        fitted = array
        if not declared.accepts(fitted):
            fitted = array[..., None]  # a single channel, or one number for each sample
        if not declared.accepts(fitted):
            fix = (
                "Order the video's dimensions with Model(dims=...), and check their sizes. "
                "If the video is another of the model's inputs, pass the rest by name."
                if array is batch.video
                else "Transpose that input, or check the order of inputs=."
            )
            raise ValueError(
                f"The model's input {declared.name!r} wants shape "
                f"{describe(declared.shape or ())}, but got {describe(array.shape)}. {fix}"
            )
        bound.append(np.ascontiguousarray(fitted, dtype=declared.dtype))
    return bound


def video_input(inputs: Sequence[Input], batch: Batch) -> Input:
    """The input that takes the video."""
    return next(declared for declared in inputs if declared.name not in batch.kwargs)


def fixed_rows(inputs: Sequence[Input]) -> int | None:
    """The batch size that the inputs insist on, if any."""
    return next((each.shape[0] for each in inputs if each.shape and each.shape[0]), None)
