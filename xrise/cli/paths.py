"""Checks on output paths, made before any long work."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from xrise.store import safety
from xrise.store.folder import Folder

_REPORTS = (".html", ".png", ".pdf", ".svg")


def is_url(path: str) -> bool:
    return "://" in path


def check_store(store: str, inputs: Iterable[str], *, overwrite: bool) -> None:
    if Path(store).suffix in (".nc", *_REPORTS):
        raise ValueError(f"The output is a Zarr store, so name it with .zarr, not {store}.")
    _check_apart(store, inputs)
    if not is_url(store) and not (path := Path(store).resolve()).is_file():
        _check_writable(store, next(up for up in [path, *path.parents] if up.exists()))
    safety.inspect(Folder(store), xr.Dataset(), overwrite)


def check_report(file: str | None, others: Iterable[str]) -> None:
    if file is None:
        return
    path = Path(file)
    if is_url(file) or path.suffix not in _REPORTS or path.is_dir():
        raise ValueError(f"A report is a local file ending in one of {_REPORTS}, unlike {file}.")
    _check_apart(file, others)
    _check_writable(file, path.resolve().parent)
    if path.exists():
        path.open("ab").close()


def _check_apart(output: str, others: Iterable[str]) -> None:
    ours = _comparable(output)
    for other in others:
        theirs = _comparable(other)
        if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
            raise ValueError(
                f"Writing {output} would change {other}, which this command needs. Choose "
                "another output."
            )


def _comparable(path: str) -> Path:
    return Path(path) if is_url(path) else Path(path).resolve()


def _check_writable(output: str, folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"Cannot write {output} in {folder}: {error.strerror}. Choose another place."
        ) from error
