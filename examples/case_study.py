"""Load the Vottignasco case study from a clone of the study's public repository.

The data and the trained networks are those of Salis and co-authors (arXiv:2409.13284). The
observations are ARPA Piemonte's.
"""

import io
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import xarray as xr
from keras import layers

REPOSITORY = "https://github.com/Matteo-Salis/water_table_depth_forecasting"
SENSOR = "Vottignasco_00425010001"
VARIABLES = ["prec", "tmax", "tmin"]
WEEKS = 104
PAPER_INSTANCES = {12: "2022-03-27", 51: "2022-12-25"}

_WEATHER = "datasets/pre_processed_meteoOI_ARPA_Grana_Maira/meteo_data_GM_weekly.nc"
_SCALING = "datasets/training_validation_test_sets_2Y/features_meteorological_variables"
_TARGETS = "datasets/training_validation_test_sets_2Y/target_water_table_depth"


def instances(clone: Path) -> xr.DataArray:
    """The 105 test instances as z-scores, labelled by target date.

    Each is the 104 weeks that end a week before its target.
    """
    weather = xr.load_dataset(clone / _WEATHER)[VARIABLES]
    mean = xr.load_dataset(clone / _SCALING / f"{SENSOR}_training_meteorological_means.nc")
    std = xr.load_dataset(clone / _SCALING / f"{SENSOR}_training_meteorological_std.nc")
    targets = np.load(clone / _TARGETS / "seq2val" / f"{SENSOR}_test_target_dates.npy").ravel()
    lag = np.arange(1 - WEEKS, 1)
    dates = targets[:, None] + (lag - 1) * np.timedelta64(7, "D")
    record = ((weather - mean) / std).to_dataarray().rename(time="date")
    video = record.sel(date=xr.DataArray(dates, dims=("sample", "time")))
    video = video.assign_coords(sample=targets, time=lag).drop_attrs(deep=False)
    return video.transpose("sample", "time", "lat", "lon", "variable")


def months(video: xr.DataArray) -> xr.DataArray:
    """The networks' second input: each frame's month, one-hot, with December as all zeros."""
    month = xr.DataArray(np.arange(1, 12), dims="month")
    return (video["date"].dt.month == month).astype("float32").rename("months")


def observed_depth(clone: Path) -> np.ndarray:
    """The depth of the water table at each target date, in metres."""
    return np.load(clone / _TARGETS / "seq2val" / f"{SENSOR}_test_target_values.npy").ravel()


def in_metres(clone: Path, z_score):
    """A prediction as a depth of the water table."""
    mean = np.load(clone / _TARGETS / f"{SENSOR}_training_target_mean.npy")
    std = np.load(clone / _TARGETS / f"{SENSOR}_training_target_std.npy")
    return z_score * std + mean


def network_files(clone: Path) -> list[Path]:
    """The ten Keras 2 archives, in the order of their numbers."""
    files = (clone / "trained_models" / "Vottignasco").glob("*/*_time_dist_LSTM_*.keras")
    return sorted(files, key=lambda file: int(file.stem.rpartition("_")[2]))


def networks(clone: Path) -> list[keras.Model]:
    """The ten networks, whose mean is the paper's black box."""
    return [network(file) for file in network_files(clone)]


def network(file: Path) -> keras.Model:
    """One network, without its dropout. Keras 3 cannot open the archive, but takes its weights."""
    video, month = keras.Input((WEEKS, 5, 8, len(VARIABLES))), keras.Input((WEEKS, 11))
    convolutions = [
        layers.TimeDistributed(layers.Conv2D(filters, 2, strides, padding="same"))
        for filters, strides in [(8, 1), (16, 1), (16, 2), (16, 2)]
    ]
    mixer = layers.TimeDistributed(layers.Dense(16))
    lstm = layers.LSTM(32, activation="leaky_relu")
    hidden, head = layers.Dense(8, activation="leaky_relu"), layers.Dense(1)

    x = video
    for convolution in convolutions:
        x = layers.LeakyReLU(0.3)(convolution(x))
    x = layers.TimeDistributed(layers.MaxPool2D(2, strides=1))(x)
    x = layers.TimeDistributed(layers.Flatten())(x)
    x = layers.LeakyReLU(0.3)(mixer(layers.Concatenate()([x, month])))
    model = keras.Model([video, month], head(hidden(lstm(x))))

    saved_as = {
        "time_distributed/layer": convolutions[0],
        "time_distributed_1/layer": convolutions[1],
        "time_distributed_2/layer": convolutions[2],
        "time_distributed_3/layer": convolutions[3],
        "time_distributed_6/layer": mixer,
        "lstm/cell": lstm,
        "dense": hidden,
        "dense_1": head,
    }
    with zipfile.ZipFile(file) as archive:
        content = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(content) as weights:
        for name, layer in saved_as.items():
            layer.set_weights([array[()] for array in weights[f"layers/{name}/vars"].values()])
    return model
