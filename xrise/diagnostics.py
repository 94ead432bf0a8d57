"""Whether a result had enough masks, from its own table of responses."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from xrise import labels, settings
from xrise.arguments.designs import recorded_plan
from xrise.masking.design import Design, ratio

_SETTLED = 0.02
_DOUBLINGS = 6
_COUNTS_IN_A_DOUBLING = 3


def convergence(result: xr.Dataset) -> xr.Dataset:
    """How much the saliency still changes as masks are added. It makes no model calls of its own.

    ``change`` is the relative L2 difference between the map from ``n_masks`` masks and the map
    from half of those. For random masks that is about the error at ``n_masks``. An even design is
    far better whole than in part, so its last value is its own estimated error.

    Returns
    -------
    A Dataset with ``change`` over ``n_masks``, and ``converged_at``: the count from which the
    change stays under 2%, which is the paper's rule, or NaN if the run never gets there.
    """
    recorded = settings.read(result)
    if recorded["kind"] != "explain":
        raise ValueError("convergence() needs a result of explain(), not the curves of evaluate().")
    labels.check_not_empty(result)
    design, dims = recorded_plan(result, recorded).design, recorded["dims"]
    halvings = np.arange(_DOUBLINGS * _COUNTS_IN_A_DOUBLING + 1) / _COUNTS_IN_A_DOUBLING
    counts = np.unique(np.ceil(design.count / 2**halvings).astype(int).clip(min(2, design.count)))
    change = xr.apply_ufunc(
        _changes,
        result["response"],
        result["saliency"],
        result["saliency_error"],
        kwargs={"design": design, "counts": counts},
        input_core_dims=[["mask"], dims, dims],
        output_core_dims=[["n_masks"]],
        vectorize=True,
        keep_attrs=False,
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {"n_masks": len(counts)}, "allow_rechunk": True},
    ).assign_coords(n_masks=counts)
    last_unsettled = change["n_masks"].where(change >= _SETTLED, 0).max("n_masks")
    settled = change["n_masks"].where(change["n_masks"] > last_unsettled, np.inf).min("n_masks")
    return xr.Dataset(
        {
            "change": change.assign_attrs(long_name="relative change in the saliency", units="1"),
            "converged_at": settled.where(np.isfinite(settled)).assign_attrs(
                long_name="masks from which the change stays under 2%"
            ),
        }
    )


def _changes(
    response: np.ndarray,
    final: np.ndarray,
    error: np.ndarray,
    design: Design,
    counts: Sequence[int],
) -> np.ndarray:
    valid, turn = ~np.isnan(final), np.arange(design.count)
    if design.sampling != "random":  # a lattice is numbered from one corner to the other
        turn = np.random.default_rng(0).permutation(turn)
    table = response[:, None].astype(float)
    changes = []
    for count in counts:
        whole, half = (design.saliency_of(table, turn < n)[valid] for n in (count, -(-count // 2)))
        changes.append(ratio(np.linalg.norm(whole - half), np.linalg.norm(whole)))
    if design.sampling != "random":
        changes[-1] = ratio(
            *(np.linalg.norm(field[valid].astype(float)) for field in (error, final))
        )
    return np.array(changes)
