"""What validating or testing a model of conditions and targets shows."""

import time
from collections.abc import Callable, Sequence
from statistics import fmean

import torch
from mmagic.evaluation.metrics.base_sample_wise_metric import BaseSampleWiseMetric
from mmagic.registry import METRICS
from mmagic.structures import DataSample
from torch import Tensor

from mmcfm.magic.adversarial import grey_levels
from mmcfm.magic.samples import save_sheet
from mmcfm.nn import fidelity

_SCORES = dict(PSNR=fidelity.psnr, SSIM=fidelity.ssim, SD=fidelity.sharpness_difference)


def predictions(generate: Callable[[Tensor], Tensor], batch: dict) -> list[DataSample]:
    """Samples with `gt_img` and `output.pred_img`, as RGB in 0..255, which stock metrics read too.

    No known pixel is pasted back, since that would inflate the whole-image scores.
    """
    condition, target = batch['inputs']['img_condition'], batch['inputs']['img_target']
    start = time.perf_counter()
    made = grey_levels(generate(condition)).cpu()
    seconds = (time.perf_counter() - start) / len(made)
    given, wanted = grey_levels(condition[:, :3]).cpu(), grey_levels(target).cpu()
    return [
        DataSample(
            condition=given[index],
            gt_img=wanted[index],
            in_box=batch['in_box'][index].cpu(),
            output=DataSample(pred_img=made[index]),
            seconds=seconds,
        )
        for index in range(len(made))
    ]


@METRICS.register_module()
class Fidelity(BaseSampleWiseMetric):
    """Mean PSNR, SSIM and SD over whole images and inside their boxes, and the generator's speed.

    Saves a sheet of the first `count` samples (rows: condition, output, target) beside the log.
    """

    metric = default_prefix = 'fidelity'

    def __init__(self, count: int = 8) -> None:
        super().__init__()
        self.count = count

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            made, target, in_box = sample['output']['pred_img'], sample['gt_img'], sample['in_box']
            scores = {name: score(made, target) for name, score in _SCORES.items()}
            if in_box[5:-5, 5:-5].any():
                scores |= {
                    f'{name}_in_box': score(made, target, in_box) for name, score in _SCORES.items()
                }
            shown = len(self.results) < self.count
            column = torch.cat([sample['condition'], made, target], 1).byte() if shown else None
            self.results.append((scores, sample['seconds'], column))

    def compute_metrics(self, results: list) -> dict[str, float]:
        scores, seconds, columns = zip(*results, strict=True)
        save_sheet(columns[: self.count])
        names = dict.fromkeys(name for row in scores for name in row)
        means = {name: fmean(row[name] for row in scores if name in row) for name in names}
        return means | dict(images_per_second=1 / fmean(seconds))
