"""One photo's share of `augment`: draw weather, check every box in the saved bytes, draw again."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mmcfm import weather
from mmcfm.data import images, output, visibility
from mmcfm.data.records import Photo
from mmcfm.jobs import batch

# A drawn strength is scaled by these in turn. One that the user fixed is never eased.
_EASING = (1.0, 0.9, 0.7, 0.5, 0.35)


@dataclass(frozen=True)
class Settings:
    weathers: dict[str, str]  # the name in the output -> what `weather.apply` takes
    strength: float | None
    seed: int
    images: Path


@dataclass(frozen=True)
class Outcome:
    source: Photo
    photo: Photo  # not on disk unless `kept`
    draws: int
    boxes: list[visibility.Visibility]
    min_edges: float

    @property
    def margins(self) -> list[float]:
        return [box.margin(self.min_edges) for box in self.boxes]

    @property
    def kept(self) -> bool:
        return all(margin >= 0 for margin in self.margins)


def generate(settings: Settings, source: Photo, stem: str) -> list[Outcome]:
    before = images.decode(source.path).image
    rgb, outcomes = np.asarray(before), []
    originals = [visibility.Original(before, box.xyxy) for box in source.boxes]
    for label, model in settings.weathers.items():
        name = f'{stem}_{label}.jpg'
        rng = batch.rng_for(settings.seed, name)
        min_edges = weather.load(model).formula.min_edges
        for draws, easing in enumerate(_EASING, 1):
            drawn = round(easing * rng.uniform(*weather.STRENGTH_RANGE), 3)
            strength = drawn if settings.strength is None else settings.strength
            jpeg = images.encode_jpeg(weather.apply(rgb, model, strength, rng))
            after = Image.open(io.BytesIO(jpeg))
            after.draft('L', None)
            boxes = [original.seen_in(after) for original in originals]
            photo = batch.copy_of(source, settings.images, name, weather=label, strength=strength)
            outcome = Outcome(source, photo, draws, boxes, min_edges)
            if outcome.kept:
                output.write_bytes(photo.path, jpeg)
                break
        else:
            photo.path.unlink(missing_ok=True)  # an earlier run's, from before the photo changed
        outcomes.append(outcome)
    return outcomes
