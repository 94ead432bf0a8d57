"""Which files make up a store, and its manifest. docs/stores.md describes the format."""

import json
import re
from collections.abc import Collection
from typing import Any

from xrise.store.folder import Folder

FORMAT = 1
ROOT = "zarr.json"
WORK = "_xrise"
# The manifest is the attributes of an empty group, so Zarr readers pass over the work folder.
MANIFEST = f"{WORK}/zarr.json"
WITHHELD_ROOT = f"{WORK}/root.json"

Manifest = dict[str, Any]

_PARTIAL = r"\.[0-9a-f]{32}\.partial"
_METADATA = re.compile(rf"zarr(\.json|{_PARTIAL})")
_CHUNK = re.compile(rf"c(/\d+)*({_PARTIAL})?")


def read_manifest(folder: Folder) -> Manifest | None:
    """The manifest, or None where xrise has not written a store."""
    content = folder.read(MANIFEST)
    if content is None:
        return None
    try:
        manifest = json.loads(content)["attributes"]
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{folder}/{MANIFEST} is damaged, so xrise cannot tell what the store holds. "
            "Delete the store, or choose another path."
        ) from error
    if newer:
        raise ValueError(
            f"{folder} has store format {manifest['format']}, and this xrise knows formats up to "
            f"{FORMAT}. Upgrade xrise, or choose another path."
        )
    return manifest


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    group = {"zarr_format": 3, "node_type": "group", "attributes": {"format": FORMAT, **manifest}}
    folder.write(MANIFEST, json.dumps(group).encode())


def is_finished(folder: Folder) -> bool:
    return folder.exists(ROOT)


def journal_folder(manifest: Manifest) -> str:
    """Each job has its own, so a task left over from a replaced job cannot write into it."""
    return f"{WORK}/journal-{manifest['job']}"


def is_ours(file: str, variables: Collection[str]) -> bool:
    """Whether writing a store of these variables could have made this file."""
    top, _, rest = file.partition("/")
    if top in variables:
        return bool(_METADATA.fullmatch(rest) or _CHUNK.fullmatch(rest))
    return top == WORK or bool(_METADATA.fullmatch(file))


def tidy(folder: Folder, *keep: str) -> None:
    """Empty the work folder of all but the manifest and `keep`."""
    folder.remove(*(name for name in folder.children(WORK) if name not in (MANIFEST, *keep)))
