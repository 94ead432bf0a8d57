"""How far a map from some of the masks is from the map of them all. No model calls."""

from collections.abc import Callable, Sequence

import numpy as np

from xrise.masking.design import ratio


def random_error(
    sums: Callable[[np.ndarray, int], np.ndarray], size: np.ndarray, saliency: np.ndarray
) -> np.ndarray:
    """The standard error of a weighted mean of independent draws.

    `sums(values, power)` adds up each column of values times that power of the masks.
    """
    ones = np.ones((len(size), 1))
    total = sums(ones, 1)
    squares = sums(np.hstack([ones, size, size**2]), 2)
    weight, (first, second) = squares[:1], np.split(squares[1:], 2)
    spread = (second - 2 * saliency * first + saliency**2 * weight).clip(min=0)
    # Deviations from an estimated mean are too small by one degree of freedom.
    freedom = np.maximum(total**2 - weight, 0.1 * total**2)
    return np.sqrt(ratio(spread, freedom))


def lattice_error(
    saliency: np.ndarray,
    effect: np.ndarray,
    ripples: np.ndarray,
    spacings: Sequence[float],
) -> np.ndarray:
    """The error of an even design, from how much its map ripples.

    A ripple is half the difference between the maps of the odd and the even nodes of one thinned
    axis, whose nodes are `spacing` sigmas apart. It is the error of a lattice half as fine. The
    full lattice keeps a small part of it, and more where the response changes sign, because its
    size has a kink there. The two parts were fitted to exact maps of synthetic models.
    """
    sign_changes = (1 - ratio(np.abs(effect), saliency)).clip(0, 1)
    steps = np.array(spacings)
    parts = np.square([0.17 * steps**2, 0.5 * steps]) / len(steps) ** 2
    smooth, kinked = np.tensordot(parts, np.square(ripples), 1)
    return np.sqrt(smooth + kinked * sign_changes)
