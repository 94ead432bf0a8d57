"""A user's script: its models are defined here and in a module that the workers never get.

It is copied into an empty folder and run with a scheduler's address and a Keras package's name.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from distributed import Client

import xrise

address, package = sys.argv[1:]
keras = importlib.import_module(package)
Path("hydrology.py").write_text(
    "import numpy as np\nRATE = 0.7\n"
    "def soak(x): return RATE * x\n"
    "def runoff(video): return np.tanh(soak(video)).sum(axis=(1, 2, 3))\n"
)
importlib.invalidate_caches()
hydrology = importlib.import_module("hydrology")
GAIN = 1.5
LOADS = tempfile.mkdtemp(dir=Path.cwd())


class LoadCounter:
    """Leaves a file for each time that it is unpickled."""

    def __reduce__(self):
        return _count_load, ()


def _count_load():
    os.close(tempfile.mkstemp(prefix=f"{os.getpid()}-", dir=LOADS)[0])


class Scale(keras.layers.Layer):
    def __init__(self, factors):
        super().__init__()
        self.factors = factors

    def call(self, inputs):
        return inputs * inputs * self.factors


class Subclassed(keras.Model):
    def __init__(self, power=1):
        super().__init__()
        self.power = power
        self.blocks = {"flat": keras.layers.Flatten(), "head": [keras.layers.Dense(1, "tanh")]}

    def call(self, video):
        return self.blocks["head"][0](self.blocks["flat"](video)) ** self.power


def own_loss(truth, guess):
    return (truth - guess) ** 2


video = np.random.default_rng(0).normal(size=(3, 6, 3, 2)).astype("float32")
da = xr.DataArray(video, dims=("sample", "time", "x", "variable"), coords={"variable": ["a", "b"]})
keras.utils.set_random_seed(0)
custom = keras.Sequential(
    [
        keras.Input(video.shape[1:]),
        keras.layers.Normalization(mean=[0.1, 0.2], variance=[1.0, 2.0]),
        Scale(np.float32([0.3, -0.2])),
        keras.layers.Lambda(lambda x: GAIN * hydrology.soak(x)),
        keras.layers.TimeDistributed(keras.layers.Flatten()),
        keras.layers.Bidirectional(keras.layers.GRU(2)),
        keras.layers.BatchNormalization(),
        keras.layers.Dense(1),
    ]
)
custom.compile("adam", own_loss, metrics=["mae"])
custom.fit(video, np.ones((3, 1), "float32"), verbose=0)
subclassed = Subclassed()
subclassed.power = 3
subclassed(video)
counter = LoadCounter()

models = {
    "custom layer, Lambda and loss": custom,
    "subclassed": subclassed,
    "local module": hydrology.runoff,
    "closure": lambda x, counter=counter: 2 * subclassed(x),
    "factory": xrise.Model(factory=lambda: hydrology.runoff),
}
with Client(address) as client:
    for name, model in models.items():
        result = da.rise.explain(model, dims="time")
        serial = result.compute(scheduler="synchronous")
        assert serial["saliency"].max() > 1e-4, name
        xr.testing.assert_allclose(result.compute(), serial, rtol=1e-4, atol=1e-6)
    loads = [file.name.partition("-")[0] for file in Path(LOADS).iterdir()]
    assert 1 <= len(loads) == len(set(loads)), loads
    assert set(map(int, loads)) <= set(client.run(os.getpid).values())
