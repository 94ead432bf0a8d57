"""ONNX Runtime sessions."""

from collections.abc import Hashable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from xrise.models.adapter import MIB, Adapter, Form
from xrise.models.digest import digest
from xrise.models.signature import Input, Signature
from xrise.models.spec import Batch

_DTYPES = {"float": "float32", "double": "float64"}


class _OwnSession(ort.InferenceSession):
    """A session that xrise opened, and may open again with other options."""


def adapt(model: Any) -> Adapter | None:
    return Session(model) if isinstance(model, ort.InferenceSession) else None


def load(path: Path) -> Any:
    return _open(str(path.resolve()), ort.get_available_providers(), {})


def reduce(obj: Any) -> tuple | None:
    if not isinstance(obj, ort.InferenceSession):
        return None
    return _open, (_content(obj), obj.get_providers(), _side_files(obj))


def _open(
    source: str | bytes, providers: list[str], files: dict[str, bytes], threads: int = 1
) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if files:
        options.add_external_initializers_from_files_in_memory(
            list(files), list(files.values()), [len(content) for content in files.values()]
        )
    # The Azure provider calls remote endpoints, which a model file must not be able to do.
    usable = set(ort.get_available_providers()) - {"AzureExecutionProvider"}
    session = _OwnSession(source, options, [name for name in providers if name in usable] or None)
    session.side_files = files
    return session


def _content(session: Any) -> bytes:
    return session._model_bytes or Path(session._model_path).read_bytes()


def _side_files(session: Any) -> dict[str, bytes]:
    """Weights kept in a file named after the model's, as exporters write them."""
    if session._model_bytes:
        return getattr(session, "side_files", {})
    path, content = Path(session._model_path), _content(session)
    beside = (path.with_name(path.name + ending) for ending in (".data", "_data"))
    return {file.name: file.read_bytes() for file in beside if file.name.encode() in content}


class Session(Adapter):
    may_write_input = False
    may_compile_each_size = False
    tries_sizes = True

    @property
    def description(self) -> str:
        return "ONNX Runtime"

    @cached_property
    def signature(self) -> Signature:
        return Signature([_input(declared) for declared in self.model.get_inputs()])

    @cached_property
    def _output_names(self) -> list[str]:
        return [output.name for output in self.model.get_outputs()]

    @property
    def batch_bytes(self) -> int:
        return 4 * MIB if self._on_cpu else 32 * MIB

    @property
    def _on_cpu(self) -> bool:
        return self.model.get_providers()[0] in ("CPUExecutionProvider", "AzureExecutionProvider")

    @cached_property
    def _single_threaded(self) -> Any:
        return _open(_content(self.model), self.model.get_providers(), _side_files(self.model))

    def faster_forms(self) -> list[Form]:
        """A session's own threads spin against those of the calls beside it, so use one of ours."""
        if isinstance(self.model, _OwnSession) or not self._on_cpu:
            return []
        return [lambda batch: self._run(self._single_threaded, batch)]

    def plain(self, batch: Batch) -> Any:
        return self._run(self.model, batch)

    def on_threads(self, form: Form, threads: int) -> Form:
        session = self.model
        if threads == 1:
            return form
        if not isinstance(session, _OwnSession):
            return self.plain
        source = session._model_bytes or session._model_path
        return partial(
            self._run, _open(source, session.get_providers(), session.side_files, threads)
        )

    def fingerprint(self) -> str:
        files = [_content(self.model), *_side_files(self.model).values()]
        return digest(None, [np.frombuffer(content, np.uint8) for content in files])

    def state(self) -> Hashable:
        return tuple(self.model.get_providers())  # nothing else of a session can change

    def _run(self, session: Any, batch: Batch) -> dict[str, Any]:
        names = self._output_names
        return dict(zip(names, session.run(names, self.signature.bind(batch)), strict=True))


def _input(declared: Any) -> Input:
    shape = tuple(size if isinstance(size, int) else None for size in declared.shape)
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    return Input(declared.name, shape or None, np.dtype(_DTYPES.get(kind, kind)))
