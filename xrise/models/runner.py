"""Call an ensemble on batches, within a share of the machine."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from xrise.models.allocator import reusing_memory
from xrise.models.member import Expected, Member
from xrise.models.pace import FEWEST_ROWS, Pace
from xrise.models.spec import Batch, Share
from xrise.models.threads import ThreadLimit

MOST_ROWS = 4096


class Runner:
    """Predicts batches of up to `most_rows`. Safe to call from many threads."""

    def __init__(self, members: Sequence[Member], expected: Expected, share: Share) -> None:
        self._members = members
        self._forms = [each.adapter.on_threads(each.form, share.call_threads) for each in members]
        self._shape = expected.shape
        self._thread_limit = ThreadLimit(share.call_threads)
        probe = expected.probe.batch()
        output_bytes = 8 * math.prod(self._shape) * len(members)
        self.most_rows = min(_most_rows(each, probe, output_bytes, share) for each in members)
        adjustable = all(each.adapter.tries_sizes and not each.most_rows for each in members)
        self._pace = Pace(self.most_rows, adjustable)

    @contextmanager
    def within_share(self) -> Iterator[None]:
        """Hold this around a run of calls: setting it takes as long as a small model's call."""
        with self._thread_limit.applied(), reusing_memory():
            yield

    def __call__(self, batch: Batch) -> np.ndarray:
        """Predictions over (row, member, *output). The batch is left as it was."""
        rows, size, start = batch.rows, self._pace.size, time.perf_counter()
        calls = max(1, min(math.ceil(rows / size), rows // FEWEST_ROWS))
        outputs = np.empty((rows, len(self._members), *self._shape))
        for call in range(calls):
            part = slice(rows * call // calls, rows * (call + 1) // calls)
            self._predict(batch.part(part), outputs[part])
        self._pace.record(size, rows, time.perf_counter() - start)
        return outputs

    def _predict(self, batch: Batch, outputs: np.ndarray) -> None:
        for number, (member, form) in enumerate(zip(self._members, self._forms, strict=True)):
            given = batch.map(np.copy) if member.adapter.may_write_input else batch
            values = member.predict(form, given).values
            if values.shape[1:] != self._shape:
                raise ValueError(
                    f"The model gave an output of shape {values.shape} for {batch.rows} rows. Each "
                    f"row had shape {self._shape} before. Its output must keep one shape."
                )
            outputs[:, number] = values


def _most_rows(member: Member, probe: Batch, output_bytes: int, share: Share) -> int:
    if member.most_rows:
        return int(member.most_rows)
    fastest = member.adapter.batch_bytes // probe.row_bytes
    affordable = share.memory // (member.adapter.working_bytes(probe) + 2 * output_bytes)
    return max(min(fastest, affordable, MOST_ROWS), 1)
