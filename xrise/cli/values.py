"""Turn an option's text into the value that the library takes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the library's own defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def literal(text: str) -> Any:
    """A number if the text is one, or else the text."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def names(text: str | None) -> list[str] | None:
    """``a,b``"""
    return None if text is None else [name.strip() for name in text.split(",")]


def pair(text: str) -> tuple[str, str]:
    """``a=1``"""
    name, _, value = text.partition("=")
    if not name.strip() or not value.strip():
        raise ValueError(f"Expected NAME=VALUE, but found {text!r}.")
    return name.strip(), value.strip()


def setting(text: str | None, read: Callable[[str], Any] = literal) -> Any:
    """``1``, or ``a=1,b=2``"""
    if text is None:
        return None
    if "=" not in text:
        return read(text)
    return {literal(name): read(value) for name, value in map(pair, text.split(","))}


def interval(text: str, read: Callable[[str], Any] = literal) -> tuple[Any, Any]:
    """``0..1``, ``0..`` or ``..1``"""
    low, dots, high = text.partition("..")
    if not dots:
        raise ValueError(f"Expected a range such as 0..1, 0.. or ..1, but found {text!r}.")
    return read(low) if low else None, read(high) if high else None


def variables(text: str | None) -> Any:
    """``prec``, ``prec,tmax`` or ``prec,temperature=tmax+tmin``"""
    if text is None:
        return None
    items = [item.strip() for item in text.split(",")]
    if "=" not in text and "+" not in text:
        return [literal(item) for item in items]
    groups = [pair(item) if "=" in item else (item, item) for item in items]
    return {name: [literal(member) for member in group.split("+")] for name, group in groups}
