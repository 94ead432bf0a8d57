"""The demo's black box: a small CNN-LSTM that learns the synthetic catchment's discharge."""

import keras
import numpy as np
from keras import layers
from tqdm.auto import tqdm

from xrise.datasets import WINDOW, catchment, discharge

_SAMPLES, _EPOCHS, _BATCH = 1280, 20, 16
_SEED = 1  # not that of the years that are explained
_TYPICAL_FLOW = 50.0  # m3 s-1


def train(*, progress: bool) -> keras.Model:
    """A network from a year of weather to its last week's discharge, all in physical units."""
    keras.utils.set_random_seed(_SEED)
    years = catchment(_SAMPLES, seed=_SEED).values
    # Learning every week's flow, not only the last, takes far fewer passes over the data.
    flows = np.stack([discharge(years[:, : week + 1]) for week in range(WINDOW)], axis=1)

    video = keras.Input(years.shape[1:])
    frames = keras.ops.reshape(video, (-1, *years.shape[2:]))
    by_variable = years.reshape(-1, years.shape[-1]).astype("float64")
    x = layers.Normalization(mean=by_variable.mean(0), variance=by_variable.var(0))(frames)
    x = layers.Conv2D(2, 2, padding="same")(x)
    x = layers.Dense(8, kernel_regularizer=keras.regularizers.L1(1e-3))(layers.Flatten()(x))
    x = layers.LSTM(16, return_sequences=True)(keras.ops.reshape(x, (-1, WINDOW, 8)))
    weekly = layers.Dense(1)(x)[..., 0]

    learner = keras.Model(video, weekly)
    rate = keras.optimizers.schedules.CosineDecay(0.015, _EPOCHS * _SAMPLES // _BATCH)
    learner.compile(keras.optimizers.Adam(rate), "mse", steps_per_execution=_SAMPLES // _BATCH)
    with tqdm(total=_EPOCHS, desc="Training a CNN-LSTM", unit="epoch", disable=not progress) as bar:
        counter = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: bar.update())
        learner.fit(years, flows / _TYPICAL_FLOW, _BATCH, _EPOCHS, verbose=0, callbacks=[counter])
    return keras.Model(video, weekly[:, -1] * _TYPICAL_FLOW)
