"""The self-contained page that `preview` writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor
from torch import Tensor

from mmcfm.data.records import Box
from mmcfm.reports import pages, pictures
from mmcfm.reports.colours import colours_of

_IGNORED = 'ignored, and so trained as background'
_PLANES = 'area to paint', 'silhouette', None, 'shading'
_LARGEST = 1216, 1216
_Pictures = Iterator[tuple[str, Image.Image]]  # each with its caption


class Page:
    """Without `classes`, the samples are a GAN's."""

    def __init__(self, classes: list[str], defects: list[str]) -> None:
        self.classes, self.colours = classes, colours_of(classes, defects) | {_IGNORED: '#9aa0a8'}
        self.stages: dict[str, list] = defaultdict(list)
        self.counts = Counter[str]()

    def add(self, stage: str, sample: dict) -> None:
        made = self._detections(sample) if self.classes else _images(sample)
        self.stages[stage].append([(text, pictures.data_url(image)) for text, image in made])

    def render(self, title: str) -> str:
        shown = {name: self.colours[name] for name in [*self.classes, *self.counts]}
        return pages.fill('preview.html', [], title=title, page=self, colours=shown)

    def _detections(self, sample: dict) -> _Pictures:
        """A semi-supervised pipeline gives several branches."""
        inputs, labels = sample['inputs'], sample['data_samples']
        branches = inputs if isinstance(inputs, dict) else {'': inputs}
        for name, bgr in branches.items():
            if bgr is not None:
                own = labels[name] if name else labels
                source = Path(own.get('img_path') or '').name
                caption = f'{name} {source}, {bgr.shape[2]}x{bgr.shape[1]}'
                yield caption.strip(), self._labelled(_levels(bgr)[..., ::-1].copy(), own)

    def _labelled(self, rgb: np.ndarray, labels: Any) -> Image.Image:
        boxes: list[Box] = []
        for key in ('gt_instances', 'ignored_instances'):
            if 'bboxes' not in (instances := labels.get(key, {})):
                continue
            names = [self.classes[at] for at in instances.labels.tolist()]
            names = names if key == 'gt_instances' else [_IGNORED] * len(names)
            corners = getattr(instances.bboxes, 'tensor', instances.bboxes).tolist()
            boxes += map(Box, names, map(tuple, corners))
            masks = instances.masks.to_ndarray() if 'masks' in instances else []
            for name, mask in zip(names, masks, strict=False):
                inside = np.nonzero(mask[: rgb.shape[0], : rgb.shape[1]])
                rgb[inside] = 0.6 * rgb[inside] + np.multiply(
                    0.4, ImageColor.getrgb(self.colours[name])
                )
        self.counts.update(box.label for box in boxes)
        return pictures.whole(Image.fromarray(rgb), boxes, self.colours, _LARGEST, enlarge=False)


def _levels(image: Tensor) -> np.ndarray:
    return image.float().clamp(0, 255).round().byte().permute(1, 2, 0).numpy()


def _images(sample: dict) -> _Pictures:
    """CFM-GAN's run from -1 to 1, and its condition has further planes."""
    inputs = sample['inputs']
    named = dict(inputs) if isinstance(inputs, dict) else dict(input=inputs)
    if (truth := getattr(sample.get('data_samples'), 'gt_img', None)) is not None:
        named['target'] = truth
    for key, tensor in named.items():
        for image in tensor.reshape(-1, *tensor.shape[-3:]):
            rgb = (image[:3] + 1) * 127.5 if 'img_condition' in named else image[:3]
            yield key.removeprefix('img_'), Image.fromarray(_levels(rgb.expand(3, -1, -1)))
            for title, plane in zip(_PLANES, image[3:], strict=False):
                if title:
                    grey = (plane + 1) / 2 if title == 'shading' else plane
                    yield title, Image.fromarray(_levels(255 * grey.expand(3, -1, -1)))
