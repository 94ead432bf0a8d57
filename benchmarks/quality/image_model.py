"""An image and a model of it. NumPy only, so that each peer's environment has the same ones."""

import numpy as np

SIZE = 56
_rng = np.random.default_rng(0)
_row, _column = np.indices((SIZE, SIZE))[..., None, None]


def _patches(count: int, width: float) -> np.ndarray:
    """Round patches of random colour, over (row, column, channel, patch)."""
    row, column = _rng.uniform(0, SIZE, (2, count))
    shapes = np.exp(-((_row - row) ** 2 + (_column - column) ** 2) / (2 * width**2))
    return shapes * _rng.normal(size=(3, count))


IMAGE = _patches(60, 5).sum(axis=-1)
_HIDDEN = _patches(24, 4).reshape(-1, 24) / 100
_HEAD = _rng.normal(size=24)


def predict(batch: np.ndarray) -> np.ndarray:
    """Tanh units that each look at one patch, then a rectified sum and a linear one."""
    hidden = np.tanh(batch.reshape(len(batch), -1) @ _HIDDEN)
    return hidden @ _HEAD + np.maximum(hidden.sum(axis=1), 0)
