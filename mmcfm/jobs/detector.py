"""Any MMDetection checkpoint as a function of a photo."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from mmcfm.configuration import config_data, config_fit, config_tree, configs
from mmcfm.data import images, roles, tiling
from mmcfm.data.records import Box, Dataset, score_of
from mmcfm.errors import UserError, require_count, require_fraction
from mmcfm.runtime import ranks

if TYPE_CHECKING:
    from mmengine import Config

_LEAD_SCORE = 0.05  # from which a parent in a wide window has the tiles under it searched


class Detector:
    """Takes `classes` and `defects` from the checkpoint, and `tile` unless given; 0 means none."""

    def __init__(
        self,
        config: 'str | Path | Config',
        checkpoint: str | Path,
        *,
        threshold: float = 0.3,
        tile: int | None = None,
    ) -> None:
        self.threshold = require_fraction('threshold', threshold)
        self.thresholds: dict[str, float] = {}  # for classes that have their own
        cfg = configs.load_detector(config) if isinstance(config, str | Path) else config
        from mmengine.dataset import Compose
        from mmengine.registry import DefaultScope

        from mmcfm.compat import checkpoint_fit, checkpoints
        from mmcfm.evaluation import inference

        stored = checkpoints.load(str(checkpoint))
        config_fit.apply(cfg, config_fit.stored_in(stored))
        dataset = config_tree.innermost_dataset(cfg.test_dataloader)
        self.classes = checkpoint_fit.trained_classes(stored) or tuple(
            dataset.get('metainfo', {}).get('classes', ())
        )
        if not self.classes:
            raise UserError(f"{checkpoint}: names no classes; give them in the config's metainfo")
        self.defects = roles.defects_of(stored, Dataset(list(self.classes), []))
        self.parents = roles.parents_of(stored)
        self.weights_digest = checkpoint_fit.weights_digest(stored)
        tile = stored.get('meta', {}).get('dataset_meta', {}).get('tile') if tile is None else tile
        self.tile = tile and require_count('tile', tile, *tiling.TILE_RANGE)
        config_data.set_class_count(cfg, len(self.classes))
        steps = [step for step in dataset['pipeline'][1:] if 'Annotations' not in step['type']]
        as_float = dataset['pipeline'][0].get('to_float32', False)
        with DefaultScope.overwrite_default_scope('mmdet'):
            self.model = inference.build(cfg.model, stored, self.classes, str(checkpoint))
            self.pipeline = Compose(
                [dict(type='LoadImageFromNDArray', to_float32=as_float), *steps]
            )
        self.model.to(ranks.device())

    def __call__(self, photo: str | Path | np.ndarray | Image.Image) -> list[Box]:
        """For a file or for RGB `uint8` pixels: the boxes in upright pixels, likeliest first."""
        import cv2

        from mmcfm.evaluation import inference

        if isinstance(photo, str | Path):
            photo = images.decode(Path(photo)).image
        image = Image.fromarray(photo) if isinstance(photo, np.ndarray) else photo

        def detect(window: tiling.Window) -> list[Box]:
            bgr = cv2.cvtColor(np.asarray(tiling.view(image, window, self.tile)), cv2.COLOR_RGB2BGR)
            sample = self.pipeline(dict(img=bgr, img_id=0, img_path=None))
            return [
                Box(self.classes[int(label)], tuple(xyxy), score=score)
                for *xyxy, label, score in inference.detect(self.model, [sample])[0].tolist()
                if score >= min(_LEAD_SCORE, self._threshold_of(self.classes[int(label)]))
            ]

        found = tiling.searched(image.size, self.tile, detect, self._leads())
        for boxes in found.values():
            boxes[:] = [box for box in boxes if score_of(box) >= self._threshold_of(box.label)]
        return tiling.merged(found, self.tile)

    def _threshold_of(self, name: str) -> float:
        return self.thresholds.get(name, self.threshold)

    def _leads(self) -> set[str]:
        """The parent classes, if everything else that it finds lies on them."""
        leads = {name for own in self.parents.values() for name in own}
        return leads if leads | self.parents.keys() >= {*self.classes} else set()
