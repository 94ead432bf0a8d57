"""Let a Dask worker reuse freed memory while it calls a model.

Dask starts its workers with MALLOC_TRIM_THRESHOLD_, and glibc then asks the system anew for every
array over 128 KiB. A network pays for that in each layer of each call.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import psutil

from xrise.models.shared_setting import SharedSetting

# For each variable: its number in mallopt, glibc's default, and the most that glibc would choose.
_THRESHOLDS = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**17, 2**26),
    "MALLOC_MMAP_THRESHOLD_": (-3, 2**17, 2**25),
}

_setting = SharedSetting()


def reusing_memory() -> AbstractContextManager:
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" in _started_with():
        return _setting.held(_raised_thresholds())
    return nullcontext()


@cache
def _started_with() -> dict[str, str]:
    """Not `os.environ`: a client has the variable too once it has started workers."""
    return psutil.Process().environ()


@contextmanager
def _raised_thresholds() -> Iterator[None]:
    libc = ctypes.CDLL(None)
    before = {n: int(_started_with().get(name) or low) for name, (n, low, _) in _THRESHOLDS.items()}
    for number, _, high in _THRESHOLDS.values():
        libc.mallopt(number, max(high, before[number]))
    try:
        yield
    finally:
        for number, value in before.items():
            libc.mallopt(number, value)
