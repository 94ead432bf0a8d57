"""What the user sees on standard error: progress, and one line for each warning or error."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

_STDERR = 2
_SELF_EXPLAINING = (ImportError, OSError, TypeError, ValueError)

# The library's messages name the fix as Python spells it.
_AS_OPTIONS = {
    "to_zarr(..., overwrite=True)": "--overwrite",
    "overwrite=True": "--overwrite",
    "Model(dims=...)": "--model-dims",
    "Model(outputs=...)": "--outputs",
    "xrise.Model(target=...)": "--target",
    "Model(target=...)": "--target",
    ".rise.windows()": "--window",
    "variables=.": "--variables.",
    "inputs=.": "--input.",
    "n_masks=": "--n-masks ",
}


def say(message: str) -> None:
    print(message, file=sys.stderr)


def describe(error: BaseException) -> str:
    """The error in one line."""
    text = " ".join([str(error), *getattr(error, "__notes__", [])])
    if not isinstance(error, _SELF_EXPLAINING):
        text = f"{type(error).__name__}: {text} (--debug shows where)"
    return _one_line(text)


@contextmanager
def without_noise() -> Iterator[None]:
    """Let only this process's Python code write to standard error.

    TensorFlow's start-up logs, here and in workers, come from C++ and obey no setting.
    """
    with (
        os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace") as terminal,
        Path(os.devnull).open("w") as nowhere,
        redirect_stderr(terminal),
        warnings.catch_warnings(),
    ):
        # Tasks that Ctrl-C cancels on a cluster are logged one by one, until the process ends.
        logging.getLogger("asyncio").setLevel(logging.CRITICAL)
        warnings.showwarning = _show_warning
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), _STDERR)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"xrise: warning: {_one_line(str(message))}")


def _one_line(text: str) -> str:
    for python, option in _AS_OPTIONS.items():
        text = text.replace(python, option)
    return " ".join(text.split())
