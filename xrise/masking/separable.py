"""Masks that are outer products of small factors: Gaussian bumps and boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from xrise.masking.axes import Axis
from xrise.masking.design import Maps, check_count, ratio
from xrise.masking.factors import Factor
from xrise.masking.lattice import Lattice
from xrise.masking.uncertainty import lattice_error, random_error

# The most values of one factor's profiles that are held at once.
_HELD_VALUES = 2**20

# Smaller values change no float32 input, and their products would be slow denormal numbers.
_NEGLIGIBLE = 1e-9


class Thinned(NamedTuple):
    """An axis with fewer nodes than cells: +1 or -1 for masks on its even and odd nodes."""

    parity: np.ndarray
    spacing: float


@dataclass(frozen=True, eq=False)
class Placed:
    """A factor with its distinct centres, which have shape ``(centres, axes of the factor)``."""

    factor: Factor
    centres: np.ndarray

    def __getstate__(self) -> dict[str, object]:
        return {"factor": self.factor, "centres": self.centres}

    @cached_property
    def _rows_held(self) -> int:
        return max(1, _HELD_VALUES // math.prod(axis.size for axis in self.factor.axes))

    @cached_property
    def _all_profiles(self) -> np.ndarray:
        return self.factor.profiles(self.centres)

    def profiles(self, which: np.ndarray | slice) -> np.ndarray:
        if len(self.centres) <= self._rows_held:
            return self._all_profiles[which]
        return self.factor.profiles(self.centres[which])

    @cached_property
    def _all_parts(self) -> dict[np.dtype, np.ndarray]:
        return {}

    def parts(self, which: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Profiles as masks are made of them."""
        if len(self.centres) > self._rows_held:
            return _without_tails(self.profiles(which), dtype)
        if dtype not in self._all_parts:
            self._all_parts[dtype] = _without_tails(self._all_profiles, dtype)
        return self._all_parts[dtype][which]

    def spread(self, table: np.ndarray, power: int) -> np.ndarray:
        """Turn the first dimension, over centres, into a last one over cells."""
        flat = table.reshape(len(table), -1)
        blocks = (slice(i, i + self._rows_held) for i in range(0, len(table), self._rows_held))
        total = reduce(np.add, (flat[rows].T @ self.profiles(rows) ** power for rows in blocks))
        return total.reshape(*table.shape[1:], -1)


