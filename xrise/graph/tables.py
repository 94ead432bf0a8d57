"""A job's rows, read as predictions, their noise, and the change that each edit makes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xrise.graph.jobs import Job


class Tables(NamedTuple):
    """The tables of a tile, split into their parts. Each part is over instances first."""

    members: np.ndarray  # then over (member, output)
    noise: np.ndarray  # then over output
    changes: np.ndarray  # from the prediction; then over (edit, member, output)

    @classmethod
    def of(cls, job: Job, blocks: Sequence[Sequence[np.ndarray]]) -> Tables:
        rows = np.concatenate([*itertools.chain(*blocks)])
        rows = rows.reshape(-1, job.n_rows, *rows.shape[1:])
        unchanged, edited = np.split(rows, [job.caller.n_unchanged], axis=1)
        members = unchanged.mean(axis=1)
        noise = unchanged.mean(axis=2).std(axis=1, ddof=1)
        if not job.caller.model.random:  # equal rows of one batch may be rounded differently
            noise[noise < 1e-5 * np.abs(rows).max(axis=(1, 2))] = 0
        return cls(members, noise, edited - members[:, None])

    def unchanged(self) -> dict[str, np.ndarray]:
        """The variables of a result that do not depend on any edit."""
        return {
            "prediction": self.members.mean(axis=1),
            "member_prediction": self.members.transpose(0, 2, 1),
            "noise": self.noise,
        }
