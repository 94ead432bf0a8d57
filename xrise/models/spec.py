"""A model's options, and the two records that its callers pass in."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Model:
    """A model with its options. A bare model is wrapped in this for you.

    Parameters
    ----------
    model
        A function of a batch, a Keras, TensorFlow, PyTorch, ONNX Runtime or scikit-learn model,
        the path of a saved one, or a list of these: an ensemble, whose mean is explained.
    factory
        In place of `model`, a function without arguments that builds it in each process.
    dims
        The order of dimensions that the model wants, after the batch.
    outputs
        Names, or names and labels, of the output's dimensions.
    target
        What to explain among the outputs.
    units
        The units of the prediction.
    members
        Keep each member's saliency beside that of the ensemble's mean.
    batch_size
        The most rows in one call. By default it follows from the instance's size, the
        framework, the device, the memory at hand and the timing of calls.
    fixed_batch
        Pad every call to exactly `batch_size` rows. Not needed where the model declares it.
    """

    model: Any = None
    _: KW_ONLY
    factory: Callable[[], Any] | None = None
    dims: Sequence[str] | None = None
    outputs: Any = None
    target: Any = None
    units: str | None = None
    members: bool = False
    batch_size: int | None = None
    fixed_batch: bool = False

    def __post_init__(self) -> None:
        if (self.model is None) == (self.factory is None):
            raise TypeError("Give either a model or a factory: Model(model) or Model(factory=f).")
        if self.factory is not None and not callable(self.factory):
            raise TypeError(
                f"factory must be a function that returns the model, not {self.factory!r}."
            )
        if self.batch_size is None:
            if self.fixed_batch:
                raise ValueError("fixed_batch=True needs the size too: add batch_size=...")
        elif not isinstance(self.batch_size, Integral) or self.batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {self.batch_size!r}.")


class Batch(NamedTuple):
    """The inputs of one call. Every array has its rows first."""

    video: np.ndarray
    args: tuple[np.ndarray, ...]
    kwargs: dict[str, np.ndarray]

    @property
    def rows(self) -> int:
        return len(self.video)

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.video, *self.args, *self.kwargs.values()]

    @property
    def row_bytes(self) -> int:
        return sum(array[0].nbytes for array in self.arrays)

    def map(self, change: Callable[[Any], Any]) -> "Batch":
        """Apply `change` to every array."""
        return Batch(
            change(self.video),
            tuple(change(array) for array in self.args),
            {name: change(array) for name, array in self.kwargs.items()},
        )

    def fill(self, row: "Batch") -> None:
        for rows, values in zip(self.arrays, row.arrays, strict=True):
            rows[...] = values

    def part(self, rows: slice) -> "Batch":
        return self.map(itemgetter(rows))

    def take(self, rows: Sequence[int] | np.ndarray) -> "Batch":
        """A copy of the given rows."""
        return self.map(lambda array: array.take(rows, axis=0))

    def padded(self, rows: int) -> "Batch":
        """The batch with its last row repeated until there are `rows`."""
        return self if rows == self.rows else self.take(np.minimum(range(rows), self.rows - 1))


class Share(NamedTuple):
    """The part of the machine that a caller may use."""

    process_threads: int
    """Cores for this whole process."""
    call_threads: int
    """Cores for one call, while other calls run beside it."""
    memory: int
    """Bytes for one call."""