@dataclass(frozen=True, eq=False)
class Separable:
    """Mask ``j`` is ``signs[j]`` times the product of centre ``index[f, j]`` of each factor."""

    axes: Sequence[Axis]
    placed: Sequence[Placed]
    index: np.ndarray
    signs: np.ndarray | None  # None for masks that remove data
    weights: np.ndarray
    sampling: str
    thinned: Sequence[Thinned] = ()

    @classmethod
    def on_lattice(
        cls,
        axes: Sequence[Axis],
        factors: Sequence[Factor],
        lattice: Lattice,
        signed: bool,
    ) -> "Separable":
        """One mask at each node, or two where both signs are run."""
        copies = 2 if signed and not lattice.alternate else 1
        check_count(lattice.n_centres * copies)
        steps = np.indices([*(len(n.at) for n in lattice.nodes), copies]).reshape(len(axes) + 1, -1)
        weights = math.prod(n.weights[step] for n, step in zip(lattice.nodes, steps, strict=False))
        parity = steps.sum(axis=0) if lattice.alternate else steps[-1]
        placed, index = _place(factors, [nodes.at for nodes in lattice.nodes], steps)
        signs = (1 - 2 * (parity % 2)).astype(np.int8) if signed else None
        thinned = [
            Thinned((1 - 2 * (step % 2)).astype(np.int8), nodes.spacing)
            for nodes, step in zip(lattice.nodes, steps, strict=False)
            if nodes.spacing
        ]
        if lattice.alternate and not thinned:  # every centre is run, but only one sign of each
            thinned = [Thinned((1 - 2 * (steps[0] % 2)).astype(np.int8), 1.0)]
        sampling = "even" if thinned else "complete"
        return cls(axes, placed, index, signs, np.asarray(weights), sampling, thinned)

    @classmethod
    def at_random(
        cls,
        axes: Sequence[Axis],
        factors: Sequence[Factor],
        candidates: Sequence[np.ndarray],
        signed: bool,
        count: int,
        seed: int,
    ) -> "Separable":
        """Independent draws of a sign, and of a centre among the candidates of each axis."""
        check_count(count)
        along = zip((axis for f in factors for axis in f.axes), candidates, strict=True)
        steps = np.array([axis.generator(seed).integers(len(at), size=count) for axis, at in along])
        signs = (
            np.random.default_rng(seed).choice(np.array([1, -1], np.int8), count)
            if signed
            else None
        )
        return cls(axes, *_place(factors, candidates, steps), signs, np.ones(count), "random")

    @cached_property
    def _part_shapes(self) -> list[list[int]]:
        factors = (placed.factor for placed in self.placed)
        return [[-1, *(a.size if a in factor.axes else 1 for a in self.axes)] for factor in factors]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def count(self) -> int:
        return len(self.weights)

    def labels(self) -> dict[str, np.ndarray]:
        labels = {"weight": self.weights}
        if self.signs is not None:
            labels["sign"] = self.signs
        for placed, index in zip(self.placed, self.index, strict=True):
            for axis, centres in zip(placed.factor.axes, placed.centres.T, strict=True):
                labels[axis.name] = centres[index]
        return labels

    def factors(self, start: int, stop: int, peak: np.floating) -> list[np.ndarray]:
        parts = [
            placed.parts(index[start:stop], peak.dtype).reshape(shape)
            for placed, index, shape in zip(self.placed, self.index, self._part_shapes, strict=True)
        ]
        heights = peak if self.signs is None else peak * self.signs[start:stop]
        np.multiply(parts[0].T, heights, out=parts[0].T)
        return parts

    def sums(self, values: np.ndarray, power: int = 1) -> np.ndarray:
        """``sum_j values[j, k] * G_j ** power``, with shape ``(k, *shape)``."""
        table = np.zeros((*(len(placed.centres) for placed in self.placed), values.shape[1]))
        np.add.at(table, tuple(self.index), values)
        for placed in self.placed:
            table = placed.spread(table, power)
        spanned = [axis for placed in self.placed for axis in placed.factor.axes]
        table = table.reshape(-1, *(axis.size for axis in spanned))
        return table.transpose(0, *(1 + spanned.index(axis) for axis in self.axes))

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Equation 1 for each column of `values`, with shape ``(k, *shape)``."""
        sums = self.sums(np.column_stack([np.ones(self.count), values]) * weights[:, None])
        sums[1:] *= ratio(1, sums[:1])
        return sums[1:]

    def maps(self, response: np.ndarray) -> Maps:
        size = np.abs(response)
        signed = -response if self.signs is None else response * self.signs[:, None]
        columns = [size, signed, *(size * axis.parity[:, None] for axis in self.thinned)]
        means = self.means(np.hstack(columns), self.weights)
        fields = means.reshape(len(columns), -1, *self.shape)
        saliency, effect, ripples = fields[0], fields[1], fields[2:]
        if self.sampling == "random":
            error = random_error(self.sums, size, saliency)
        elif self.thinned:
            error = lattice_error(saliency, effect, ripples, [a.spacing for a in self.thinned])
        else:
            error = np.zeros_like(saliency)
        return Maps(*(np.moveaxis(field, 0, -1) for field in (saliency, effect, error)))

    def saliency_of(self, response: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.moveaxis(self.means(np.abs(response), self.weights * chosen), 0, -1)

    def reaches_every_cell(self) -> bool:
        return bool((self.sums(self.weights[:, None]) > 1e-150).all())


def _without_tails(profiles: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.where(profiles < _NEGLIGIBLE, 0, profiles).astype(dtype)


def _place(
    factors: Sequence[Factor], candidates: Sequence[np.ndarray], steps: np.ndarray
) -> tuple[list[Placed], np.ndarray]:
    """Each factor's distinct centres, from each mask's step among each axis's candidates."""
    placed, index, first = [], [], 0
    for factor in factors:
        own = range(first, first := first + len(factor.axes))
        shape = [len(candidates[i]) for i in own]
        used, inverse = np.unique(np.ravel_multi_index(steps[own], shape), return_inverse=True)
        along = zip(own, np.unravel_index(used, shape), strict=True)
        placed.append(Placed(factor, np.column_stack([candidates[i][at] for i, at in along])))
        index.append(inverse)
    return placed, np.array(index)
