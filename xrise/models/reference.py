"""A model's prediction on the probe, against which its other forms and copies are checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xrise.models.spec import Batch

Predict = Callable[[], np.ndarray]
"""Predicts the probe's rows."""

DRAWS = 12
KEPT_INPUTS = 32_749  # a prime, so that the repeats do not line up with any axis
KEPT_OUTPUTS = 2_048
ROUNDING_STEPS = 16
STANDARD_ERRORS = 6
NOISE_RATIO = 10


class Pattern(NamedTuple):
    """The start of each row of an array, repeated to fill it. It keeps a probe small to send."""

    start: np.ndarray
    row_shape: tuple[int, ...]

    @classmethod
    def of(cls, array: np.ndarray) -> "Pattern":
        return cls(array.reshape(len(array), -1)[:, :KEPT_INPUTS].copy(), array.shape[1:])

    def fill(self) -> np.ndarray:
        return np.stack([np.resize(row, self.row_shape) for row in self.start])


class Probe:
    """Made-up rows, held compactly."""

    def __init__(self, batch: Batch) -> None:
        self._patterns = batch.map(Pattern.of)

    def batch(self) -> Batch:
        return self._patterns.map(Pattern.fill)


@dataclass(frozen=True)
class Reference:
    """Predictions over (row, output), with their variance if the model is random."""

    mean: np.ndarray
    variance: np.ndarray | None
    epsilon: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Reference":
        return cls(_thin(values), None, float(np.finfo(values.dtype).eps))

    def with_noise(self, predict: Predict) -> "Reference":
        """This reference, remeasured over many calls."""
        draws = np.stack([_thin(predict()) for _ in range(DRAWS)])
        with np.errstate(invalid="ignore"):
            return Reference(draws.mean(axis=0), draws.var(axis=0, ddof=1), self.epsilon)

    @property
    def random(self) -> bool:
        return self.variance is not None

    @property
    def informative(self) -> bool:
        """Whether the rows' predictions differ, so that a match says something."""
        return bool(self._spread().any())

    def matches(self, predict: Predict, tolerance: float = 1e-3) -> bool:
        """Whether `predict` gives these predictions.

        `tolerance` is relative to the difference between the rows, and not to the predictions'
        size, so it means the same for outputs that are tiny or far from zero.
        """
        found = Reference.of(predict()) if self.variance is None else self.with_noise(predict)
        if found.mean.shape != self.mean.shape:
            return False
        size = np.abs(_finite(self.mean)).max(axis=0)
        allowed = tolerance * self._spread() + ROUNDING_STEPS * self.epsilon * size
        with np.errstate(invalid="ignore"):
            same = (found.mean == self.mean) | (np.isnan(found.mean) & np.isnan(self.mean))
            error = np.where(same, 0, np.abs(found.mean - self.mean))
        if self.variance is None or found.variance is None:
            # Among many outputs, a few happen to be near zero in both rows.
            return bool((error <= allowed).mean() >= 0.98 and (error <= allowed.max()).all())
        ours, theirs = _finite(self.variance), _finite(found.variance)
        allowed = allowed + STANDARD_ERRORS * np.sqrt((ours + theirs) / DRAWS)
        quiet, loud = sorted([np.sqrt(ours.sum()), np.sqrt(theirs.sum())])
        return bool((error <= allowed).mean() >= 0.9 and loud <= NOISE_RATIO * quiet)

    def _spread(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return _finite(np.ptp(self.mean, axis=0))


def _thin(values: np.ndarray) -> np.ndarray:
    """At most KEPT_OUTPUTS of each row's outputs, always the same ones."""
    flat = values.reshape(len(values), -1)
    if flat.shape[1] > KEPT_OUTPUTS:
        flat = flat[:, np.random.default_rng(0).choice(flat.shape[1], KEPT_OUTPUTS, replace=False)]
    return flat.astype(np.float64)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)
