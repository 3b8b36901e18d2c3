"""MMEngine only warns about a checkpoint that does not fit, and then reports a meaningless score."""

from collections.abc import Sequence

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from mmcfm.errors import UserError


def trained_classes(checkpoint: dict) -> tuple[str, ...] | None:
    classes = checkpoint.get('meta', {}).get('dataset_meta', {}).get('classes')
    return (classes,) if isinstance(classes, str) else tuple(classes) if classes else None


def load_fitting(model: nn.Module, checkpoint: dict, classes: Sequence[str], file: str) -> None:
    """Load the weights, unless some are missing, misshapen, or were trained for other classes."""
    trained = trained_classes(checkpoint)
    if trained not in (None, tuple(classes)):
        raise UserError(
            f'{file}: trained for the classes {list(trained or ())}, but the data has {list(classes)}'
        )
    state = checkpoint.get('state_dict', checkpoint)
    try:
        missing, _ = model.load_state_dict(
            {key.removeprefix('module.'): state[key] for key in state}, strict=False
        )
    except RuntimeError as error:
        raise UserError(
            f'{file}: does not fit this config: {str(error).splitlines()[1].strip()}'
        ) from error
    if missing:
        raise UserError(
            f'{file}: does not fit this config: it lacks {missing[0]} and {len(missing) - 1} more'
        )


@HOOKS.register_module()
class CheckpointFitsHook(Hook):
    """Stops a test run whose checkpoint fits neither the model nor the data."""

    priority = 'LOWEST'  # after EMAHook, which swaps the weights in the checkpoint

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        model = runner.model
        while hasattr(model, 'module'):  # distributed and test-time augmentation wrappers
            model = model.module
        load_fitting(
            model,
            checkpoint,
            runner.test_dataloader.dataset.metainfo['classes'],
            runner.cfg.load_from,
        )
