"""Where to centre bumps so that few of them stand for all.

Equation 1 is a sum over every cell as a centre. The response is smooth in the centre, so that sum
is a quadrature problem: nodes about one sigma apart, with weights, reproduce it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xrise.masking.axes import Axis
from xrise.masking.factors import Factor, Sphere

# Up to this many masks, every one is run.
_FEW_MASKS = 600

# The most that alternating signs may leak into the map of a one-cell source, anywhere on the grid,
# for a model that answers to one sign only. Ordinary models leak a small part of this.
_MOST_LEAK = 0.04


class Nodes(NamedTuple):
    """Centres along one axis, in ranks, and the number of cells that each stands for."""

    at: np.ndarray
    weights: np.ndarray
    spacing: float = 0.0  # in sigmas, or 0 where no cell is left out


class Lattice(NamedTuple):
    """Nodes for each axis of the factors, in order. Signs alternate, or both are run."""

    nodes: list[Nodes]
    alternate: bool

    @property
    def n_centres(self) -> int:
        return math.prod(len(nodes.at) for nodes in self.nodes)


def every_cell(axis: Axis) -> Nodes:
    return Nodes(np.arange(axis.size, dtype=float), np.ones(axis.size))


def choose_lattice(factors: Sequence[Factor], signed: bool, budget: int | None) -> Lattice:
    """The cheapest lattice that is accurate or, given a budget, the finest that fits it."""
    axes = [axis for factor in factors for axis in factor.axes]
    sigmas = [sigma for factor in factors for sigma in factor.sigma_cells]
    places = {
        factor.axes[0]: factor
        for factor in factors
        if isinstance(factor, Sphere) and not factor.axes[0].ordered
    }

    def cost(lattice: Lattice) -> int:
        return lattice.n_centres * (2 if signed and not lattice.alternate else 1)

    def spaced(spacing: float, extra: int, alternate: bool) -> Lattice:
        nodes = [
            _thin(places[axis], spacing) if axis in places else _space(axis, sigma, spacing, extra)
            for axis, sigma in zip(axes, sigmas, strict=True)
        ]
        return Lattice(nodes, alternate)

    def leak(lattice: Lattice) -> float:
        along = zip(axes, sigmas, lattice.nodes, strict=True)
        return math.prod(_leak(axis, sigma, nodes) for axis, sigma, nodes in along)

    # Alternating signs cancel only where bumps overlap along three or more axes.
    overlapping = sum(a.size > 1 and s > 0 for a, s in zip(axes, sigmas, strict=True))
    may_alternate = signed and overlapping >= 3

    def accurate(spacing: float) -> Lattice:
        for extra in (1, 2) if may_alternate else ():
            if leak(lattice := spaced(spacing, extra, True)) <= _MOST_LEAK:
                return lattice
        return spaced(spacing, 1, False)

    complete = Lattice([every_cell(axis) for axis in axes], False)
    if cost(complete) <= (budget or _FEW_MASKS):
        return complete
    # Fewer axes average over fewer nodes, so those must lie closer.
    widest = {1: 0.4, 2: 0.8}.get(overlapping, 1.0)
    default = accurate(widest)
    if budget is None:
        return default
    if cost(default) <= budget:
        for spacing in widest * np.geomspace(0.95, 0.3, 12):
            if cost(finer := accurate(spacing)) > budget:
                break
            default = finer
        return default
    for spacing, extra in _ever_coarser(widest):
        if cost(coarse := spaced(spacing, extra, may_alternate)) <= budget:
            return coarse
    raise ValueError(
        f"n_masks={budget} is too few: masks cannot cover this grid with fewer than "
        f"{cost(coarse)}. Raise n_masks, or leave it out."
    )


def _ever_coarser(finest: float) -> Iterator[tuple[float, int]]:
    for spacing in np.linspace(finest, 1, 7):
        yield float(spacing), 1
    for spacing in np.geomspace(1, 25, 80):
        yield float(spacing), 0


def _space(axis: Axis, sigma: float, spacing: float, extra: int) -> Nodes:
    if sigma == 0:
        return every_cell(axis)
    length = axis.period or axis.size
    count = math.ceil(length / (sigma * spacing) - 1e-9)
    if axis.period:
        count = max(count, 2)
        count += count % 2  # so that signs also alternate across the seam
    else:
        count += extra
    if count >= length:
        return every_cell(axis)
    if axis.period:
        step = length / count
        return Nodes(np.arange(count) * step, np.full(count, step), step / sigma)
    return _open_line(axis.size, sigma, count, extra)


@lru_cache(maxsize=256)
def _open_line(size: int, sigma: float, count: int, extra: int) -> Nodes:
    """Nodes that draw closer towards the ends, where the sum over centres stops abruptly."""
    squeeze, reach = ((0.0, 1.0), (0.5, 1.0), (0.7, 1.2))[extra]
    u = np.arange(2 * count + 1) / 2
    along = u + squeeze * reach * (np.exp(-u / reach) - np.exp((u - count) / reach))
    along = (along - along[0]) / (along[-1] - along[0]) * size - 0.5
    at, weights = along[1::2].clip(0, size - 1), np.diff(along[::2])
    if extra and count <= 1000:
        # Weights that sum the product of two bumps exactly, wherever that product peaks at a node.
        width = sigma / math.sqrt(2)
        sums = [_bumps(node, np.arange(size), width).sum() for node in at]
        fitted = np.linalg.lstsq(_bumps(at[:, None], at, width), sums, rcond=1e-8)[0]
        if (fitted > 0).all():
            weights = fitted.round(9)  # the same on every machine that resumes the job
    return Nodes(at.round(9), weights, size / count / sigma)


def _thin(places: Sphere, spacing: float) -> Nodes:
    """Places, such as the cells of a mesh, each standing for the others that are nearest to it."""
    from scipy.spatial import KDTree

    points = places.points
    tree, free, kept = KDTree(points), np.ones(len(points), bool), []
    for place in range(len(points)):
        if free[place]:
            kept.append(place)
            free[tree.query_ball_point(points[place], 0.35 * spacing * places.sigma_radians)] = 0
    nearest = KDTree(points[kept]).query(points)[1]
    weights = np.bincount(nearest).astype(float)
    return Nodes(np.array(kept, float), weights, spacing if len(kept) < len(points) else 0.0)


def _leak(axis: Axis, sigma: float, nodes: Nodes) -> float:
    """How much of an alternating sum survives smoothing, for a source at the end or inside."""
    if sigma == 0:
        return 1.0
    at, weights = nodes.at[:16], nodes.weights[:16]
    cells = np.linspace(0, min(axis.size - 1, 10 * sigma), 40)
    if axis.period:
        at, weights = np.arange(-8, 9) * nodes.at[1], np.ones(17)
        cells = np.linspace(-4 * sigma, 4 * sigma, 41)
    smooth = weights[:, None] * _bumps(at[:, None], cells, sigma)
    smooth /= smooth.sum(axis=0)
    source = _bumps(np.array([[0], [cells.mean()]]), at, sigma)
    leaked = (source * (-1) ** np.arange(len(at))) @ smooth
    return float((np.linalg.norm(leaked, axis=1) / np.linalg.norm(source @ smooth, axis=1)).max())


def _bumps(centres: np.ndarray, cells: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * ((cells - centres) / sigma) ** 2)
