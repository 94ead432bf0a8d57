"""Insertion and deletion: does a map rank cells as the model does?"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from xrise import labels
from xrise.arguments.baselines import Baseline, Lookup, check_complete
from xrise.arguments.inputs import Inputs
from xrise.arguments.problem import Problem, check_size
from xrise.arguments.rankings import Ranking, roles_for
from xrise.arguments.roles import Dims
from xrise.graph.sources import Source
from xrise.graph.tables import Tables
from xrise.graph.tiling import Index, Positions
from xrise.masking import methods
from xrise.masking.axes import random_field
from xrise.masking.design import ratio
from xrise.masking.edits import Sweeps
from xrise.probe import Probe, stages

_CURVES = ("insertion", "deletion", "random_insertion", "random_deletion")
_SCORES = (*(f"{curve}_auc" for curve in _CURVES), "insertion_skill", "deletion_skill")


def evaluate(
    da: xr.DataArray,
    model: Any,
    result: xr.Dataset | xr.DataArray,
    *,
    inputs: Inputs = None,
    baseline: methods.Baseline = None,
    steps: int | None = None,
    remove: Literal["all", "own"] = "all",
    seed: int = 0,
    sample_dims: Dims = "sample",
    variable_dim: str | None = "variable",
) -> xr.Dataset:
    r"""Score a saliency map by inserting and deleting cells in its order, lazily.

    Insertion starts from the baseline and restores cells from most to least salient. Deletion
    starts from the video and replaces them with the baseline. Each curve is
    :math:`(f(x') - f(x))^2` against the fraction of cells, and its score is its trapezoid area.

    Parameters
    ----------
    da, model, inputs
        As for `explain`.
    result
        A result of `explain`, or any DataArray on the video's labels, highest where cells matter
        most. A cell is one position over the dimensions that it shares with the video. Cells where
        it is NaN are left as they are. Further dimensions, such as ``ranking``, are scored in turn.
    baseline
        As for `Fade`. Default: each variable's mean over the array.
    steps
        The steps of each curve. Default: 100, or the number of cells if that is fewer.
    remove
        ``"all"`` removes every variable of a cell, as the paper does. ``"own"`` removes only those
        that the map is about.
    seed
        For the random order, which also breaks ties.
    sample_dims, variable_dim
        As for `explain`. A result of `explain` supplies its own.

    Returns
    -------
    A lazy Dataset with the ``insertion`` and ``deletion`` curves, those of a random order, each
    one's area (``*_auc``), and ``insertion_skill`` and ``deletion_skill``, which run from -1 to 1
    and are 0 for a random order. A good map has a small insertion area and a large deletion area.

    Examples
    --------
    >>> rain = xr.DataArray([1.0, 2.0], dims="time")
    >>> curves = evaluate(rain, lambda batch: batch.sum(axis=1), rain, baseline=0)
    >>> curves.deletion.values
    array([0., 4., 9.])
    """
    if remove not in ("all", "own"):
        raise ValueError(f"remove is {remove!r}. It must be 'all' or 'own'.")
    if steps is not None and not methods.is_count(steps):
        raise ValueError(f"steps is {steps!r}. It must be a whole number of at least 1.")
    methods.check_seed(seed)
    roles = roles_for(da, result, sample_dims, variable_dim)
    video = labels.with_plain_coords(da)
    problem = Problem.of(da, video, roles, model, inputs)
    ranking = Ranking.of(result, video, roles, problem.outputs.sizes, remove)
    replacement = Baseline.of(video, roles, baseline, {c for g in ranking.removed for c in g})
    steps = int(steps or min(100, math.prod(roles.shape(roles.explained).values())))
    check_size("The curves", len(_CURVES) * steps, problem.n_values)

    scores = ranking.scores
    entries = {d: n for d, n in scores.sizes.items() if d not in (*roles.sample, *roles.explained)}
    ranked = Source.split(scores.variable, [*roles.sample, *entries])
    own = {"steps": steps, "remove": remove, "seed": seed, "baseline": replacement.setting}
    # A map that is still to be computed is known by its own stage.
    given = [] if stages(scores) else [Source.split(scores.variable, roles.sample)]
    stage = problem.stage({"kind": "evaluate", **own}, given)
    fraction = np.linspace(0, 1, steps + 1)
    sweeper = _Sweeper(replacement.lookup, ranking.removed, fraction[1:-1], int(seed))
    n_edits = 1 + len(_CURVES) * (steps - 1)
    summarise = partial(_summarise, problem.outputs.sizes)
    probe = Probe(stage, entries, n_edits, sweeper, [ranked, *replacement.sources], summarise, 0)

    sizes = problem.outputs.sizes | {"fraction": steps + 1}
    dims = [*roles.sample, *entries, *(d for d in problem.outputs.sizes if d not in entries)]
    shapes = dict.fromkeys(_CURVES, (*dims, "fraction"))
    shapes |= dict.fromkeys([*_SCORES, "baseline_prediction"], tuple(dims))
    fields = {name: probe.variable(name, on, sizes, float) for name, on in shapes.items()}
    fields |= problem.predictions(probe) | {"baseline": replacement.recorded}
    coords = {name: labels.plain(v) for name, v in labels.coords_along(scores, entries).items()}
    coords |= labels.coords_along(video, roles.sample) | replacement.coords
    coords["fraction"] = xr.Variable("fraction", fraction, {"long_name": "fraction of cells"})
    return problem.result("Insertion and deletion", stage, fields, coords)


@dataclass(frozen=True)
class _Sweeper:
    """Makes the edits of one instance from its map."""

    lookup: Lookup
    removed: Sequence[tuple[int, ...]]
    fractions: np.ndarray
    seed: int

    def __call__(self, index: Index, video: np.ndarray, scores: np.ndarray, *table: Any) -> Sweeps:
        roles, baseline = self.lookup.roles, self.lookup(*table)
        channels = self.removed[index.get(roles.variable, 0)]
        uniform = tuple(range(scores.ndim, video.ndim - 1))
        present = ~np.isnan(video)
        is_ranked = ~np.isnan(scores) & present[list(channels)].any(axis=0).any(axis=uniform)
        removed = video.copy(order="K")
        for channel in channels:
            where = present[channel] & np.expand_dims(is_ranked, uniform)
            check_complete(baseline[channel], where, roles.labels[channel])
            np.copyto(removed[channel], baseline[channel], where=where)
        # Each instance has its own random order, so that a mean over instances averages many.
        rng = np.random.default_rng([self.seed, *(index[dim] for dim in roles.sample)])
        lots = random_field(rng, 1, list(map(str, roles.explained)), scores.shape)[0]
        cells = np.flatnonzero(is_ranked)
        shuffled = cells[lots.ravel()[cells].argsort()]
        best_first = shuffled[(-scores.ravel()[shuffled].astype(float)).argsort(kind="stable")]
        orders = [np.unravel_index(order, scores.shape) for order in (best_first, shuffled)]
        return Sweeps(video, removed, orders, self.fractions)


def _summarise(
    outputs: dict[Hashable, int], tile: Positions, tables: Tables, videos: Any
) -> dict[str, np.ndarray]:
    unchanged, shape = tables.unchanged(), (len(tables.changes), *outputs.values())
    # A map of one output is scored on that output.
    own = (slice(None), *(tile[dim][0] if dim in tile else slice(None) for dim in outputs))
    changes = tables.changes.mean(axis=2).transpose(0, 2, 1).reshape(*shape, -1)[own]
    gone, same = changes[..., :1], np.zeros_like(changes[..., :1])
    found = {"baseline_prediction": unchanged["prediction"].reshape(shape)[own] + gone[..., 0]}
    for name, inner in zip(_CURVES, np.split(changes[..., 1:], len(_CURVES), -1), strict=True):
        parts = [gone, inner, same] if name.endswith("insertion") else [same, inner, gone]
        found[name] = curve = np.concatenate(parts, axis=-1) ** 2
        found[f"{name}_auc"] = np.trapezoid(curve, dx=1 / (curve.shape[-1] - 1))
    found["insertion_skill"] = _skill(found["insertion_auc"], found["random_insertion_auc"])
    found["deletion_skill"] = _skill(found["random_deletion_auc"], found["deletion_auc"])
    return found | unchanged


def _skill(should_be_small: np.ndarray, should_be_large: np.ndarray) -> np.ndarray:
    """The gap between two areas as a share of the larger, from -1 to 1."""
    return ratio(should_be_large - should_be_small, np.maximum(should_be_large, should_be_small))
