"""What every set of masks offers to the rest of the package."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

MOST_MASKS = 2_000_000


class Maps(NamedTuple):
    """Each has the shape of the explained grid, then one dimension over outputs."""

    saliency: np.ndarray
    effect: np.ndarray
    error: np.ndarray


class Design(Protocol):
    """A numbered set of masks. Any mask can be made from its number, and none is stored."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def count(self) -> int: ...

    @property
    def sampling(self) -> str:
        """``"complete"``, ``"even"`` or ``"random"``."""

    def labels(self) -> dict[str, np.ndarray]:
        """What tells the masks apart, such as their centres and signs."""

    def factors(self, start: int, stop: int, peak: np.floating) -> list[np.ndarray]:
        """Arrays whose `product` is masks `start` to `stop`, times their signs and `peak`.

        Each is over (mask, *shape), with size 1 along the axes that it is constant on.
        """

    def maps(self, response: np.ndarray) -> Maps:
        """Reduce a table of shape ``(count, outputs)``."""

    def saliency_of(self, response: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The saliency that the masks marked in `chosen` give on their own."""


def check_count(count: int) -> None:
    if count > MOST_MASKS:
        raise ValueError(
            f"This job needs {count:,} masks for each instance and variable, and the limit is "
            f"{MOST_MASKS:,}. Use wider masks, fewer dims or a smaller n_masks. On a mesh or a "
            "long list of stations, give sigma in kilometres."
        )


def product(factors: Sequence[np.ndarray]) -> np.ndarray:
    # Last axes first, so that the one full-size product has long inner loops.
    return reduce(np.multiply, reversed(factors))


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """A weighted mean from its two sums: 0 where no mask reaches."""
    return np.divide(numerator, np.maximum(denominator, np.finfo(float).tiny))
