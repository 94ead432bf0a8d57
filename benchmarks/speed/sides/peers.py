"""Other tools on the paper's network, which reaches their environments as files."""

import math

import numpy as np

from benchmarks.speed import workloads

_NETWORK, _ARRAYS = "network", "network.npz"


def export(**workload):
    model, arrays, _ = workloads.load(instances=1, **workload)
    video, months = (np.asarray(array, np.float32) for array in arrays)

    def run() -> None:
        model.export(_NETWORK)
        prediction = model([video, months])
        np.savez(_ARRAYS, *model.get_weights(), video=video, months=months, prediction=prediction)

    yield run


def xplique():
    """RISE on the video as an image of time by (lat, lon), with the network as Keras traces it."""
    import tensorflow as tf
    from xplique.attributions import Rise

    saved, network = np.load(_ARRAYS), tf.saved_model.load(_NETWORK)
    video, months = saved["video"], tf.constant(saved["months"])
    image = video.reshape(1, video.shape[1], -1, video.shape[-1])

    class OnImages(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec((None, *image.shape[1:]))])
        def __call__(self, images):
            videos = tf.reshape(images, (-1, *video.shape[1:]))
            return network.serve([videos, tf.repeat(months, tf.shape(images)[0], axis=0)])

    model = OnImages()
    np.testing.assert_allclose(model(image), saved["prediction"], atol=1e-4)

    def run(batch: int, n_masks: int) -> dict:
        Rise(model, batch_size=batch, nb_samples=n_masks)(image, np.ones((1, 1), np.float32))
        return {"evaluations": n_masks}

    yield run


def captum():
    """Occlusion by boxes of one pixel, as long in time as gives about `n_masks` of them."""
    import torch
    from captum.attr import Occlusion

    from benchmarks.speed.workloads.torch_models import CnnLstm

    saved, model = np.load(_ARRAYS), CnnLstm().eval()
    model.take_keras_weights([saved[name] for name in saved if name.startswith("arr_")])
    video, months = torch.from_numpy(saved["video"]), torch.from_numpy(saved["months"])
    np.testing.assert_allclose(model(video, months).detach(), saved["prediction"], atol=1e-4)
    _, frames, rows, columns, variables = video.shape

    def run(batch: int, n_masks: int) -> dict:
        length = math.ceil(frames * rows * columns / n_masks)
        box = (length, 1, 1, variables)
        Occlusion(model).attribute(
            video, box, box, additional_forward_args=months, perturbations_per_eval=batch
        )
        return {"evaluations": math.ceil(frames / length) * rows * columns}

    yield run
