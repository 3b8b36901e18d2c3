"""Weather to set ours against. Each function takes RGB bytes, 'fog' or 'snow', and a generator."""

import albumentations
import cv2
import numpy as np


def albu(rgb: np.ndarray, weather: str, rng: np.random.Generator) -> np.ndarray:
    """At its defaults, with either of its two ways to make snow."""
    if weather == 'fog':
        transform = albumentations.RandomFog(p=1)
    else:
        transform = albumentations.RandomSnow(p=1, method=str(rng.choice(['bleach', 'texture'])))
    transform.set_random_seed(int(rng.integers(2**31)))
    return transform(image=rgb)['image']


def physics(rgb: np.ndarray, weather: str, rng: np.random.Generator) -> np.ndarray:
    """Scattering over a random smooth depth. Snow thins it, and adds layers of blurred flakes."""
    size_wh = rgb.shape[1::-1]
    depth = cv2.resize(
        rng.uniform(0.4, 1, (3, 4)).astype(np.float32), size_wh, interpolation=cv2.INTER_CUBIC
    )
    density = rng.uniform(0.6, 2.4) if weather == 'fog' else rng.uniform(0.1, 0.7)
    clear = np.exp(-density * depth)[..., None]
    made = rgb * clear + rng.uniform(170, 235) * (1 - clear)
    if weather == 'snow':
        streak = np.zeros((7, 7), np.float32)
        slant = int(rng.integers(7))
        cv2.line(streak, (slant, 0), (6 - slant, 6), 1)
        for cells, share in ((600, 0.006), (300, 0.003), (150, 0.001)):
            seeds = rng.random((cells * size_wh[1] // size_wh[0], cells)) < share * rng.uniform(
                0.3, 2
            )
            flakes = cv2.filter2D(seeds.astype(np.float32), -1, 0.7 * streak)
            made += (255 - made) * cv2.resize(flakes, size_wh).clip(0, 1)[..., None]
    return made.round().astype(np.uint8)
