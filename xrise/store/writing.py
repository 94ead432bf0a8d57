"""Run a job into a store. The steps are ordered so that a rerun can follow a kill at any point."""

import uuid
from collections.abc import Callable
from typing import Any

import dask
import xarray as xr

from xrise import labels, settings
from xrise.progress import scheduler, unfused
from xrise.store import arrays, differences, fingerprint, layout, safety
from xrise.store.fingerprint import Fingerprint
from xrise.store.folder import Folder, StorePath
from xrise.store.journal import Journal, NotSavedError, Permit, Replay, new_permit
from xrise.store.layout import Manifest
from xrise.store.reading import check_whole, open_unchecked
from xrise.store.resuming import journaled, with_known_scales

_MOST_DIFFERENCES = 4


@unfused()
def to_zarr(
    result: xr.Dataset,
    store: StorePath,
    *,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Run a result into a Zarr store, and return the store opened.

    After an interruption the same call resumes, and on a finished store it runs no mask again.
    It runs on the active Dask client or scheduler, whose workers must all reach the store.

    Parameters
    ----------
    result
        What `explain` or `evaluate` returned: lazy or computed, whole or a selection.
    store
        A path or an fsspec URL.
    overwrite
        Discard a store that xrise wrote there, finished or not, and start afresh.
    storage_options
        Passed to the URL's file system, here and on the workers.
    progress
        Whether to show a progress bar.

    Raises
    ------
    FileExistsError
        If the path holds another job, or anything that `overwrite` must not replace.
    """
    if not isinstance(result, xr.Dataset):
        raise TypeError(
            f"to_zarr stores a result Dataset, not a {type(result).__name__}. To store one "
            "variable, pass result[['saliency']]."
        )
    settings.read(result)
    labels.check_not_empty(result)
    folder = Folder(store, storage_options)
    safety.inspect(folder, result, overwrite)

    checking = scheduler("Checking", progress=progress, delay=1)
    result = arrays.storable(result)
    arrays.rehearse(result)
    result = with_known_scales(result, checking)
    job = fingerprint.take(result, checking)
    # Again, since another run may have come while the data were being read.
    stored = safety.inspect(folder, result, overwrite)
    manifest = {"job": uuid.uuid4().hex, **job}
    if stored is not None and not overwrite:
        _refuse(folder, differences.between(stored, job))
        if layout.is_finished(folder):
            return _reopen(folder, stored, job, result, checking)
        # The first run's predictions stay the reference, so that small drifts cannot add up.
        manifest |= {"job": stored["job"], "stages": stored["stages"]}

    with new_permit(folder) as permit:
        if dask.is_dask_collection(result):
            reach = dask.delayed(permit.check)(dask_key_name=f"xrise-reach-{uuid.uuid4().hex}")
            reach.compute(scheduler=checking)
        _begin(permit, stored, manifest)
        journal = Journal(permit, layout.journal_folder(manifest))
        running = scheduler("Computing", progress=progress)
        arrays.write(journaled(result, journal), permit, running)
        check_whole(folder, manifest)
        _publish(permit)
    _clean_up(folder, manifest)
    return open_unchecked(folder)


def _refuse(folder: Folder, found: list[str]) -> None:
    if found:
        raise FileExistsError(
            f"{folder} holds another job: {'; '.join(found[:_MOST_DIFFERENCES])}. Choose another "
            "path, or replace it with overwrite=True."
        )


def _reopen(
    folder: Folder,
    stored: Manifest,
    job: Fingerprint,
    result: xr.Dataset,
    checking: Callable[..., Any],
) -> xr.Dataset:
    """A finished store of the same model work, if it also holds what `result` makes of that."""
    check_whole(folder, stored)
    opened = open_unchecked(folder)
    if stored["derived"] or job["derived"]:
        replay = Replay(Permit(folder, layout.MANIFEST), layout.journal_folder(stored))
        names = fingerprint.probed_names(result)
        try:
            found = differences.in_values(opened, journaled(result, replay), names, checking)
        except NotSavedError:
            found = ["this result was selected or changed in another way than the stored one"]
        _refuse(folder, found)
    if stored["attributes"] != job["attributes"]:
        _refuse(folder, ["the attributes differ, such as the paths that a command notes"])
    _clean_up(folder, stored)
    return opened


def _begin(permit: Permit, stored: Manifest | None, manifest: Manifest) -> None:
    """Stop earlier runs and drop their arrays, which the journal makes cheap to write again."""
    folder = permit.folder
    if stored is not None:
        layout.tidy(folder, permit.name, layout.journal_folder(stored))
        folder.remove(layout.ROOT, *stored["variables"])
    layout.write_manifest(folder, manifest)
    layout.tidy(folder, permit.name, layout.journal_folder(manifest))


def _publish(permit: Permit) -> None:
    root = permit.folder.read(layout.WITHHELD_ROOT)
    permit.check()
    assert root is not None
    permit.folder.write(layout.ROOT, root)


def _clean_up(folder: Folder, manifest: Manifest) -> None:
    # Only its journal can show that a later selection or calculation is the one stored.
    layout.tidy(folder, *([layout.journal_folder(manifest)] if manifest["derived"] else []))
