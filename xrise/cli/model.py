"""Find the models that a command names."""

import runpy
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import xrise


def load(references: list[str], **options: Any) -> xrise.Model:
    """One model or an ensemble. `options` replace those of an `xrise.Model` named in Python."""
    models = [_find(reference) for reference in references]
    model = models[0] if len(models) == 1 else models
    return replace(model if isinstance(model, xrise.Model) else xrise.Model(model), **options)


def _find(reference: str) -> Any:
    if Path(reference).exists() and not reference.endswith(".py"):
        return Path(reference)
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise FileNotFoundError(
            f"There is no saved model at {reference}. Check the path, or name a function as "
            "module:name or file.py:name."
        )
    namespace = _run_file(Path(source)) if source.endswith(".py") else _import(source)
    if name not in namespace:
        raise ImportError(f"{source} defines no {name!r}. Name a function or a model in it.")
    return namespace[name]


def _run_file(file: Path) -> dict[str, Any]:
    sys.path.insert(0, str(file.resolve().parent))
    return runpy.run_path(str(file), run_name=file.stem)


def _import(module: str) -> dict[str, Any]:
    sys.path.insert(0, str(Path.cwd()))
    return vars(import_module(module))
