"""A result's settings, kept in one JSON attribute because netCDF cannot hold nested ones."""

import json
from typing import Any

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


def read(result: xr.Dataset) -> dict[str, Any]:
    """The settings that `explain` or `evaluate` recorded."""
    if ATTRIBUTE not in result.attrs:
        raise ValueError(
            f"This Dataset has no {ATTRIBUTE!r} attribute, so it is not a result of explain() or "
            "evaluate(). If a reduction dropped the attribute, repeat it with keep_attrs=True."
        )
    return json.loads(result.attrs[ATTRIBUTE])
