"""Which instances each task of a layer takes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

Index = dict[Hashable, int]
Positions = Mapping[Hashable, Sequence[int]]

# Small instances share a task up to this size, as each task costs about a millisecond.
TILE_BYTES = 2**21


class Tiling(NamedTuple):
    """Positions along named dimensions, and how many of each a task takes."""

    positions: Positions
    steps: Mapping[Hashable, int]

    @classmethod
    def of(cls, sizes: Mapping[Hashable, int], most: int = 1) -> Tiling:
        return cls.over({dim: range(size) for dim, size in sizes.items()}, most)

    @classmethod
    def over(cls, positions: Positions, most: int = 1) -> Tiling:
        """Tiles of at most `most` indices, and at least one.

        A step is whole or a power of two, so any two tilings nest. Where tiles straddle each other,
        a scheduler holds each one until it comes back for the neighbour, which may be at the end.
        """
        steps = {}
        for dim, along in reversed([*positions.items()]):
            steps[dim] = len(along) if len(along) <= most else 1 << (max(1, most).bit_length() - 1)
            most //= steps[dim]
        return cls(positions, steps)

    def times(self, other: Tiling) -> Tiling:
        return Tiling({**self.positions, **other.positions}, {**self.steps, **other.steps})

    @property
    def ranks(self) -> Tiling:
        """The same tiles, with the positions counted from 0."""
        return Tiling({dim: range(len(along)) for dim, along in self.positions.items()}, self.steps)

    @property
    def blocks(self) -> dict[Hashable, int]:
        """The number of tiles along each dimension."""
        return {dim: -(-len(along) // self.steps[dim]) for dim, along in self.positions.items()}

    @property
    def n_tiles(self) -> int:
        return math.prod(self.blocks.values())

    @property
    def tile_size(self) -> int:
        return math.prod(self.steps.values())

    def chunks(self, dim: Hashable) -> tuple[int, ...]:
        whole, rest = divmod(len(self.positions[dim]), self.steps[dim])
        return (self.steps[dim],) * whole + (rest,) * bool(rest)

    def tile(self, place: Sequence[int]) -> Positions:
        return {
            dim: along[i * self.steps[dim] : (i + 1) * self.steps[dim]]
            for (dim, along), i in zip(self.positions.items(), place, strict=True)
        }


def indices_of(tile: Positions) -> list[Index]:
    return [dict(zip(tile, at, strict=True)) for at in itertools.product(*tile.values())]
