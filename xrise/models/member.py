"""One model of an ensemble: examine it, and choose the fastest form that predicts as it does."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from xrise.models.adapter import Adapter, Form
from xrise.models.outputs import Output, read_output
from xrise.models.reference import Predict, Probe, Reference
from xrise.models.signature import describe
from xrise.models.spec import Batch

logger = logging.getLogger(__name__)

# Tolerances, as fractions of the difference between the probe's rows.
REPEATABLE = 1e-5
INDEPENDENT = 1e-2  # GPUs choose kernels, and so their rounding, by the batch size

_TIMED_ROWS, _TIMING_SECONDS = 64, 0.2  # the most for one call


@dataclass(frozen=True)
class Expected:
    """What a model did on the probe, in the process that was given it."""

    probe: Probe
    reference: Reference
    shape: tuple[int, ...]
    names: tuple[str, ...] | None
    fingerprint: str
    row_seconds: float  # in a small batch, on all of this machine's threads


class Member:
    """An adapter, with the form in which it is called and the batch sizes that it takes."""

    def __init__(self, adapter: Adapter, batch_size: int | None, fixed_batch: bool) -> None:
        self.adapter = adapter
        self.form: Form = adapter.plain
        declared = adapter.fixed_rows
        if declared and batch_size not in (None, declared):
            raise ValueError(
                f"The model takes batches of exactly {declared} rows, but batch_size is "
                f"{batch_size}. Leave batch_size out."
            )
        self.most_rows = declared or batch_size
        self.fixed = bool(declared) or fixed_batch
        self._row_seconds = math.inf  # in the quickest call on made-up rows

    def video_dtype(self, probe: Batch) -> np.dtype:
        """The model's own floating type, or else the probe's. Raises if the inputs do not fit."""
        dtype = self.adapter.dtype
        if signature := self.adapter.signature:
            signature.bind(probe)
            dtype = signature.video_input(probe).dtype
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
            pieces = np.split(np.arange(batch.rows), range(step, batch.rows, step))
            # Each part is copied at once, as the model may reuse the memory of its output.
            parts = [self._on_copy(form, batch.take(rows)) for rows in pieces]
            return Output(np.concatenate([part.values for part in parts]), parts[0].names)
        sent = batch.padded(step) if self.fixed else batch
        values, names = read_output(form(sent), sent.rows)
        return Output(values[: batch.rows], names)

    def examine(self, batch: Batch) -> Expected:
        """Learn the output's shape and whether it is random, and choose the form."""
        probe, first = self._telling_probe(batch)
        reference = Reference.of(first.values)
        forms = self._faster_forms(reference)
        self._choose(forms, probe, reference)
        # The chosen form answers the remaining questions, as a plain call can take a second.
        again = self._predictor(self.form, probe)
        before = reference if self.is_plain else Reference.of(again())
        # For most models, one comparison shows that they are neither random nor mix their rows.
        if not before.matches(partial(self._apart, probe), REPEATABLE):
            if not before.matches(again, REPEATABLE):
                reference = reference.with_noise(self._predictor(self.adapter.plain, probe))
                self._choose(forms, probe, reference)
            self._check_rows_are_independent(probe, reference)
        self._time_more_rows(probe.batch())
        shape, fingerprint = first.values.shape[1:], self.adapter.fingerprint()
        return Expected(probe, reference, shape, first.names, fingerprint, self._row_seconds)

    def reproduces(self, expected: Expected) -> bool:
        """Choose the form of a rebuilt model, and say whether it predicts as the original did."""
        probe, reference = expected.probe, expected.reference
        inconclusive = reference.random or not reference.informative
        if inconclusive and self.adapter.fingerprint() != expected.fingerprint:
            return False
        self._choose(self._faster_forms(reference), probe, reference)
        return not self.is_plain or self.predicts(expected)

    def predicts(self, expected: Expected) -> bool:
        """Whether the model itself gives the expected predictions now."""
        return expected.reference.matches(self._predictor(self.adapter.plain, expected.probe))

    @property
    def is_plain(self) -> bool:
        return self.form == self.adapter.plain

    def _on_copy(self, form: Form, batch: Batch) -> Output:
        values, names = self.predict(form, batch)
        return Output(values.copy(), names)

    def _quietly(self, form: Form, batch: Batch) -> Output:
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # the rows are made up, so warnings would mislead
            output = self._on_copy(form, batch)
        self._row_seconds = min(self._row_seconds, (time.perf_counter() - start) / batch.rows)
        return output

    def _time_more_rows(self, batch: Batch) -> None:
        """A network's time on two rows is mostly the fixed cost of a call."""
        fitting = self.adapter.batch_bytes // batch.row_bytes
        rows = min(_TIMED_ROWS, fitting, int(_TIMING_SECONDS / self._row_seconds))
        if rows > 2 * batch.rows and not self.adapter.may_compile_each_size:
            with suppress(Exception):  # the model may limit its rows to what the job needs
                for _ in range(2):  # the first call of a size allocates
                    self._quietly(self.form, batch.padded(rows))

    def _predictor(self, form: Form, probe: Probe) -> Predict:
        return lambda: self._quietly(form, probe.batch()).values

    def _telling_probe(self, batch: Batch) -> tuple[Probe, Output]:
        """The first probe whose rows the model tells apart, or else the given one."""
        probe = Probe(batch)
        first = self._quietly(self._plain_or_explain, probe.batch())
        if Reference.of(first.values).informative:
            return probe, first
        for other in map(Probe, _rescaled(batch)):
            try:
                output = self._quietly(self.adapter.plain, other.batch())
            except Exception:  # the model may refuse values of this size
                continue
            if Reference.of(output.values).informative:
                return other, output
        return probe, first

    def _plain_or_explain(self, batch: Batch) -> object:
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

    def _faster_forms(self, reference: Reference) -> list[Form]:
        forms = self.adapter.faster_forms()
        # Anything matches a constant, so that vouches for no form that rearranges the model.
        return forms if reference.informative else forms[-1:]

    def _choose(self, forms: Sequence[Form], probe: Probe, reference: Reference) -> None:
        self.form = self.adapter.plain
        for form in forms:
            try:
                if reference.matches(self._predictor(form, probe)):
                    self.form = form
                    return
                logger.debug("%r does not match the model's own prediction", form)
            except Exception:  # the model's own code may do anything while it is traced
                logger.debug("%r failed", form, exc_info=True)

    def _apart(self, probe: Probe) -> np.ndarray:
        """The predictions for the probe's rows, each in a batch without the other."""
        # A third row exposes a first axis that only happens to have size 2. A compiled form is
        # spared it, as it may compile again for each size.
        groups = [0] * (3 if self.is_plain else 2), [1, 1]
        call = partial(self._quietly, self._plain_or_explain if self.is_plain else self.form)
        batch = probe.batch()
        return np.stack([call(batch.take(rows)).values[-1] for rows in groups])

    def _check_rows_are_independent(self, probe: Probe, reference: Reference) -> None:
        if not reference.matches(partial(self._apart, probe), INDEPENDENT):
            raise ValueError(
                "The model's prediction for a row depends on the other rows in its batch, so "
                "masks would leak into each other. Look for a statistic taken over the first "
                "axis, or batch normalisation in training mode. To call it on one row at a time, "
                "give Model(batch_size=1)."
            )


def _rescaled(batch: Batch) -> Iterator[Batch]:
    """The batch with videos that suit logarithms, rectifiers and physical units."""
    video = batch.video
    for other in (0.5 + 0.4 * np.tanh(video), -video, 1e-4 * np.abs(video), 280 + 10 * video):
        yield batch._replace(video=other)
