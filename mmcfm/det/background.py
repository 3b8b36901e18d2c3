"""Load and augment in the time that a model on the same cores leaves idle."""

import os
from collections.abc import Callable
from functools import partial

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

_NICENESS = 10  # lower still, and other programs could starve a worker


@HOOKS.register_module()
class BackgroundLoaderHook(Hook):
    """Gives the training loader's workers a low priority, and keeps them and their caches.

    At the usual priority a worker displaces one of the model's threads, and the rest wait for it.
    A loop by iterations starts its first workers before any hook can act.
    """

    def before_train(self, runner: Runner) -> None:
        loader = runner.train_dataloader
        loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
        # Set in a config, this would make `num_workers=0` an error. The loader bars `setattr`.
        vars(loader)['persistent_workers'] = loader.num_workers > 0


def _start_worker(seed: Callable[[int], None] | None, worker: int) -> None:
    if hasattr(os, 'nice'):
        os.nice(_NICENESS)
    if seed:
        seed(worker)
