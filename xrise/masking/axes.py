"""The explained dimensions of a grid, as masks see them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Axis:
    """One explained dimension.

    `rank` is each cell's place when the cells are put in order, so that neighbours on the ground
    are neighbours for a mask however the file stores them. `period` is the number of cells round
    a closed circle. An axis that is not `ordered`, such as a list of stations, has no neighbours.
    """

    name: str
    rank: np.ndarray
    period: int | None = None
    ordered: bool = True

    @property
    def size(self) -> int:
        return len(self.rank)

    def generator(self, seed: int) -> np.random.Generator:
        """Random numbers that follow the axis's name, whatever the order of dimensions."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])


def random_field(
    rng: np.random.Generator, count: int, names: Sequence[str], shape: Sequence[int]
) -> np.ndarray:
    """Uniform numbers of shape ``(count, *shape)``, the same in any order of the named axes."""
    by_name = np.argsort(names)
    drawn = rng.random((count, *(shape[i] for i in by_name)))
    return drawn.transpose(0, *(np.argsort(by_name) + 1))
