"""Read the model's inputs from files, and note in a result how that was done."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xarray as xr

import xrise
from xrise.cli import values
from xrise.cli.paths import is_url

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)

ATTRIBUTE = "xrise_command"


class Input(NamedTuple):
    """A further input. Without a file, it is in the same one as the video."""

    name: str
    file: str
    variable: str

    @classmethod
    def parse(cls, text: str) -> "Input":
        name, equals, place = text.partition("=")
        if not (equals and name.isidentifier()):
            name, place = "", text
        file, _, variable = place.rpartition(":")
        return cls(name, file, variable)


@dataclass(frozen=True)
class Recipe:
    """The options that say what the model takes and gives, which `evaluate` needs again.

    The model is not among them: a store from someone else must not choose the code to run.
    """

    data: str
    inputs: list[Input]
    channels: str | None
    array: str | None
    window: str | None
    select: list[str]
    model_dims: str | None
    outputs: str | None
    target: str | None
    units: str | None

    @classmethod
    def recall(cls, result: xr.Dataset, store: str) -> "Recipe":
        if ATTRIBUTE not in result.attrs:
            raise ValueError(
                f"{store} was not written by 'xrise explain', so it does not say where its data "
                "are. Score it in Python, with xrise.evaluate(data, model, result)."
            )
        noted = json.loads(result.attrs[ATTRIBUTE])
        recipe = cls(**noted | {"inputs": [Input(*fields) for fields in noted["inputs"]]})
        if is_url(store):
            return recipe
        return recipe._moved(lambda file: os.path.normpath(Path(store).resolve() / file))

    def attributes(self, store: str) -> dict[str, str]:
        """Paths are noted from the store, so that a folder with both can be moved or shared."""
        start = partial(os.path.relpath, start=Path(store).resolve())
        spell: Callable[[Path], str] = str if is_url(store) else start
        recipe = self._moved(lambda file: spell(Path(file).resolve()))
        return {ATTRIBUTE: json.dumps(asdict(recipe))}

    @property
    def files(self) -> list[str]:
        return [self.data, *(further.file for further in self.inputs if further.file)]

    def read(self) -> tuple[xr.DataArray, Any]:
        """The video and the further inputs, both lazy."""
        video = self.video_in(self.data)
        check_selectable(self.select, [*video.dims, *(["sample"] if self.window else [])])
        arrays = [
            self._cut(_variable(file or self.data, name), may_be_static=True)
            for _, file, name in self.inputs
        ]
        keywords = [further.name for further in self.inputs if further.name]
        if keywords and len(set(keywords)) < len(arrays):
            raise ValueError("Give every --input a different NAME=, or give none a name.")
        inputs = dict(zip(keywords, arrays, strict=True)) if keywords else arrays
        return self._cut(video, may_be_static=False), inputs

    def video_in(self, file: str) -> xr.DataArray:
        if self.array is not None:
            return _variable(file, self.array)
        further = [name for _, elsewhere, name in self.inputs if not elsewhere]
        dataset = _open(file).drop_vars([] if self.channels else further, errors="ignore")
        return xrise.video(dataset, values.names(self.channels))

    def _cut(self, array: xr.DataArray, *, may_be_static: bool) -> xr.DataArray:
        array = selected(array, self.select)
        if self.window is None:
            return array
        dim, length = values.pair(self.window)
        if may_be_static and dim not in array.dims:
            return array
        of_samples = [text for text in self.select if values.pair(text)[0] == "sample"]
        return selected(xrise.windows(array, **{dim: values.literal(length)}), of_samples)

    def _moved(self, move: Callable[[str], str]) -> "Recipe":
        def local(file: str) -> str:
            return move(file) if file and not is_url(file) else file

        inputs = [further._replace(file=local(further.file)) for further in self.inputs]
        return replace(self, data=local(self.data), inputs=inputs)


def _open(path: str) -> xr.Dataset:
    if is_url(path) or Path(path).is_dir():
        return xr.open_zarr(path, decode_coords="all", consolidated=False)
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file or store at {path}. Check the path.")
    return xr.open_dataset(path, engine="netcdf4", chunks="auto", decode_coords="all")


def check_selectable(selections: list[str], dims: list[Any]) -> None:
    for dim, _ in map(values.pair, selections):
        if dim not in dims:
            raise ValueError(f"--select names {dim!r}, but the dimensions are {dims}.")


def selected(labelled: Labelled, selections: list[str]) -> Labelled:
    """Apply those of the ``DIM=LABELS`` selections whose dimension is there."""
    for dim, text in map(values.pair, selections):
        if dim not in labelled.dims:
            continue
        labels = labelled[dim]
        read = values.literal if labels.dtype.kind in "iuf" else str
        wanted: Any
        if ".." in text:
            ends = values.interval(text, read)
            falls = labels.size > 1 and labels.to_index().is_monotonic_decreasing
            rises = None in ends or ends[0] <= ends[1]
            wanted = slice(*(ends[::-1] if falls and rises else ends))
        else:
            wanted = [read(label) for label in text.split(",")] if "," in text else read(text)
        nothing = ValueError(
            f"--select {dim}={text} does not match the labels of {dim!r}, which run from "
            f"{labels.values[0]} to {labels.values[-1]}. Give labels that exist, and a range as "
            "LOW..HIGH."
        )
        try:
            if isinstance(wanted, list):  # in a list, xarray would take a month for its first day
                places = labels.copy(data=np.arange(labels.size))
                each = [places.sel({dim: label}).values for label in wanted]
                labelled = labelled.isel({dim: np.hstack(each)})
            else:
                labelled = labelled.sel({dim: wanted})
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise nothing from error
        if labelled.sizes.get(dim) == 0:
            raise nothing
    return labelled


def _variable(file: str, name: str) -> xr.DataArray:
    dataset = _open(file)
    if name not in dataset.variables:
        raise ValueError(f"{file} has no variable {name!r}. It has {list(dataset.data_vars)}.")
    return dataset[name]
