"""The ways to perturb a video, and their settings."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

Width: TypeAlias = float | str | datetime.timedelta | np.timedelta64
Sigma: TypeAlias = Width | Mapping[str, Width] | None
Cells: TypeAlias = int | Mapping[str, int] | None
Baseline: TypeAlias = "float | Mapping[Any, float] | xr.DataArray | None"


@dataclass(frozen=True)
class Gaussian:
    r"""Add a Gaussian bump to the data, or take one away: the ST-RISE paper's method.

    .. math:: x_j = x + b_j a G_j, \qquad
        G_j(p) = \exp\Big(-\frac12 \sum_d \big((p_d - c_{jd}) / \sigma_d\big)^2\Big)

    Parameters
    ----------
    sigma
        The bump's width: a number of cells, a length (``"56D"``, ``"10km"``), or a mapping of
        those by dimension. Default: ``max(0.75, size / 13)`` cells.
    amplitude
        The bump's height in the data's units: a number, or a mapping by variable. Default: each
        variable's standard deviation over the array.
    bounds
        ``(low, high)``, or a mapping of those by variable. Either may be None. No bump pushes a
        value past them.
    """

    sigma: Sigma = None
    amplitude: float | Mapping[Any, float] | None = None
    bounds: (
        tuple[float | None, float | None] | Mapping[Any, tuple[float | None, float | None]] | None
    ) = None

    def __post_init__(self) -> None:
        _check_sigma(self.sigma)
        _check("amplitude", self.amplitude, _is_positive, "a number above 0")
        _check(
            "bounds", self.bounds, _is_interval, "(low, high) with low < high; either may be None"
        )


@dataclass(frozen=True)
class Fade:
    """Fade the data to a baseline under a Gaussian bump: ``x + G * (baseline - x)``.

    Parameters
    ----------
    sigma
        As for `Gaussian`.
    baseline
        What stands for "no information": a number, a mapping by variable, or a DataArray such as
        a climatology. Default: each variable's mean over the array.
    """

    sigma: Sigma = None
    baseline: Baseline = None

    def __post_init__(self) -> None:
        _check_sigma(self.sigma)


@dataclass(frozen=True)
class Bernoulli:
    """The original RISE: keep coarse random cells, and fade the rest to a baseline.

    Parameters
    ----------
    cells
        Coarse cells along each dimension: a number, or a mapping by dimension. Default: 7.
    p
        The probability that a coarse cell is kept.
    baseline
        As for `Fade`.
    """

    cells: Cells = None
    p: float = 0.5
    baseline: Baseline = None

    def __post_init__(self) -> None:
        _check("cells", self.cells, is_count, "a whole number of at least 1")
        if not (_is_positive(self.p) and self.p < 1):
            raise ValueError(f"p is {self.p!r}. It must be a number between 0 and 1.")


@dataclass(frozen=True)
class Occlusion:
    """Replace a sliding box with a baseline.

    Parameters
    ----------
    window
        The box's width in cells: a number, or a mapping by dimension. Default: ``2 * size / 13``,
        rounded up.
    baseline
        As for `Fade`.
    stride
        Cells from one box to the next, in the same forms. Default: half the window, rounded up.
    """

    window: Cells = None
    baseline: Baseline = None
    stride: Cells = None

    def __post_init__(self) -> None:
        _check("window", self.window, is_count, "a whole number of cells, at least 1")
        _check("stride", self.stride, is_count, "a whole number of cells, at least 1")


Method: TypeAlias = Gaussian | Fade | Bernoulli | Occlusion


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed is {seed!r}. It must be a whole number of at least 0.")


def is_length(value: Any) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64)


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def _is_interval(value: Any) -> bool:
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    given = [end for end in value if end is not None]
    return all(isinstance(end, Real) for end in given) and (len(given) < 2 or given[0] < given[1])


def _check_sigma(sigma: Sigma) -> None:
    expected = 'a number of cells above 0, or a length such as "56D" or "10km"'
    _check("sigma", sigma, lambda value: is_length(value) or _is_positive(value), expected)


def _check(name: str, setting: Any, is_valid: Callable[[Any], bool], expected: str) -> None:
    if setting is None:
        return
    values: Mapping[Hashable, Any] = setting if isinstance(setting, Mapping) else {None: setting}
    for key, value in values.items():
        if not is_valid(value):
            where = name if key is None else f"{name}[{key!r}]"
            raise ValueError(f"{where} is {value!r}. It must be {expected}.")
