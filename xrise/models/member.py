"""One model of an ensemble: examine it, and choose the fastest form that predicts as it does."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from xrise.models.adapter import Adapter, Form
from xrise.models.outputs import Output, read_output
from xrise.models.reference import Probe, Reference
from xrise.models.signature import bind, describe, fixed_rows, video_input
from xrise.models.spec import Batch

logger = logging.getLogger(__name__)

REPEATABLE = 1e-5
INDEPENDENT = 1e-2  # GPUs choose kernels, and so their rounding, by the batch size


@dataclass(frozen=True)
class Expected:
    """What a model did on the probe, in the process that was given it."""

    probe: Probe
    reference: Reference
    shape: tuple[int, ...]
    names: tuple[str, ...] | None


class Member:
    """An adapter, with the form in which it is called and the batch sizes that it takes."""

    def __init__(self, adapter: Adapter, batch_size: int | None, fixed_batch: bool) -> None:
        self.adapter = adapter
        self.form: Form = adapter.plain
        declared = fixed_rows(adapter.inputs)
        if declared and batch_size not in (None, declared):
            raise ValueError(
                f"The model takes batches of exactly {declared} rows, but batch_size is "
                f"{batch_size}. Leave batch_size out."
            )
        self.most_rows = declared or batch_size
        self.fixed = bool(declared) or fixed_batch

    def video_dtype(self, probe: Batch) -> np.dtype:
        """The model's own floating type, or else the probe's. Raises if the inputs do not fit."""
        dtype = self.adapter.dtype
        if self.adapter.inputs:
            bind(self.adapter.inputs, probe)
            dtype = video_input(self.adapter.inputs, probe).dtype
        if dtype is None:
            return probe.video.dtype
        if dtype.kind in "biu":
            raise TypeError(
                f"The model takes its video as {dtype}, which would round the perturbations "
                "away. Give a model whose input is floating point."
            )
        return np.dtype(np.float64 if dtype == np.float64 else np.float32)

    def predict(self, form: Form, batch: Batch) -> Output:
        """Call `form` on any number of rows, in calls of a size that the model takes."""
        step = self.most_rows or batch.rows
        if batch.rows > step:
            parts = [
                self.predict(form, batch.take(np.arange(batch.rows)[start : start + step]))
                for start in range(0, batch.rows, step)
            ]
            return Output(np.concatenate([part.values for part in parts]), parts[0].names)
        rows = batch.rows
        if self.fixed and rows < step:
            batch = batch.take(np.minimum(np.arange(step), rows - 1))
        values, names = read_output(form(batch), batch.rows)
        return Output(values[:rows], names)

    def examine(self, batch: Batch) -> Expected:
        """Learn the output's shape and whether it is random, and choose the form."""
        probe, first = self._first_call(batch)
        reference = Reference.of(first.values)
        self._choose_form(probe, reference)
        # The chosen form answers the remaining questions, as a plain call can take a second.
        again = partial(self._on_probe, self.form, probe)
        if not Reference.of(again()).matches(again, REPEATABLE):
            reference = reference.with_noise(partial(self._on_probe, self.adapter.plain, probe))
            self._choose_form(probe, reference)
        self._check_rows_are_independent(probe, reference)
        return Expected(probe, reference, first.values.shape[1:], first.names)

    def reproduces(self, expected: Expected) -> bool:
        """Choose the form, and say whether it predicts as the original did."""
        self._choose_form(expected.probe, expected.reference)
        return self.form != self.adapter.plain or self.still_reproduces(expected)

    def still_reproduces(self, expected: Expected) -> bool:
        return expected.reference.matches(partial(self._on_probe, self.form, expected.probe))

    def _on_probe(self, form: Form, probe: Probe) -> np.ndarray:
        with np.errstate(all="ignore"):  # the rows are made up, so warnings would mislead
            return self.predict(form, probe.batch()).values.copy()

    def _first_call(self, batch: Batch) -> tuple[Probe, Output]:
        """Call the model in its plain form."""
        probe = Probe(batch)
        with np.errstate(all="ignore"):
            first = self.predict(self._explaining_failure, probe.batch())
        return probe, Output(first.values.copy(), first.names)

    def _explaining_failure(self, batch: Batch) -> object:
        try:
            return self.adapter.plain(batch)
        except Exception as error:
            shapes = ", ".join(describe(array.shape) for array in batch.arrays)
            raise ValueError(
                f"The model ({self.adapter.description}) failed on {batch.rows} made-up rows of "
                f"shape {shapes} with {type(error).__name__}: {error}\n"
                "If it wants another order of dimensions, give Model(dims=...). If it takes only "
                "one batch size, give Model(batch_size=..., fixed_batch=True)."
            ) from error

    def _choose_form(self, probe: Probe, reference: Reference) -> None:
        for form in self.adapter.faster_forms(probe.batch()):
            try:
                if reference.matches(partial(self._on_probe, form, probe)):
                    self.form = form
                    return
                logger.debug("%r does not match the model's own prediction", form)
            except Exception:  # the model's own code may do anything while it is traced
                logger.debug("%r failed", form, exc_info=True)

    def _check_rows_are_independent(self, probe: Probe, reference: Reference) -> None:
        def apart() -> np.ndarray:
            batch = probe.batch()
            with np.errstate(all="ignore"):
                return np.stack(
                    [
                        self.predict(self.form, batch.take([row] * 3)).values[0].copy()
                        for row in range(batch.rows)
                    ]
                )

        if not reference.matches(apart, INDEPENDENT):
            raise ValueError(
                "The model's prediction for a row depends on the other rows in its batch, so "
                "masks would leak into each other. Look for a statistic taken over the first "
                "axis, or batch normalisation in training mode. To call it on one row at a time, "
                "give Model(batch_size=1)."
            )
