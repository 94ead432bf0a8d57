"""Turn whatever a model returns into one array of floats with a row for each instance."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np


class Output(NamedTuple):
    values: np.ndarray
    names: tuple[str, ...] | None
    """Labels of the first axis after the rows, for a model with several heads."""


def read_output(raw: Any, rows: int) -> Output:
    """Check a model's output. Heads of one shape are stacked; others are laid end to end."""
    if isinstance(raw, np.ndarray):
        return Output(_read_head(raw, rows), None)
    heads = {name: _read_head(head, rows) for name, head in _heads(raw, "")}
    if not heads:
        raise ValueError(f"The model returned {raw!r}. It must return a prediction for each row.")
    arrays = list(heads.values())
    if len(arrays) == 1:
        return Output(arrays[0], None)
    if len({array.shape for array in arrays}) == 1:
        return Output(np.stack(arrays, axis=1), tuple(heads))
    names = tuple(
        f"{name}{list(index) or ''}"
        for name, array in heads.items()
        for index in np.ndindex(array.shape[1:])
    )
    return Output(np.concatenate([array.reshape(rows, -1) for array in arrays], axis=1), names)


def _heads(raw: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(raw, "_asdict"):
        raw = raw._asdict()
    elif isinstance(raw, list | tuple):
        raw = dict(enumerate(raw))
    if isinstance(raw, Mapping):
        for key, head in raw.items():
            yield from _heads(head, f"{name}.{key}" if name else str(key))
    else:
        yield name, raw


def _read_head(head: Any, rows: int) -> np.ndarray:
    array = _to_numpy(head)
    if array.dtype.kind not in "biuf":
        found = "None" if head is None else f"{type(head).__name__} of {array.dtype}"
        raise TypeError(
            f"The model must return real numbers, but returned {found}. "
            "For a classifier, return the probability of a class and not its label."
        )
    if rows == 1 and array.shape[:1] != (1,):
        array = array[None]  # the model ends in squeeze()
    if array.shape[:1] != (rows,) or array.size == 0:
        raise ValueError(
            f"The model returned shape {array.shape} for a batch of {rows} rows. It must return "
            "one prediction for each row, along the first axis: reduce over the other axes only."
        )
    if array.shape == (rows, 1):
        array = array[:, 0]
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def _to_numpy(head: Any) -> np.ndarray:
    if hasattr(head, "detach"):  # a torch tensor, on any device
        head = head.detach().cpu()
        head = (head.float() if "bfloat16" in str(head.dtype) else head).numpy()
    if isinstance(head, np.ma.MaskedArray):
        head = np.where(np.ma.getmaskarray(head), np.nan, head.data)
    array = np.asarray(head)
    return array.astype(np.float32) if array.dtype.type.__name__ == "bfloat16" else array
