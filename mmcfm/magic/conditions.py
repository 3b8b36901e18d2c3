"""The transforms that set CFM-GAN its task. Each ends a pipeline, and packs one sample.

A condition is an RGB image from -1 to 1 and a mask of what is to be made anew.
"""

import numpy as np
import torch
from mmagic.registry import TRANSFORMS
from mmcv.transforms import BaseTransform
from PIL import Image, ImageFilter
from torch import Tensor

from mmcfm.data.masks import box_mask


def pack(condition: Tensor, target: Tensor, in_box: Tensor, photo_id: int) -> dict:
    """What `default_collate` batches, and the models read. `in_box` is for the metrics."""
    inputs = dict(img_condition=condition, img_target=target)
    return dict(inputs=inputs, in_box=in_box, photo_id=photo_id)


def signed(rgb: np.ndarray) -> Tensor:
    return torch.from_numpy(rgb.astype(np.float32)).permute(2, 0, 1) / 127.5 - 1


@TRANSFORMS.register_module()
class BlankBoxes(BaseTransform):
    """Repaint the carriers. Reads `img`, `photo_id`, `carrier_boxes` and `other_boxes`.

    Other boxes stay visible: a repainted defect could be healed while its label lives on.
    """

    @staticmethod
    def condition(rgb: np.ndarray, mask: np.ndarray) -> Tensor:
        hole = torch.from_numpy(mask)[None]
        return torch.cat([signed(rgb).masked_fill(hole, 0), hole.float()])

    def transform(self, results: dict) -> dict:
        rgb = results['img']
        mask = box_mask(rgb.shape[:2], results['carrier_boxes'], results['other_boxes'])
        condition = self.condition(rgb, mask)
        return pack(condition, signed(rgb), torch.from_numpy(mask), results['photo_id'])


@TRANSFORMS.register_module()
class BlurPhoto(BaseTransform):
    """Restore a whole photo from a Gaussian blur. Reads `img`, `photo_id` and `carrier_boxes`.

    `sigma` is a range in pixels. A held-out photo always gets the same value from it.
    """

    def __init__(self, sigma: tuple[float, float] = (0.5, 3.0), random: bool = False) -> None:
        self.sigma, self.random = sigma, random

    @staticmethod
    def condition(rgb: np.ndarray) -> Tensor:
        return torch.cat([signed(rgb), torch.ones(1, *rgb.shape[:2])])

    def transform(self, results: dict) -> dict:
        rgb, photo_id = results['img'], results['photo_id']
        sigma = (np.random if self.random else np.random.default_rng(photo_id)).uniform(*self.sigma)
        blurred = np.asarray(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(sigma)))
        in_box = torch.from_numpy(box_mask(rgb.shape[:2], results['carrier_boxes']))
        return pack(self.condition(blurred), signed(rgb), in_box, photo_id)
