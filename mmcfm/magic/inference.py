"""A trained CFM-GAN or HICT, loaded from its config and checkpoint to make images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmagic.registry import DATASETS, MODELS, TRANSFORMS
from mmengine import Config
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmcfm.compat import checkpoints
from mmcfm.compat.checkpoint_fit import require_fit
from mmcfm.errors import UserError, require_count
from mmcfm.magic import migrations
from mmcfm.magic.datasets.conditions import BlankBoxes, BlurPhoto, signed
from mmcfm.magic.datasets.labelled import filled_up
from mmcfm.magic.hooks.source_crops import read_source_crops
from mmcfm.magic.models.adversarial import grey_levels
from mmcfm.magic.models.hict import HICT
from mmcfm.magic.models.layouts import under
from mmcfm.nn import speed
from mmcfm.nn.cfm_generator import CFMGenerator
from mmcfm.paint import tiles
from mmcfm.paint.source_crops import SourceCrop

_SPOTS = 'defects', 'healthy'
_GLAZE_KEYS = dict(reglaze=('glazes', 'shading'), paint=('glazes', 'shading', 'reglaze'))


@dataclass
class TrainedCFMGAN:
    generator: CFMGenerator
    task: str  # 'paint', 'repaint', 'reglaze' or 'restore'
    side: int  # of what it was trained on
    meta: dict  # the training set's metainfo
    file: Path
    painting: dict  # the config's key of that name
    bf16: bool | None

    def __post_init__(self) -> None:
        known = [*_SPOTS, *_GLAZE_KEYS.get(self.task, ())]
        if unknown := self.painting.keys() - known:
            raise UserError(f'`painting` takes {known}, got {sorted(unknown)}')

    def spot_counts(self) -> dict[str, int]:
        given = (key for key in _SPOTS if key in self.painting)
        return {key: require_count(f'painting.{key}', self.painting[key], 0, 50) for key in given}

    def source_crops(self) -> list[SourceCrop]:
        return read_source_crops(self.file, self.meta)

    def generate(self, condition: Tensor, seed: int) -> Tensor:
        """For a batch of any size."""
        stride, (height, width) = self.generator.stride, condition.shape[2:]
        below, beside = (max(-side % stride, 2 * stride - side) for side in (height, width))
        condition = F.pad(condition, (0, beside, 0, below), 'replicate')
        with speed.precision(self.generator, self.bf16):
            return self.generator.generate(condition, seed)[..., :height, :width]

    def remake(self, rgb: np.ndarray, hole: np.ndarray | None, seed: int) -> np.ndarray:
        """Repaint the `hole` and no other pixel, or without one restore the whole photo."""

        def make(region: tiles.Region) -> np.ndarray:
            if hole is not None and not hole[region].any():
                return rgb[region]
            made = self._tile(rgb[region], None if hole is None else hole[region], seed)
            return grey_levels(made).byte().permute(1, 2, 0).numpy()

        return tiles.feathered(make, rgb.shape, self.side)

    def _tile(self, rgb: np.ndarray, hole: np.ndarray | None, seed: int) -> Tensor:
        square, given = filled_up(rgb, self.side, 128), signed(rgb)
        if hole is None:
            condition = BlurPhoto.condition(square)
        else:
            condition = BlankBoxes.condition(square, filled_up(hole, self.side, False))
        own = np.s_[:, : rgb.shape[0], : rgb.shape[1]]
        made, mask = self.generate(condition[None], seed)[0][own], condition[3:][own]
        if hole is None:
            return tiles.toned_like(made, given, torch.ones_like(mask))
        return tiles.set_into(tiles.toned_like(made, given, 1 - mask), given, mask)


def load(cfg: Config, checkpoint: Path) -> tuple[TrainedCFMGAN | HICT, object]:
    """The model, and the parts of the config on which its images depend."""
    if cfg.model.type == 'HICT':
        return load_hict(cfg, checkpoint), cfg.model
    model = load_cfm_gan(cfg, checkpoint)
    return model, [cfg.model.generator, cfg.test_dataloader.dataset.pipeline, cfg.get('painting')]


def load_cfm_gan(cfg: Config, checkpoint: Path) -> TrainedCFMGAN:
    """The test dataset names the task, or else the last transform of its pipeline does."""
    if cfg.model.type != 'CFMGAN':
        raise UserError(
            f'{cfg.filename}: --config takes a CFM-GAN or HICT config, not {cfg.model.type}; '
            "a CycleGAN's checkpoint goes with hict_fog or hict_snow, a field model with --weather"
        )
    dataset = cfg.test_dataloader.dataset
    side, task = _side_and_task(dataset.pipeline, cfg.filename)
    stored = migrations.painter(checkpoints.load(str(checkpoint)))
    with DefaultScope.overwrite_default_scope('mmagic'):
        generator = MODELS.build(cfg.model.generator)
    _load_weights(generator, stored.get('state_dict', stored), 'generator.', checkpoint)
    meta = stored.get('meta', {}).get('dataset_meta', {})
    if meta.get('task', type(task).__name__) != type(task).__name__:
        raise UserError(
            f'{checkpoint}: trained with {meta["task"]}, not with {type(task).__name__}'
        )
    speed.channels_last(generator)
    painting, bf16 = cfg.get('painting') or {}, cfg.model.get('bf16')
    name = getattr(DATASETS.get(dataset.type), 'task', task.task)
    return TrainedCFMGAN(generator.eval(), name, side, meta, checkpoint, painting, bf16)


def _side_and_task(steps: list[dict], file: str) -> tuple[int, Any]:
    unknown = [step['type'] for step in steps if TRANSFORMS.get(step['type']) is None]
    with DefaultScope.overwrite_default_scope('mmagic'):
        pipeline = [] if unknown else [TRANSFORMS.build(step) for step in steps]
    if not (pipeline and hasattr(pipeline[0], 'side') and hasattr(pipeline[-1], 'task')):
        found = f'there is no transform {unknown[0]}; ' if unknown else ''
        raise UserError(
            f'{file}: {found}its test pipeline must be LoadTile and then BlankBoxes or BlurPhoto, '
            'or else FillSilhouette. For a painter, give --config cfm-gan_defects'
        )
    return pipeline[0].side, pipeline[-1]


def load_hict(cfg: Config, checkpoint: Path) -> HICT:
    """Only the generator that makes the weather has to be in the checkpoint."""
    stored = checkpoints.load(str(checkpoint))
    with DefaultScope.overwrite_default_scope('mmagic'):
        model = MODELS.build(cfg.model)
    name, state = model.domains[1], model.in_own_layout(stored.get('state_dict', stored))
    _load_weights(model.generators[name], state, f'generators.{name}.', checkpoint)
    return model.eval()


def _load_weights(generator: nn.Module, state: dict, prefix: str, file: Path) -> None:
    """A weight to spare means another ablation, which would run and give nonsense."""
    weights = {key: value for key, value in under(state, prefix).items() if '.queue' not in key}
    require_fit(generator, weights, (), str(file))
    if spare := generator.load_state_dict(weights, strict=False).unexpected_keys:
        raise UserError(f'{file}: does not fit this config, which has no {spare[0]}')
    if not all(weight.isfinite().all() for weight in generator.parameters()):
        raise UserError(f'{file}: its weights are not finite, so its training diverged')
