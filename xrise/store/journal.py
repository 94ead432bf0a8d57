"""The model's outputs, saved as they are made so that a later run can reuse them."""

import hashlib
import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from xrise.store import layout
from xrise.store.folder import Folder


@dataclass(frozen=True)
class Permit:
    """A file that a task must see in order to work on the store.

    Its name is new for each run. A worker that has another disk under the same path does not
    see it, and nor does a task that outlived its run.
    """

    folder: Folder
    name: str

    def check(self) -> None:
        if not self.folder.exists(self.name):
            raise self.refusal()

    def refusal(self) -> OSError:
        if self.folder.exists(layout.MANIFEST):
            return OSError(
                f"This run in {self.folder} was stopped, or a later run has taken over the store. "
                "If neither is so, this worker has a different folder under that path."
            )
        return OSError(
            f"A worker cannot see {self.folder}. Every worker must reach the store: use a shared "
            "file system or a URL such as s3://..., or store what result.rise.compute() returns."
        )


@contextmanager
def new_permit(folder: Folder) -> Iterator[Permit]:
    permit = Permit(folder, f"{layout.WORK}/run-{uuid.uuid4().hex}")
    folder.write(permit.name, b"")
    try:
        yield permit
    finally:
        # The next run removes it if this fails, and the first error is the one to report.
        with suppress(OSError):
            folder.remove(permit.name)


class NotSavedError(Exception):
    """A replay needs outputs that the journal does not hold."""


@dataclass(frozen=True)
class Journal:
    """One file for each saved run of rows: a checksum, then the rows in NumPy's format."""

    permit: Permit
    name: str

    def read(self, key: str) -> list[tuple[int, np.ndarray]]:
        self.permit.check()
        folder, saved = self.permit.folder, []
        for file in folder.children(self._shelf(key)):
            owner, _, span = file.rpartition("/")[2].partition("-")
            if owner != key:
                continue
            content = folder.read(file) or b""
            checksum, payload = content[:32], content[32:]
            if checksum == _checksum(file, payload):
                start = int(span.partition("-")[0])
                saved.append((start, np.load(io.BytesIO(payload), allow_pickle=False)))
        return saved

    def write(self, key: str, start: int, rows: np.ndarray) -> None:
        file, buffer = f"{self._shelf(key)}/{key}-{start}-{start + len(rows)}", io.BytesIO()
        np.save(buffer, rows, allow_pickle=False)
        payload = buffer.getvalue()
        self.permit.folder.write(file, _checksum(file, payload) + payload)
        # Checked last, so that an interrupted block keeps its rows and then stops.
        self.permit.check()

    def _shelf(self, key: str) -> str:
        """One folder for all would be slow to list, and one for each key slow to delete."""
        return f"{self.name}/{key[:2]}"


class Replay(Journal):
    """A journal that stops a task instead of letting it call the model."""

    def read(self, key: str) -> list[tuple[int, np.ndarray]]:
        if saved := super().read(key):
            return saved
        raise NotSavedError

    def write(self, key: str, start: int, rows: np.ndarray) -> None:
        raise NotSavedError


def _checksum(file: str, payload: bytes) -> bytes:
    return hashlib.sha256(file.encode() + payload).digest()
