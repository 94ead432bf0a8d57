"""A model that has been examined once, and can then be run in any process."""

import hashlib
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xrise.models.adapter import Adapter
from xrise.models.cache import Cache
from xrise.models.frameworks import adapt
from xrise.models.member import Expected, Member
from xrise.models.runner import Runner
from xrise.models.spec import Batch, Model, Share
from xrise.models.threads import default_environment, pool_sizes
from xrise.models.transport import pack, unpack


class Ensemble:
    """The members as they are loaded in this process."""

    def __init__(self, model: Model, members: list[Member], expected: list[Expected]) -> None:
        self.model = model
        self.members = members
        self.expected = expected
        self._runners: Cache[Runner] = Cache(4)
        self._packed: bytes | None = None
        self._lock = threading.Lock()

    def runner(self, share: Share) -> Runner:
        return self._runners.get(share, lambda: Runner(self.members, self.expected[0], share))

    def packed(self) -> bytes:
        with self._lock:
            if self._packed is None:
                self._packed = pack((self.model, self.expected))
            return self._packed

    @classmethod
    def load(cls, packed: bytes, share: Share) -> "Ensemble":
        with default_environment(pool_sizes(share)):
            model, expected = unpack(packed)
            members = _members(model, _adapters(model))
            if not all(m.reproduces(e) for m, e in zip(members, expected, strict=True)):
                raise RuntimeError("The model rebuilt on a worker predicts differently.")
        return cls(model, members, expected)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A model's description, and the means to run it. It pickles to opaque bytes."""

    output_shape: tuple[int, ...]
    output_names: tuple[str, ...] | None
    n_members: int
    random: bool
    dtype: np.dtype
    description: str
    fingerprint: str
    _source: Ensemble | bytes = field(repr=False)
    _token: str = field(repr=False, default_factory=lambda: uuid.uuid4().hex)

    def runner(self, share: Share) -> Runner:
        """The model, loaded and checked once in this process."""
        source = self._source
        if isinstance(source, bytes):
            return _received.get(self._token, lambda: Ensemble.load(source, share)).runner(share)
        return source.runner(share)

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        return vars(self) | {"_source": source if isinstance(source, bytes) else source.packed()}

    def __dask_tokenize__(self) -> str:
        return self._token


_received: Cache[Ensemble] = Cache(16)


def prepare(model: Model, probe: Batch) -> Prepared:
    """Examine a model on two made-up rows, and fail now if it cannot be explained."""
    source = Model(
        model.model,
        factory=model.factory,
        batch_size=model.batch_size,
        fixed_batch=model.fixed_batch,
    )
    return _examine(source, _adapters(source), probe)


def _adapters(model: Model) -> list[Adapter]:
    source = model.factory() if model.factory else model.model
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ValueError("The ensemble is empty. Give at least one model.")
    return [adapt(each) for each in sources]


def _members(model: Model, adapters: Sequence[Adapter]) -> list[Member]:
    return [Member(adapter, model.batch_size, model.fixed_batch) for adapter in adapters]


def _examine(model: Model, adapters: Sequence[Adapter], probe: Batch) -> Prepared:
    members = _members(model, adapters)
    dtype = np.result_type(*(member.video_dtype(probe) for member in members))
    probe = probe._replace(video=probe.video.astype(dtype, copy=False))
    expected = [member.examine(probe) for member in members]
    first = expected[0]
    for number, other in enumerate(expected):
        if (other.shape, other.names) != (first.shape, first.names):
            raise ValueError(
                f"The ensemble's members disagree: member 0 gives {_layout(first)} for each row, "
                f"and member {number} gives {_layout(other)}. Make their outputs alike, or "
                "explain them one by one."
            )
    kinds = ", ".join(dict.fromkeys(adapter.description for adapter in adapters))
    prints = [adapter.fingerprint() for adapter in adapters]
    return Prepared(
        output_shape=first.shape,
        output_names=first.names,
        n_members=len(members),
        random=any(each.reference.random for each in expected),
        dtype=dtype,
        description=kinds if len(members) == 1 else f"ensemble of {len(members)}: {kinds}",
        fingerprint=hashlib.sha256(repr(prints).encode()).hexdigest() if any(prints) else "",
        _source=Ensemble(model, members, expected),
    )


def _layout(expected: Expected) -> str:
    return f"shape {expected.shape}" + (f" named {expected.names}" if expected.names else "")
