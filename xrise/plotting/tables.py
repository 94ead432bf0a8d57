"""The report's tables of settings."""

from typing import Any

import xarray as xr

from xrise import settings
from xrise.plotting import labels
from xrise.plotting.curve_scene import Curves


def tables(result: xr.Dataset, curves: Curves | None) -> dict[str, dict[str, str]]:
    """Rows of text for the explanation and for each result of `evaluate`."""
    if isinstance(curves, xr.Dataset):
        scored = {"Curves": curves}
    else:
        scored = {f"Curves: {name}": part for name, part in (curves or {}).items()}
    return {name: _rows(part) for name, part in ({"Explanation": result} | scored).items()}


def _rows(result: xr.Dataset) -> dict[str, str]:
    rows: dict[str, Any] = {}
    for key, value in settings.read(result).items():
        if key in ("method", "model"):
            rows |= {f"{key} {inner}": item for inner, item in value.items()}
        elif key != "kind":
            rows[key] = value
    for name in ("amplitude", "baseline"):
        if name in result and result[name].dims == ("input_variable",):
            variables = labels.entries(result["input_variable"])
            rows[f"{name} used"] = dict(zip(variables, result[name].values.tolist(), strict=True))
    return {
        key.replace("_", " "): labels.shorten(_text(value), 400)
        for key, value in rows.items()
        if value not in (None, [], {}, "")
    }


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
