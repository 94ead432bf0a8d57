"""A store's folder, on a local disk or behind an fsspec URL."""

import os
import uuid
from contextlib import suppress
from glob import has_magic
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore

StorePath = str | os.PathLike[str]


class Folder:
    """Files by their names within one folder. It means the same folder in every process."""

    def __init__(self, store: StorePath, storage_options: dict[str, Any] | None = None) -> None:
        if not isinstance(store, str | os.PathLike):
            raise TypeError(
                f"store must be a path or a URL such as 's3://bucket/saliency.zarr', not "
                f"{type(store).__name__}. Pass credentials in storage_options."
            )
        self.url = str(store)
        # Other processes write here too, so a remembered listing would be wrong.
        self.options = {**(storage_options or {}), "use_listings_cache": False}
        self.fs, path = fsspec.url_to_fs(self.url, **self.options)
        self.local = isinstance(self.fs, LocalFileSystem)
        self.path = Path(path).resolve().as_posix() if self.local else path.rstrip("/")
        if not self.local and has_magic(self.path):
            raise ValueError(
                f"{self} holds *, ? or [, which fsspec takes for a pattern that matches other "
                "folders. Choose a name without them."
            )

    def __str__(self) -> str:
        return self.path if self.local else self.fs.unstrip_protocol(self.path)

    def zarr(self) -> Store:
        if self.local:
            return LocalStore(self.path)
        return FsspecStore.from_url(self.url, storage_options=self.options)

    def holds(self, store: Store) -> bool:
        """Whether a Zarr store is this folder or lies inside it."""
        if isinstance(store, FsspecStore) and not self.local:
            return f"{store.path.strip('/')}/".startswith(f"{self.path.strip('/')}/")
        path = getattr(store, "root", None) or getattr(store, "path", None)
        return self.local and path is not None and Path(path).resolve().is_relative_to(self.path)

    def exists(self, name: str) -> bool:
        return self.fs.exists(f"{self.path}/{name}")

    def is_file(self) -> bool:
        return self.fs.isfile(self.path)

    def children(self, name: str = "") -> list[str]:
        """The files and folders directly under `name`."""
        try:
            return self._names(self.fs.ls(f"{self.path}/{name}", detail=False))
        except FileNotFoundError:
            return []

    def files(self, name: str = "") -> list[str]:
        """The files at any depth under `name`."""
        return self._names(self.fs.find(f"{self.path}/{name}"))

    def read(self, name: str) -> bytes | None:
        try:
            return self.fs.cat_file(f"{self.path}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        """Write all of a file or none of it, as object stores do by themselves."""
        if not self.local:
            self.fs.pipe_file(f"{self.path}/{name}", content)
            return
        path = Path(self.path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        partial.write_bytes(content)
        partial.replace(path)

    def remove(self, *names: str) -> None:
        """Delete files and whole folders, in the order given."""
        for name in names:
            with suppress(FileNotFoundError):
                self.fs.rm(f"{self.path}/{name}", recursive=True)

    def _names(self, paths: list[str]) -> list[str]:
        # Object stores may list an empty object that stands for the folder itself.
        return sorted(path[len(self.path) + 1 :] for path in paths if not path.endswith("/"))
