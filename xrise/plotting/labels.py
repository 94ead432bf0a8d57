"""Turn coordinates and attributes into short plain text."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrise import cf

Array = xr.DataArray | xr.Variable

# As CF writes powers: "m3 s-1". A capital before a digit, as in CO2, is no power.
_POWER = re.compile(r"(?:(?<=[a-z)])|(?<=[A-Z])(?=[-^]))\^?(-?\d)(?![\w.])")
_SYMBOLS = {"1": "", "degrees_north": "°N", "degrees_east": "°E", "degC": "°C"}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def shorten(value: object, length: int = 60) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= length else text[: length - 1] + "…"


def no_tex(text: str) -> str:
    """Keep Bokeh from reading TeX, by a zero-width space inside each delimiter."""
    return re.sub(r"(\$(?=\$)|\\(?=[(\[]))", "\\1\u200b", text)


def join(parts: Iterable[str]) -> str:
    return " · ".join(part for part in parts if part)


def units(array: Array) -> str:
    text = shorten(array.attrs.get("units", ""), 30)
    return _SYMBOLS.get(text, _POWER.sub(lambda found: found[1].translate(_RAISED), text))


def with_units(name: object, array: Array) -> str:
    return f"{shorten(name)} ({units(array)})" if units(array) else shorten(name)


def identifier(name: object, otherwise: str) -> str:
    """A name that is safe in the plotting libraries' format strings."""
    return str(name) if str(name).isidentifier() and str(name).isascii() else otherwise


def entries(coordinate: Array) -> list[str]:
    """The text of each value. Dates keep their calendar, and show the hour if it matters."""
    values = np.ravel(coordinate.values)
    if cf.holds_dates(coordinate):
        stamps = [stamp[:19].replace("T", " ") for stamp in _iso(values)]
        idle = (end for end in (" 00:00:00", ":00") if all(s.endswith(end) for s in stamps))
        end = next(idle, "")
        return [stamp.removesuffix(end) for stamp in stamps]
    if values.dtype.kind == "m":
        return [str(pd.Timedelta(value)).removesuffix(" 00:00:00") for value in values]
    return [_text(value) for value in values.tolist()]


def options(coordinate: Array) -> list[str]:
    """Entries for a selector, in which no two are the same."""
    texts = entries(coordinate)
    counts = Counter(texts)
    return [text if counts[text] == 1 else f"{text} [{i}]" for i, text in enumerate(texts)]


def ticks(names: list[str], most: int = 12) -> dict[int, str]:
    """Labels for an axis of categories."""
    return {i: shorten(names[i], 20) for i in range(0, len(names), -(-len(names) // most))}


def chosen(name: object, scalar: Array) -> str:
    """A selected value. Names speak for themselves, and numbers and dates do not."""
    (text,) = entries(scalar)
    if scalar.dtype.kind in "biufm" or cf.holds_dates(scalar):
        return f"{shorten(name)} {text} {units(scalar)}".strip()
    return text


def number(name: str, value: Any, unit: str = "", digits: int = 4) -> str:
    rounded = float(f"{float(value):.{digits}g}")
    return f"{name} {rounded:,.7g} {unit}".strip()


def _iso(dates: np.ndarray) -> list[str]:
    if dates.dtype.kind == "M":
        return np.datetime_as_string(dates, unit="s").tolist()
    return [date.isoformat() for date in dates]


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return shorten(value.decode(errors="replace") if isinstance(value, bytes) else value)
