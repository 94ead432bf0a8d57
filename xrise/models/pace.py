"""Find the quickest size of call while doing the real work."""

import math
import threading
from collections import defaultdict
from statistics import median

FEWEST_ROWS = 2  # a model may squeeze the axis of a single row away

_TURN_BATCHES, _TURN_SECONDS = 3, 0.04  # at least
_TOO_SLOW = 1.3


class Pace:
    """Halves the size until it is clearly too small, and then keeps to the quickest.

    Small calls stay in the cache and large ones share a fixed cost. Which counts for more depends
    on the model. All threads take each size's turn together, since they share the cache. Other work
    on the machine can spoil a sweep, so it is repeated, ever more rarely.
    """

    def __init__(self, most_rows: int, adjustable: bool) -> None:
        self.size = self._most_rows = most_rows
        self._spent = 0.0
        self._next_sweep = 0.0 if adjustable and most_rows > FEWEST_ROWS else math.inf
        self._turn: list[tuple[float, int]] = []
        self._sweep: dict[int, float] = {}
        self._sweep_start: float | None = None
        self._slowness: dict[int, list[float]] = defaultdict(list)
        self._lock = threading.Lock()

    def record(self, size: int, rows: int, seconds: float) -> None:
        """The time of a batch of `rows`, in calls of at most `size`."""
        with self._lock:
            self._spent += seconds
            if self._sweep_start is None:
                if self._spent < self._next_sweep:
                    return
                self.size, self._sweep_start = self._most_rows, self._spent
            if size == self.size:
                self._turn.append((seconds, rows))
            if len(self._turn) >= _TURN_BATCHES and sum(s for s, _ in self._turn) >= _TURN_SECONDS:
                self._end_turn(self._sweep_start)

    def _end_turn(self, sweep_start: float) -> None:
        self._sweep[self.size] = median(seconds / rows for seconds, rows in self._turn)
        self._turn = []
        least = min(self._sweep.values())
        if self.size > FEWEST_ROWS and self._sweep[self.size] < _TOO_SLOW * least:
            self.size = math.ceil(self.size / 2)
            return
        for size, row_seconds in self._sweep.items():
            self._slowness[size].append(row_seconds / least)
        self.size = min(self._slowness, key=lambda size: median(self._slowness[size]))
        self._sweep, self._sweep_start = {}, None
        self._next_sweep = self._spent + 3 * sweep_start  # the first two follow at once
