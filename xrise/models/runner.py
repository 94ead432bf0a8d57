"""Call an ensemble on batches, within a share of the machine."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from xrise.models.allocator import reusing_memory
from xrise.models.member import Expected, Member
from xrise.models.pace import Pace
from xrise.models.spec import Batch, Share
from xrise.models.threads import ThreadLimit

MOST_ROWS = 4096


class Runner:
    """Predicts batches of the size that `pace` gives. Safe to call from many threads."""

    def __init__(self, members: Sequence[Member], expected: Expected, share: Share) -> None:
        self._members = members
        self._forms = [each.adapter.on_threads(each.form, share.call_threads) for each in members]
        self._shape = expected.shape
        self._thread_limit = ThreadLimit(share.call_threads)
        self.may_write_input = members[-1].adapter.may_write_input  # the others are given copies
        probe = expected.probe.batch()
        output_bytes = 8 * math.prod(self._shape) * len(members)
        rows = min(_most_rows(each, probe, output_bytes, share) for each in members)
        adjustable = all(each.adapter.takes_any_size and not each.most_rows for each in members)
        self.pace = Pace(rows, adjustable)

    @contextmanager
    def within_share(self) -> Iterator[None]:
        """Hold this around a run of calls: setting it takes as long as a small model's call."""
        with self._thread_limit.applied(), reusing_memory():
            yield

    def __call__(self, batch: Batch) -> np.ndarray:
        """Predictions over (row, member, *output)."""
        outputs, start = [], time.perf_counter()
        for member, form in zip(self._members, self._forms, strict=True):
            protect = member.adapter.may_write_input and member is not self._members[-1]
            values = member.predict(form, batch.map(np.copy) if protect else batch).values
            if values.shape[1:] != self._shape:
                raise ValueError(
                    f"The model returned shape {values.shape} for {batch.rows} rows, but each "
                    f"row had shape {self._shape} before. Its output must keep one shape."
                )
            outputs.append(values)
        self.pace.record(batch.rows, time.perf_counter() - start)
        return np.stack(outputs, axis=1) if len(outputs) > 1 else values[:, None].copy()


def _most_rows(member: Member, probe: Batch, output_bytes: int, share: Share) -> int:
    if member.most_rows:
        return int(member.most_rows)
    fastest = member.adapter.batch_bytes // probe.row_bytes
    affordable = share.memory // (member.adapter.working_bytes(probe) + 2 * output_bytes)
    return max(min(fastest, affordable, MOST_ROWS), 1)
