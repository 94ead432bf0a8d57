"""Run in a peer's environment: ``peer_map.py PEER FILE NUMBER...`` saves its map of the image."""

import sys

import numpy as np
from image_model import IMAGE, predict


def captum(window: int, stride: int) -> np.ndarray:
    import torch
    from captum.attr import Occlusion

    occlusion = Occlusion(lambda batch: torch.from_numpy(predict(batch.numpy())))
    image = torch.from_numpy(IMAGE[None])
    found = occlusion.attribute(image, (window, window, 3), (stride, stride, 3), baselines=0)
    return found[0, ..., 0].numpy()


def xplique(cells: int, masks: int) -> np.ndarray:
    import tensorflow as tf
    from xplique.attributions import Rise

    tf.random.set_seed(0)
    rise = Rise(lambda batch: predict(batch)[:, None], nb_samples=masks, grid_size=cells)
    return rise.explain(IMAGE[None], np.ones((1, 1)))[0, ..., 0].numpy()


if __name__ == "__main__":
    peer, file, *numbers = sys.argv[1:]
    np.save(file, {"captum": captum, "xplique": xplique}[peer](*map(int, numbers)))
