"""Match a batch's arrays to the inputs that a model declares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from xrise.models.spec import Batch


class Input(NamedTuple):
    """A declared input. An open size is None, and so is a shape of unknown rank."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype

    def fit(self, array: np.ndarray) -> np.ndarray | None:
        """The array, with a last axis of size 1 added if that is all it lacks; else None."""
        if self.shape is None:
            return array
        for candidate in (array, array[..., None]):
            if candidate.ndim == len(self.shape) and all(
                wanted in (None, found)
                for wanted, found in zip(self.shape[1:], candidate.shape[1:], strict=True)
            ):
                return candidate
        return None


@dataclass(frozen=True)
class Signature:
    """A model's inputs. Where they have no order, unnamed arrays are placed by their shapes."""

    inputs: Sequence[Input]
    ordered: bool = True

    @property
    def fixed_rows(self) -> int | None:
        """The batch size that the inputs insist on, if any."""
        return next((each.shape[0] for each in self.inputs if each.shape and each.shape[0]), None)

    def video_input(self, batch: Batch) -> Input:
        return self._unnamed(batch)[0]

    def positional(self, batch: Batch) -> Batch:
        """The arrays of `bind`, in the model's order."""
        first, *rest = self.bind(batch).values()
        return Batch(first, tuple(rest), {})

    def bind(self, batch: Batch) -> dict[str, np.ndarray]:
        """The array for each input, in the declared order and types."""
        names = [each.name for each in self._unnamed(batch)]
        arrays = dict(zip(names, [batch.video, *batch.args], strict=True)) | batch.kwargs
        bound = {}
        for declared in self.inputs:
            array = arrays[declared.name]
            fitted = declared.fit(array)
            if fitted is None:
                fix = (
                    "Order the video's dimensions with Model(dims=...), and check their sizes: "
                    "a long record is cut up with .rise.windows(). "
                    "If the video is another of the model's inputs, pass the rest by name."
                    if declared.name == names[0]
                    else "Transpose that input, or check the order of inputs=."
                )
                raise ValueError(
                    f"The model's input {declared.name!r} wants shape "
                    f"{describe(declared.shape or ())}, but got {describe(array.shape)}. {fix}"
                )
            bound[declared.name] = np.ascontiguousarray(fitted, dtype=declared.dtype)
        return bound

    def _unnamed(self, batch: Batch) -> Sequence[Input]:
        """The inputs that take the video and the positional arrays, in that order."""
        names = [each.name for each in self.inputs]
        if unknown := [name for name in batch.kwargs if name not in names]:
            raise ValueError(
                f"The model has no input named {unknown[0]!r}; its inputs are {names}. "
                "Use these names in inputs={...}, or give inputs as a list."
            )
        if len(batch.arrays) != len(names):
            raise ValueError(
                f"The model has the inputs {names}, but got the video and "
                f"{len(batch.arrays) - 1} more. Pass all but the video as inputs=[...] or "
                "inputs={name: ...}."
            )
        unnamed = [each for each in self.inputs if each.name not in batch.kwargs]
        if self.ordered:
            return unnamed
        fitting = [
            order
            for order in permutations(unnamed)
            if all(each.fit(a) is not None for each, a in zip(order, batch.arrays, strict=False))
        ]
        if len(fitting) > 1:
            raise ValueError(
                f"The model's inputs {names} have no order, and their shapes do not tell them "
                "apart. Pass all but the video by name, as inputs={name: ...}."
            )
        return fitting[0] if fitting else unnamed


def describe(shape: Sequence[int | None]) -> str:
    """A shape as text, such as ``(batch, any, 5)``."""
    sizes = ["any" if size is None else str(size) for size in shape[1:]]
    return f"({', '.join(['batch', *sizes])})"
