"""What xrise needs to know of a framework. Each framework subclasses this in a file of its own."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from xrise.models.signature import Signature
from xrise.models.spec import Batch

Form = Callable[[Batch], Any]
"""One way to call a model. It gives an array, or a dict or tuple of arrays."""

MIB = 2**20


class Adapter:
    """One model of one framework. Making one is cheap and calls nothing."""

    may_write_input = True  # so it is given copies
    may_compile_each_size = True  # so that a size of batch is never tried just to time it
    tries_sizes = False  # whether smaller calls may be quicker

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def description(self) -> str:
        """The framework and the kind of model, for a result's settings."""
        raise NotImplementedError

    @property
    def signature(self) -> Signature | None:
        """The inputs that the model declares, if it does."""
        return None

    @property
    def fixed_rows(self) -> int | None:
        return self.signature.fixed_rows if self.signature else None

    @property
    def dtype(self) -> np.dtype | None:
        """The type that the model computes in, where no signature says so."""
        return None

    @property
    def batch_bytes(self) -> int:
        """The size of input at which a call runs best, or at most that if sizes can be tried."""
        return 8 * MIB

    def working_bytes(self, probe: Batch) -> int:
        """An estimate of the memory that a call needs for each row."""
        return 16 * probe.row_bytes

    def plain(self, batch: Batch) -> Any:
        """The model's own prediction, in inference mode."""
        raise NotImplementedError

    def faster_forms(self) -> list[Form]:
        """Forms that should equal `plain`, boldest first. Each is checked before it is used."""
        return []

    def on_threads(self, form: Form, threads: int) -> Form:
        """`form` on this many threads, for frameworks with a thread pool for each model."""
        return form

    def fingerprint(self) -> str:
        """A digest of weights and architecture that is the same in every process."""
        return ""

    def state(self) -> Hashable | None:
        """A cheap value that changes when the model is edited, or None if that cannot be seen."""
        return None
