"""Train for a given time of the processor, so that a faster model gets more steps."""

import time

from mmengine.hooks import Hook
from mmengine.registry import HOOKS


@HOOKS.register_module()
class TimeBudgetHook(Hook):
    """Takes the scheduler's place: the rate falls to zero over the second half of the time."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def before_train(self, runner) -> None:
        wrappers = runner.optim_wrapper.values()
        self.rates = [(g, g['lr']) for each in wrappers for g in each.optimizer.param_groups]
        self.start = time.process_time()

    def before_train_iter(self, runner, *args, **kwargs) -> None:
        for group, rate in self.rates:
            group['lr'] = rate * min(max(2 * self.share_left(), 0), 1)

    def after_train_epoch(self, runner) -> None:
        if self.share_left() <= 0:
            runner.train_loop.stop_training = True
            runner.save_checkpoint(runner.work_dir, 'last.pth', save_optimizer=False)

    def share_left(self) -> float:
        return 1 - (time.process_time() - self.start) / self.seconds
