"""What Keras 2 shares with Keras 3 on TensorFlow."""

from collections.abc import Callable
from typing import Any

from xrise.models.adapter import MIB, Form
from xrise.models.frameworks.keras_common.adapter import KerasAdapter
from xrise.models.spec import Batch


class TracedKeras(KerasAdapter):
    """It imports TensorFlow late, as Keras 3 may be on another backend."""

    may_write_input = False
    may_compile_each_size = False

    @property
    def tries_sizes(self) -> bool:  # type: ignore[override]
        # A loop over time needs many rows to pay for each step. Without one, the cache counts more.
        kinds = {kind.__name__ for layer in self._layers for kind in type(layer).__mro__}
        return "RNN" not in kinds

    @property
    def batch_bytes(self) -> int:
        from xrise.models.frameworks.traced import on_gpu

        return MIB * (32 if on_gpu() else 4 if self.tries_sizes else 16)

    def compiled(self, call: Callable[[Batch], Any]) -> Form:
        from xrise.models.frameworks.traced import traced

        return traced(call, self.fixed_rows, self.tf_variables())

    def tf_variables(self) -> list[Any]:
        return self.model.weights
