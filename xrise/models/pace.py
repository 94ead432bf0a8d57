"""Find the quickest batch size while doing the real work."""

import math
import threading
from statistics import median

_STEP = 3
_ROUNDS = 3
_TURN_CALLS, _TURN_SECONDS = 4, 0.04  # at least
_TOO_SLOW = 1.2


class Pace:
    """Tries ever smaller sizes until one is clearly slower, and keeps the quickest.

    Small batches stay in the cache and large ones share the cost of a call. Which counts for more
    depends on the model. Sizes take turns, so that other work on the machine slows all alike, and
    all threads take each turn together, since they share the cache.
    """

    def __init__(self, most_rows: int, adjustable: bool) -> None:
        self.most_rows = most_rows
        self._waiting = [most_rows] if adjustable else []
        self._turn: list[float] = []
        self._row_seconds: dict[int, list[float]] = {}
        self._lock = threading.Lock()

    def rows_for(self, left: int) -> int:
        """The size of the next batch, when `left` rows are still to be run."""
        with self._lock:
            if self._waiting and left >= 2 * self._waiting[0]:
                return self._waiting[0]
            return math.ceil(left / math.ceil(left / self.most_rows))

    def record(self, rows: int, seconds: float) -> None:
        with self._lock:
            if self._waiting[:1] != [rows]:
                return
            self._turn.append(seconds / rows)
            if len(self._turn) >= _TURN_CALLS and rows * sum(self._turn) >= _TURN_SECONDS:
                self._row_seconds.setdefault(self._waiting.pop(0), []).append(median(self._turn))
                self._turn = []
                self._waiting = self._waiting or self._next_turns(rows)

    def _next_turns(self, last: int) -> list[int]:
        speeds = {rows: median(turns) for rows, turns in self._row_seconds.items()}
        best = min(speeds, key=speeds.__getitem__)
        if len(self._row_seconds[last]) > 1:
            self.most_rows = best
            return []
        if last > 1 and speeds[last] < _TOO_SLOW * speeds[best]:
            return [math.ceil(last / _STEP)]
        return [*speeds] * (_ROUNDS - 1)
