"""What xrise needs to know of a framework. Each framework subclasses this in a file of its own."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from xrise.models.signature import Input
from xrise.models.spec import Batch, Share

Form = Callable[[Batch], Any]
"""One way to call a model. It gives an array, or a dict or tuple of arrays."""

MIB = 2**20


class Adapter:
    """One model of one framework. Making one is cheap and calls nothing."""

    description: str
    inputs: Sequence[Input] = ()
    """The inputs that the model declares, if it does."""
    batch_bytes = 16 * MIB
    """The size of input at which a call runs best."""
    working_copies = 16
    """A call's working memory, as a multiple of its input and output."""
    may_write_input = True

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def dtype(self) -> np.dtype | None:
        """The type that the model computes in, where no declared input says so."""
        return None

    def plain(self, batch: Batch) -> Any:
        """The model's own prediction, in inference mode."""
        raise NotImplementedError

    def faster_forms(self, probe: Batch) -> Iterator[Form]:
        """Forms that should equal `plain`, fastest first. Each is checked before it is used."""
        return iter(())

    def fitted_to(self, share: Share, form: Form) -> Form:
        """`form` on a share of the cores, for frameworks with a thread pool for each model."""
        return form

    def state(self) -> Hashable | None:
        """A cheap value that changes when the model is edited, or None if that cannot be seen."""
        return None

    def fingerprint(self) -> str:
        """A digest of weights and architecture that is the same in every process."""
        return ""
