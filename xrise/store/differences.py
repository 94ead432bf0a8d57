"""Say how a job differs from the one in a store."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from xrise.store.fingerprint import Fingerprint

# Single precision under another batch size or processor: a share of the predictions' size, and
# one of their range for outputs that cancel to near zero.
_ROUNDING_OF_SIZE, _ROUNDING_OF_RANGE = 4e-6, 1e-4
_STANDARD_ERRORS = 6


def between(stored: Fingerprint, job: Fingerprint) -> list[str]:
    """What differs, leaving out what only follows from another difference."""
    pairs = list(zip(stored["stages"], job["stages"], strict=False))
    found = list(_settings(stored["settings"], job["settings"]))
    if len(stored["stages"]) != len(job["stages"]):
        return [*found, f"the store is of {_origin(stored)}, and this is {_origin(job)}"]
    for old, new in pairs:
        found = found or list(_settings(old["settings"], new["settings"]))
    if stored["settings"].get("kind") != job["settings"].get("kind"):
        return found[:1]
    if any(old["data"] != new["data"] for old, new in pairs) and not found:
        return ["the input data differ", *_variables(stored, job, "coordinate")]
    return (
        found
        or [*_variables(stored, job, "coordinate"), *_variables(stored, job, "variable")]
        or [text for old, new in pairs for text in _predictions(old, new)]
    )


def in_values(
    stored: xr.Dataset, job: xr.Dataset, names: list[str], scheduler: Callable[..., Any]
) -> list[str]:
    """Which variables differ by more than rounding."""
    agree = xr.Dataset({name: _agree(stored[name].variable, job[name].variable) for name in names})
    agree = agree.compute(scheduler=scheduler)
    return [f"the values of {name!r} differ" for name in names if not agree[name]]


def _agree(old: xr.Variable, new: xr.Variable) -> xr.Variable:
    equal = (old == new) | (old.isnull() & new.isnull())
    if not old.dtype.kind == new.dtype.kind == "f":
        return equal.all()
    gap = abs(old.where(~equal, 0) - new.where(~equal, 0)).max(skipna=False)
    return gap <= _ROUNDING_OF_SIZE * abs(old).where(abs(old) < np.inf, 0).max()


def _origin(fingerprint: Fingerprint) -> str:
    count = len(fingerprint["stages"])
    return {0: "a computed result", 1: "a lazy result"}.get(count, f"{count} lazy results combined")


def _settings(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and old.get("name") == new.get("name"):
        for key in {**old, **new}:
            yield from _settings(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif repr(old) == repr(new) or old == new:
        return
    elif name.endswith("fingerprint"):
        yield "the model's weights or architecture differ"
    else:
        yield f"{name} is {_brief(old)} in the store and {_brief(new)} here"


def _brief(setting: Any) -> str:
    return reprlib.repr(setting.get("name", setting) if isinstance(setting, dict) else setting)


def _variables(stored: Fingerprint, job: Fingerprint, role: str) -> Iterator[str]:
    for name, variable in {**stored["variables"], **job["variables"]}.items():
        old, new = stored["variables"].get(name), job["variables"].get(name)
        if variable["role"] != role or old == new:
            continue
        if old is None or new is None:
            yield f"the {role} {name!r} is only {'in the store' if old else 'here'}"
        elif old["sizes"] != new["sizes"]:
            was, now = dict(old["sizes"]), dict(new["sizes"])
            yield f"the {role} {name!r} has sizes {was} in the store and {now} here"
        else:
            yield f"the {role} {name!r} has other values"


def _predictions(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    was, now = np.array(old["predictions"]), np.array(new["predictions"])
    if was.shape != now.shape:
        yield "the model's output has another shape"
        return
    allowed = (
        _ROUNDING_OF_SIZE * abs(was).max(axis=0)
        + _ROUNDING_OF_RANGE * np.ptp(was, axis=0)
        + _STANDARD_ERRORS * np.hypot(old["standard_errors"], new["standard_errors"])
    )
    changed = ~np.isclose(was, now, rtol=0, atol=np.nan_to_num(allowed), equal_nan=True)
    if changed.any():
        yield (
            f"the model now predicts differently: {now[changed][0]:.7g} where it gave "
            f"{was[changed][0]:.7g}"
        )
