"""Plain physics as a step of a training pipeline."""

import cv2
import peers
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmcfm.det.randomness import sample_rng


@TRANSFORMS.register_module()
class PlainPhysics(BaseTransform):
    def __init__(self, prob: float) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        rng = sample_rng()
        if rng.random() < self.prob:
            rgb = cv2.cvtColor(results['img'], cv2.COLOR_BGR2RGB)
            made = peers.physics(rgb, str(rng.choice(['fog', 'snow'])), rng)
            results['img'] = cv2.cvtColor(made, cv2.COLOR_RGB2BGR)
        return results
