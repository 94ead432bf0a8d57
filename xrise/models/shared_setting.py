"""A setting of the whole process, which holds while any thread needs it."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedSetting:
    """The first thread in applies its setting, and the last one out undoes that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._undo = ExitStack()

    @contextmanager
    def held(self, setting: AbstractContextManager) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(setting)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()
