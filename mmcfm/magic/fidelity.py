"""Scores of images against their targets, for our models and for MMagic's restoration models."""

import time
from collections.abc import Callable, Sequence
from statistics import fmean

import torch
import torch.nn.functional as F
from mmagic.evaluation.metrics.base_sample_wise_metric import BaseSampleWiseMetric
from mmagic.registry import METRICS
from mmagic.structures import DataSample
from torch import Tensor

from mmcfm.magic.adversarial import grey_levels
from mmcfm.magic.samples import as_saved, save_sheet
from mmcfm.nn import fidelity


def predictions(generate: Callable[[Tensor], Tensor], batch: dict) -> list[DataSample]:
    """Samples with `input`, `gt_img` and `output.pred_img`, as RGB in 0..255.

    No known pixel is pasted back, since that would inflate the whole-image scores.
    """
    condition, target = batch['inputs']['img_condition'], batch['inputs']['img_target']
    start = time.perf_counter()
    made = grey_levels(generate(condition)).cpu()
    seconds = (time.perf_counter() - start) / len(made)
    given, wanted = grey_levels(condition[:, :3]).cpu(), grey_levels(target).cpu()
    return [
        DataSample(
            input=given[index],
            gt_img=wanted[index],
            in_box=batch['in_box'][index].cpu(),
            output=DataSample(pred_img=made[index]),
            seconds=seconds,
        )
        for index in range(len(made))
    ]


@METRICS.register_module()
class Fidelity(BaseSampleWiseMetric):
    """Mean PSNR, SSIM and SD, and where samples tell, the same in their boxes and the speed.

    `luma` scores the Y channel alone, and `border` leaves out that many pixels on each side. Saves
    a sheet of the first `count` samples (rows: input, output, target) beside the log.
    """

    metric = default_prefix = 'fidelity'

    def __init__(self, count: int = 8, luma: bool = False, border: int = 0) -> None:
        super().__init__()
        self.count, self.luma, self.border = count, luma, border

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            given, made, target = (
                as_saved(image, sample)
                for image in (sample['input'], sample['output']['pred_img'], sample['gt_img'])
            )
            column = None
            if len(self.results) < self.count:
                column = torch.cat([F.interpolate(given[None], made.shape[1:])[0], made, target], 1)
            self.results.append((self._scores(made, target, sample), column))

    def _scores(self, made: Tensor, target: Tensor, sample: dict) -> dict[str, float]:
        x, y = (
            fidelity.scored_part(each, luma=self.luma, border=self.border)
            for each in (made, target)
        )
        scores = {name: score(x, y, None) for name, score in fidelity.SCORES.items()}
        if 'in_box' in sample:
            mask = fidelity.scored_part(sample['in_box'][None], luma=False, border=self.border)[0]
            if mask[5:-5, 5:-5].any():
                scores |= {
                    f'{name}_in_box': score(x, y, mask) for name, score in fidelity.SCORES.items()
                }
        return scores | ({'seconds': sample['seconds']} if 'seconds' in sample else {})

    def compute_metrics(self, results: list) -> dict[str, float]:
        scores, columns = zip(*results, strict=True)
        save_sheet(columns[: self.count])
        names = dict.fromkeys(name for row in scores for name in row)
        means = {name: fmean(row[name] for row in scores if name in row) for name in names}
        if 'seconds' in means:
            means['images_per_second'] = 1 / means.pop('seconds')
        return means | dict(samples=len(results))
