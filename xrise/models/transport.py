"""Pack a model into bytes that load in a process without the user's files, script or modules."""

import io
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import cloudpickle

from xrise.models.frameworks import loaded_frameworks
from xrise.models.origin import is_local

FACTORY_ADVICE = (
    "Give Model(factory=f), where f builds or loads the model on the worker, "
    "or compute with the threaded scheduler."
)

_registering = threading.Lock()


class Packed(NamedTuple):
    """A pickle, and the environment variables under which to load it."""

    content: bytes
    environment: dict[str, str]


class _Pickler(cloudpickle.Pickler):
    """Lets each framework pickle those of its objects that would fail, or load wrongly."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        modules = loaded_frameworks()
        self._reducers = [module.reduce for module in modules if hasattr(module, "reduce")]

    def reducer_override(self, obj: Any) -> Any:
        for reduce in self._reducers:
            if (reduced := reduce(obj)) is not None:
                return reduced
        return super().reducer_override(obj)


def pack(source: Any) -> Packed:
    """Pickle `source` together with the code of the user's own modules."""
    try:
        with _local_modules_by_value():
            content = _dumps(source)
    except Exception:  # a module holds a lock or an open file; workers may be able to import it
        try:
            content = _dumps(source)
        except Exception as error:
            raise pickle.PicklingError(
                f"The model cannot be sent to workers ({error}). {FACTORY_ADVICE}"
            ) from error
    keras = sys.modules.get("keras")
    return Packed(content, {"KERAS_BACKEND": keras.backend.backend()} if keras else {})


def _dumps(source: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(source)
    return file.getvalue()


@contextmanager
def _local_modules_by_value() -> Iterator[None]:
    with _registering, ExitStack() as undo:
        registered = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            if is_local(name) and module.__name__ == name and name not in registered:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
