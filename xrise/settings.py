"""A result's settings, kept in one JSON attribute because netCDF cannot hold nested ones."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrise.version import __version__

ATTRIBUTE = "xrise"


def attributes(title: str, settings: dict[str, Any]) -> dict[str, str]:
    """The global attributes of a result."""
    return {
        "Conventions": "CF-1.11",
        "title": title,
        "source": f"xrise {__version__}",
        ATTRIBUTE: json.dumps(settings),
    }


def as_json(value: Any) -> Any:
    """Settings as they will read back: lists, text keys and Python numbers."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def read(result: xr.Dataset) -> dict[str, Any]:
    """The settings that `explain` or `evaluate` recorded."""
    if ATTRIBUTE not in result.attrs:
        raise ValueError(
            f"This Dataset has no {ATTRIBUTE!r} attribute, so it is not a result of explain() or "
            "evaluate(). If a reduction dropped the attribute, repeat it with keep_attrs=True."
        )
    return json.loads(result.attrs[ATTRIBUTE])
