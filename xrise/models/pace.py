"""Find the quickest size of call while doing the real work."""

import math
import threading
from statistics import median

_STEP = 3
_FEWEST_ROWS = 2
_ROUNDS = 3
_TURN_BATCHES, _TURN_SECONDS = 3, 0.04  # at least
_TOO_SLOW = 1.2


class Pace:
    """Tries ever smaller sizes until one is clearly slower, and keeps the quickest.

    Small calls stay in the cache and large ones share a fixed cost. Which counts for more
    depends on the model. Sizes take turns, so that other work on the machine slows all alike, and
    all threads take each turn together, since they share the cache.
    """

    def __init__(self, most_rows: int, adjustable: bool) -> None:
        self._best = most_rows
        self._waiting = [most_rows] if adjustable and most_rows > _FEWEST_ROWS else []
        self._turn: list[tuple[float, int]] = []
        self._row_seconds: dict[int, list[float]] = {}
        self._lock = threading.Lock()

    def size(self) -> int:
        """The most rows for each call on the next batch."""
        with self._lock:
            return self._waiting[0] if self._waiting else self._best

    def record(self, size: int, rows: int, seconds: float) -> None:
        """The time of a batch of `rows`, in calls of at most `size`."""
        with self._lock:
            if self._waiting[:1] != [size] or rows <= size / _STEP:
                return
            self._turn.append((seconds, rows))
            if len(self._turn) >= _TURN_BATCHES and sum(s for s, _ in self._turn) >= _TURN_SECONDS:
                speed = median(seconds / rows for seconds, rows in self._turn)
                self._row_seconds.setdefault(self._waiting.pop(0), []).append(speed)
                self._turn = []
                self._waiting = self._waiting or self._next_turns(size)

    def _next_turns(self, last: int) -> list[int]:
        speeds = {rows: median(turns) for rows, turns in self._row_seconds.items()}
        best = min(speeds, key=speeds.__getitem__)
        if len(self._row_seconds[last]) > 1:
            self._best = best
            return []
        if last > _FEWEST_ROWS and speeds[last] < _TOO_SLOW * speeds[best]:
            return [max(_FEWEST_ROWS, math.ceil(last / _STEP))]
        return [*speeds] * (_ROUNDS - 1)
