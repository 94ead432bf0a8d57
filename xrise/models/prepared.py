"""A model that has been examined once, and can then be run in any process."""

import uuid
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xrise.models.adapter import Adapter
from xrise.models.cache import Cache
from xrise.models.digest import digest
from xrise.models.ensemble import Ensemble, members_of, sources_of
from xrise.models.frameworks import adapt
from xrise.models.member import Expected
from xrise.models.runner import Runner
from xrise.models.spec import Batch, Model, Share
from xrise.models.transport import Packed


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
    row_seconds: float
    batch_bytes: int
    _source: Ensemble | Packed = field(repr=False)
    _token: str = field(repr=False, default_factory=lambda: uuid.uuid4().hex)

    def runner(self, share: Share) -> Runner:
        """The model, loaded and checked once in this process."""
        source = self._source
        if isinstance(source, Packed):
            return _received.get(self._token, lambda: Ensemble.load(source, share)).runner(share)
        return source.runner(share)

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        return vars(self) | {"_source": source if isinstance(source, Packed) else source.packed()}

    def __dask_tokenize__(self) -> str:
        return self._token


_received: Cache[Ensemble] = Cache(16)
_recent: Cache[Prepared] = Cache(4)


def prepare(model: Model, probe: Batch) -> Prepared:
    """Examine a model on two made-up rows, and fail now if it cannot be explained."""
    adapters = [adapt(each) for each in sources_of(model)]
    key = _identity(model, adapters, probe)
    if key is None:
        return _examine(model, adapters, probe)
    return _recent.get(key, lambda: _examine(model, adapters, probe))


def _identity(model: Model, adapters: Sequence[Adapter], probe: Batch) -> Hashable | None:
    """All that a prepared model depends on, or None if an edit could go unseen."""
    # The cache keeps the models alive, so their ids are not reused while they are in it.
    states = tuple((id(adapter.model), adapter.state()) for adapter in adapters)
    if model.factory or any(state is None for _, state in states):
        return None
    layout = tuple((array.shape[1:], array.dtype) for array in probe.arrays)
    return states, layout, tuple(probe.kwargs), model.batch_size, model.fixed_batch


def _examine(model: Model, adapters: Sequence[Adapter], probe: Batch) -> Prepared:
    members = members_of(model, adapters)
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
    fingerprints = [each.fingerprint for each in expected]
    return Prepared(
        output_shape=first.shape,
        output_names=first.names,
        n_members=len(members),
        random=any(each.reference.random for each in expected),
        dtype=dtype,
        description=kinds if len(members) == 1 else f"ensemble of {len(members)}: {kinds}",
        fingerprint=digest(fingerprints) if any(fingerprints) else "",
        row_seconds=sum(each.row_seconds for each in expected),
        batch_bytes=min(adapter.batch_bytes for adapter in adapters),
        _source=Ensemble(model, members, expected),
    )


def _layout(expected: Expected) -> str:
    return f"shape {expected.shape}" + (f" named {expected.names}" if expected.names else "")
