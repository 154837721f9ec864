"""Sets of images for the benchmarks."""

import numpy as np


def read_images(path):
    """Return training and test images from an .npz file with `x_train` and `x_test`, or a quarter of its `x`."""
    arrays = np.load(path)
    if "x_test" in arrays:
        return arrays["x_train"], arrays["x_test"]
    images = np.random.default_rng(0).permutation(arrays["x"])
    return images[len(images) // 4 :], images[: len(images) // 4]


def binarised(images, seed=0):
    return (np.random.default_rng(seed).random(images.shape) * 255 < images).reshape(len(images), -1).astype(np.float32)
