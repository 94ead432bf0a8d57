"""The members of a model as they are loaded in one process."""

import pickle
import threading
import time
from collections.abc import Sequence

from xrise.models.adapter import Adapter
from xrise.models.cache import Cache
from xrise.models.frameworks import adapt
from xrise.models.member import Expected, Member
from xrise.models.runner import Runner
from xrise.models.spec import Model, Share
from xrise.models.threads import default_environment, pool_sizes
from xrise.models.transport import FACTORY_ADVICE, Packed, pack

CHECK_SHARE = 0.01  # of the time, at most, goes to checking that the weights are unchanged


class Ensemble:
    """One model or several, with what each is expected to predict on its probe."""

    def __init__(self, model: Model, members: list[Member], expected: list[Expected]) -> None:
        self._factory = model.factory
        self._options = (model.batch_size, model.fixed_batch)
        self.members = members
        self._expected = expected
        self._runners: Cache[Runner] = Cache(4)
        self._packed: Packed | None = None
        self._packing = threading.Lock()
        self._checking = threading.Lock()
        self._next_check = 0.0

    def runner(self, share: Share) -> Runner:
        self._check_unchanged()
        return self._runners.get(share, lambda: Runner(self.members, self._expected[0], share))

    def _check_unchanged(self) -> None:
        """The user's models may have been trained since the result was built."""
        with self._checking:
            start = time.monotonic()
            if start < self._next_check:
                return
            for member, expected in zip(self.members, self._expected, strict=True):
                if _has_changed(member, expected):
                    raise RuntimeError(
                        "The model was changed after the result was built. Build the result "
                        "again, and compute it before training the model further."
                    )
            self._next_check = start + (time.monotonic() - start) / CHECK_SHARE

    def packed(self) -> Packed:
        with self._packing:
            if self._packed is None:
                # Paths were loaded here, so it is the models themselves that travel.
                models = None if self._factory else [each.adapter.model for each in self.members]
                size, fixed = self._options
                model = Model(models, factory=self._factory, batch_size=size, fixed_batch=fixed)
                self._packed = pack((model, self._expected))
            return self._packed

    @classmethod
    def load(cls, packed: Packed, share: Share) -> "Ensemble":
        """Rebuild the members on a worker, and check each against the original."""
        with default_environment(pool_sizes(share) | packed.environment):
            try:
                model, expected = pickle.loads(packed.content)
                members = members_of(model, [adapt(each) for each in sources_of(model)])
                faithful = len(members) == len(expected) and all(
                    map(Member.reproduces, members, expected)
                )
            except Exception as error:
                raise RuntimeError(
                    f"The model failed on a worker with {type(error).__name__}: {error}\n"
                    "Workers need the client's packages, in the same versions, and any file that "
                    f"the model opens. {FACTORY_ADVICE}"
                ) from error
        if not faithful:
            advice = (
                "The factory must give the same model every time: load saved weights in it."
                if model.factory
                else "It was changed after the result was built, or reads state that did not "
                f"travel with it. {FACTORY_ADVICE}"
            )
            raise RuntimeError(f"The model predicts differently on a worker than here. {advice}")
        return cls(model, members, expected)


def _has_changed(member: Member, expected: Expected) -> bool:
    # A fingerprint also changes with harmless attributes, such as a count of calls.
    return member.adapter.fingerprint() != expected.fingerprint and not member.predicts(expected)


def sources_of(model: Model) -> list[object]:
    """Each member as the user gave it, or as the factory builds it."""
    source = model.factory() if model.factory else model.model
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ValueError("The ensemble is empty. Give at least one model.")
    return sources


def members_of(model: Model, adapters: Sequence[Adapter]) -> list[Member]:
    return [Member(adapter, model.batch_size, model.fixed_batch) for adapter in adapters]
