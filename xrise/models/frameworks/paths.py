"""Load a saved model with its framework's safe defaults."""

import json
import os
import zipfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


def load(location: str | os.PathLike) -> Any:
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no model at {path}. Check the path.")
    if (path / "saved_model.pb").exists():
        return _framework("saved_model", "tensorflow").load(path)
    if path.suffix not in _LOADERS:
        raise ValueError(
            f"Cannot tell what kind of model {path} is. Give a SavedModel folder or a .keras, .h5, "
            ".onnx, .pt2 or TorchScript .pt file, or load the model yourself and pass the object."
        )
    return _LOADERS[path.suffix](path)


def _framework(file: str, extra: str) -> ModuleType:
    try:
        return import_module(f"{__package__}.{file}")
    except ImportError as error:
        raise ImportError(
            f"This model needs a package that is missing ({error}). "
            f"Install it with: pip install 'xrise[{extra}]'"
        ) from error


def _load_keras(path: Path) -> Any:
    # HDF5 files all go to Keras 3, because tf_keras has no safe mode for them.
    old = False
    if zipfile.is_zipfile(path):
        metadata = zipfile.Path(path, "metadata.json")
        old = metadata.exists() and json.loads(metadata.read_text())["keras_version"][0] == "2"
    module = _framework("keras2", "keras2") if old else _framework("keras3", "tensorflow")
    try:
        return module.keras.models.load_model(path, compile=False, safe_mode=True)
    except Exception as error:
        cause = str(error).strip().splitlines()[-1][:200]
        raise ValueError(
            f"Keras cannot load {path} in safe mode ({cause}). If it has custom layers or Lambdas "
            f"and you trust it, load it yourself with {module.keras.__name__}.models.load_model("
            "path, custom_objects=..., safe_mode=False) and pass the model."
        ) from error


def _load_torch(path: Path) -> Any:
    names = []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = [Path(name).name for name in archive.namelist()]
    if "constants.pkl" in names:
        return _framework("pytorch", "torch").torch.jit.load(path)
    if "archive_format" in names or "serialized_exported_program.json" in names:
        return _framework("pytorch", "torch").torch.export.load(path)
    return _refuse_pickle(path)


def _load_onnx(path: Path) -> Any:
    return _framework("onnx_runtime", "onnx").load(path)


def _refuse_pickle(path: Path) -> Any:
    raise ValueError(
        f"{path} is not a format that xrise opens: it takes it for a pickle, which can run any "
        "code, or for bare weights. If you trust it, load it yourself (torch.load, joblib.load) "
        "and pass the model, or export the model to ONNX or with torch.export."
    )


_LOADERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys([".keras", ".h5", ".hdf5"], _load_keras),
    **dict.fromkeys([".pt", ".pth", ".pt2", ".ts"], _load_torch),
    **dict.fromkeys([".onnx", ".ort"], _load_onnx),
    **dict.fromkeys([".pkl", ".pickle", ".joblib", ".ckpt", ".sav"], _refuse_pickle),
}
