"""Take a table's rows from an earlier run where it has them, and save the others as they come."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

_SAVE_SECONDS = 5.0


class Journal(Protocol):
    """Keeps finished rows of a table, so that no later run repeats them."""

    def read(self, key: str) -> list[tuple[int, np.ndarray]]:
        """Every run of rows saved under `key`, with the number of its first row."""

    def write(self, key: str, start: int, rows: np.ndarray) -> None:
        """Save a run of rows, wholly or not at all."""


def resumed(
    journal: Journal, key: str, wanted: range, predict: Callable[[range], Iterable[np.ndarray]]
) -> np.ndarray:
    pieces, start = [], wanted.start
    saved = sorted(journal.read(key), key=lambda run: run[0])
    for first, rows in [*saved, (wanted.stop, np.empty(0))]:
        if gap := range(start, min(first, wanted.stop)):
            for part in _every_few_seconds(predict(gap)):
                journal.write(key, start, part)
                pieces.append(part)
                start += len(part)
        if start < wanted.stop and len(part := rows[start - first : wanted.stop - first]):
            pieces.append(part)
            start += len(part)
    return np.concatenate(pieces)


def _every_few_seconds(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, since = [], time.monotonic()
    for part in parts:
        held.append(part)
        if time.monotonic() - since > _SAVE_SECONDS:
            yield np.concatenate(held)
            held, since = [], time.monotonic()
    if held:
        yield np.concatenate(held)
