"""``xrise explain``, ``evaluate`` and ``report``: each passes its options to the library."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

import xrise
from xrise import settings
from xrise.cli import model, paths, values
from xrise.cli.cluster import running_on
from xrise.cli.data import Input, Recipe, check_selectable, selected

_METHODS = {
    "gaussian": xrise.Gaussian,
    "fade": xrise.Fade,
    "bernoulli": xrise.Bernoulli,
    "occlusion": xrise.Occlusion,
}


def explain(arguments: Namespace) -> None:
    options: dict[str, Any] = {**vars(arguments), "inputs": list(map(Input.parse, arguments.input))}
    recipe = Recipe(**{field.name: options[field.name] for field in fields(Recipe)})
    _check_outputs(arguments, recipe.files)
    video, inputs = recipe.read()
    method = _method(arguments, recipe)
    build = partial(
        xrise.explain,
        video,
        _model(arguments, recipe, members=arguments.members or None),
        method=method,
        inputs=inputs,
        **values.given(
            dims=values.names(arguments.dims),
            variables=values.variables(arguments.variables),
            n_masks=arguments.n_masks,
            sampling=arguments.sampling,
            seed=arguments.seed,
            sample_dims=values.names(arguments.sample_dims),
            variable_dim=arguments.variable_dim,
        ),
    )
    stored = _store(lambda: build().assign_attrs(recipe.attributes(arguments.output)), arguments)
    if arguments.report:
        write_report(stored, None, arguments.report)


def evaluate(arguments: Namespace) -> None:
    saliency = _open(arguments.saliency, "explain")
    moved = values.given(
        data=arguments.data, inputs=[Input.parse(text) for text in arguments.input] or None
    )
    recipe = replace(Recipe.recall(saliency, arguments.saliency), **moved)
    _check_outputs(arguments, [arguments.saliency, *recipe.files])
    try:
        video, inputs = recipe.read()
    except FileNotFoundError as error:
        error.add_note("Give files that have moved as --data and --input.")
        raise
    build = partial(
        xrise.evaluate,
        video,
        _model(arguments, recipe),
        saliency,
        inputs=inputs,
        **values.given(
            baseline=_baseline(arguments.baseline, recipe),
            steps=arguments.steps,
            remove=arguments.remove,
            seed=arguments.seed,
        ),
    )
    stored = _store(build, arguments)
    _print_skill(stored)
    if arguments.report:
        write_report(saliency, stored, arguments.report)


def report(arguments: Namespace) -> None:
    file = arguments.output or f"{Path(arguments.saliency).stem}.html"
    paths.check_report(file, filter(None, [arguments.saliency, arguments.curves]))
    saliency = _open(arguments.saliency, "explain")
    check_selectable(arguments.select, list(saliency.dims))
    curves = None
    if arguments.curves:
        curves = selected(_open(arguments.curves, "evaluate"), arguments.select)
    options = values.given(quantity=arguments.quantity, title=arguments.title)
    write_report(selected(saliency, arguments.select), curves, file, **options)


def write_report(
    saliency: xr.Dataset, curves: xr.Dataset | None, file: str, **options: Any
) -> None:
    xrise.report(saliency, file, curves=curves, **options)
    print(f"Report: {Path(file).resolve()}")


def _print_skill(curves: xr.Dataset) -> None:
    skill = curves[["insertion_skill", "deletion_skill"]].reset_coords(drop=True)
    others = set(skill.dims) - {settings.read(curves)["variable_dim"]}
    print("Mean skill (above 0 is better than a random order):")
    print(skill.mean(others).compute().to_pandas().to_string(float_format="{:.2f}".format))


def _open(store: str, kind: str) -> xr.Dataset:
    result = xrise.open_store(store)
    if (found := settings.read(result)["kind"]) != kind:
        raise ValueError(f"{store} holds a result of {found}. Give one of {kind} here.")
    return result


def _check_outputs(arguments: Namespace, files: list[str]) -> None:
    inputs = [*files, *arguments.model, *filter(None, [arguments.baseline])]
    paths.check_store(arguments.output, inputs, overwrite=arguments.overwrite)
    paths.check_report(arguments.report, [*inputs, arguments.output])


def _model(arguments: Namespace, recipe: Recipe, members: bool | None = None) -> xrise.Model:
    options = values.given(
        dims=values.names(recipe.model_dims),
        outputs=values.names(recipe.outputs),
        target=values.setting(recipe.target),
        units=recipe.units,
        batch_size=arguments.batch_size,
        members=members,
    )
    return model.load(arguments.model, **options)


def _method(arguments: Namespace, recipe: Recipe) -> Any:
    method = _METHODS[arguments.method]
    options = values.given(
        sigma=values.setting(arguments.sigma),
        amplitude=values.setting(arguments.amplitude),
        bounds=values.setting(arguments.bounds, values.interval),
        baseline=_baseline(arguments.baseline, recipe),
        cells=values.setting(arguments.cells),
        p=values.setting(arguments.p),
        window=values.setting(arguments.box),
        stride=values.setting(arguments.stride),
    )
    known = [field.name for field in fields(method)]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"--method {arguments.method} takes {_as_options(known)}, not {_as_options(unknown)}."
        )
    return method(**options)


def _as_options(names: list[str]) -> str:
    return ", ".join("--box" if name == "window" else f"--{name}" for name in names)


def _baseline(text: str | None, recipe: Recipe) -> Any:
    baseline = values.setting(text)
    return recipe.video_in(baseline) if isinstance(baseline, str) else baseline


def _store(build: Callable[[], xr.Dataset], arguments: Namespace) -> xr.Dataset:
    """The result is built on the cluster, whose size decides how its work is split."""
    output = arguments.output
    with running_on(arguments.workers, arguments.scheduler, quiet=arguments.quiet):
        stored = xrise.to_zarr(
            build(), output, overwrite=arguments.overwrite, progress=not arguments.quiet
        )
    print(f"Store: {output if paths.is_url(output) else Path(output).resolve()}")
    return stored
