"""What bad weather does to a camera: it misjudges the light, shakes, and raises its gain."""

import cv2
import numpy as np

_STOPS = 1.0  # the most that exposure is off, either way
_BLURRED, _NOISY = 0.2, 0.2  # shares of the images


def troubled(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A `uint8` image of three channels, in either order. Blur is symmetric, so no edge moves."""
    if rng.random() < _BLURRED:
        across, down = max(image.shape) * rng.uniform(0.0005, 0.003, 2)
        image = cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)
    gains = 2 ** (rng.uniform(-_STOPS, _STOPS) + rng.normal(0, 0.07, 3))
    table = (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
    image = cv2.LUT(image, table)
    if rng.random() < _NOISY:
        spread = rng.uniform(4, 24) / 128
        noise = rng.integers(0, 256, image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, noise, spread, -127.5 * spread)
    return image
