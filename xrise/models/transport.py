"""Pack a model into bytes that another process can load."""

from typing import Any

import cloudpickle


def pack(source: Any) -> bytes:
    return cloudpickle.dumps(source)


def unpack(packed: bytes) -> Any:
    return cloudpickle.loads(packed)
