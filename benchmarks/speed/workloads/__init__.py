"""Models with their data. Each framework has its own module, imported only where it is used."""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

DIMS = ("sample", "time", "lat", "lon", "variable")
GRIDS = {"paper": (104, 5, 8, 3), "regional": (52, 64, 64, 4), "global": (8, 181, 360, 8)}


class Workload(NamedTuple):
    model: Any
    arrays: list[Any]
    """The videos, over `DIMS`, then the months if the model takes them."""
    tuned: Callable[[], tuple[Callable, Callable]] | None = None
    """Gives a function that makes an array native, and the fastest call on native arrays."""


def load(workload: str, **options: Any) -> Workload:
    return pkgutil.resolve_name(f"{__name__}.{workload}")(**options)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)
