"""Small sets of masks, made once in a process for all the instances that use them."""

import math
from functools import lru_cache

import numpy as np

from xrise.masking.design import Design, product
from xrise.masking.edits import Factors

# More than this would be slower to read back than to make again.
_MOST_VALUES = 2**22
_FEWEST_USES = 8


def factors_for(design: Design, uses: int) -> Factors:
    """`design.factors`, or the same masks from memory where that is quicker."""
    is_small = design.count * math.prod(design.shape) <= _MOST_VALUES
    return _Kept(design) if is_small and uses >= _FEWEST_USES else design.factors


class _Kept:
    def __init__(self, design: Design) -> None:
        self.design = design

    def __call__(self, start: int, stop: int, peak: np.floating) -> list[np.ndarray]:
        return [_every_mask(self.design, peak)[start:stop]]


@lru_cache(maxsize=4, typed=True)
def _every_mask(design: Design, peak: np.floating) -> np.ndarray:
    return product(design.factors(0, design.count, peak))
