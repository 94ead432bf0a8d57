"""Small sets of masks, kept for all the instances of a result."""

import math

import numpy as np

from xrise.masking.design import Design, product
from xrise.masking.edits import Factors

# More than this would be slower to read back than to make again.
_MOST_VALUES = 2**23
_FEWEST_INSTANCES = 8


def factors_for(design: Design, instances: int, peaks: int) -> Factors:
    """`design.factors`, or the same masks from memory where that is quicker."""
    is_small = peaks * design.count * math.prod(design.shape) <= _MOST_VALUES
    return _Kept(design) if is_small and instances >= _FEWEST_INSTANCES else design.factors


class _Kept:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._masks: dict[np.floating, np.ndarray] = {}

    def __call__(self, start: int, stop: int, peak: np.floating) -> list[np.ndarray]:
        if peak not in self._masks:
            self._masks[peak] = product(self._design.factors(0, self._design.count, peak))
        return [self._masks[peak][start:stop]]

    def __reduce__(self) -> tuple:
        return _Kept, (self._design,)
