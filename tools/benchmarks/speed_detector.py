"""`detect` and `robustness` beside MMDetection's own ways, with the same checkpoint."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import mmcfm.det  # noqa: F401  # isort: skip (it patches OpenMMLab, so it comes first)
import cv2
import numpy as np
import timing
import torch
from commands import mmcfm as command
from mmdet.apis import DetInferencer
from torchvision.ops import batched_nms

from mmcfm.data import layout, tiling
from mmcfm.data.boxes import iou
from mmcfm.data.text import read_json
from mmcfm.evaluation.weather_scores import conditions_of
from mmcfm.jobs.detect import detect
from mmcfm.machine import core_count

THRESHOLD = 0.3


def infer(detector: list[str], photos: Path, tile: int) -> dict:
    """With a `tile`, as MMDetection's large-image demo works: overlapping slices, and then NMS."""
    inferencer = DetInferencer(*detector, device='cpu', show_progress=False, palette='random')

    def one(path: Path) -> torch.Tensor:
        bgr, rows = cv2.imread(str(path)), []
        spans = [[span for span, _ in tiling.spans(side, tile or side)] for side in bgr.shape[:2]]
        for down in spans[0]:
            for across in spans[1]:
                (sample,) = inferencer(bgr[down, across], return_datasamples=True)['predictions']
                each = sample.pred_instances[sample.pred_instances.scores >= THRESHOLD]
                boxes = each.bboxes + torch.tensor([across.start, down.start] * 2)
                rows.append(torch.column_stack([boxes, each.scores, each.labels]))
        table = torch.cat(rows)
        return table[batched_nms(table[:, :4], table[:, 4], table[:, 5], 0.25)]

    return {path.name: one(path) for path in layout.photos_at(photos)}


def by_detect(detector: list[str], photos: Path, tile: int, out: Path, anywhere: bool) -> list:
    options = dict(threshold=THRESHOLD, tile=tile, anywhere=anywhere)
    return [partial(detect, detector[0], Path(detector[1]), photos, out, **options)]


def kept_share(guided: Path, everywhere: Path) -> str:
    """Of the findings from every tile that lie on an insulator, those still found with fewer."""
    ours, wanted = (read_json(each / 'detections.json')['photos'] for each in (guided, everywhere))
    boxes = {photo['file_name']: photo['boxes'] for photo in ours}
    hits = [
        any(iou(box['xyxy'], other['xyxy']) > 0.5 for other in boxes[photo['file_name']])
        for photo in wanted
        for box in photo['boxes']
    ]
    return f'{np.sum(hits)} of {len(hits)}'


def detecting(args: argparse.Namespace) -> None:
    """Each side's time includes loading the checkpoint, and ours writes its report too."""
    timing.comparison('`detect`, beside `DetInferencer`, for each photo')
    with tempfile.TemporaryDirectory() as name:
        for title, photos, tile in (
            ('whole', args.data / 'images', 0),
            ('large, whole', args.frames, 0),
            ('large, in tiles of 640', args.frames, 640),
        ):
            ours = partial(by_detect, args.detector, photos, tile, Path(name, title), False)
            peer = partial(list, [partial(infer, args.detector, photos, tile)])
            count = len(layout.photos_at(photos))
            costs = (timing.cost(each, warm_up=0, threads=core_count()) for each in (ours, peer))
            timing.compared(title, *(each._replace(ms=each.ms / count) for each in costs))
        everywhere = partial(by_detect, args.detector, photos, tile, Path(name, 'all'), True)
        timing.cost(everywhere, warm_up=0)
        kept = kept_share(Path(name, title), Path(name, 'all'))
    print(f'\nFindings of `--anywhere` that are kept: {kept}')


def scoring(args: argparse.Namespace) -> None:
    """One `mmcfm test` is timed, and counted once for each pass. Making its photos is free."""
    timing.header('`robustness`, full suite', 'Seconds', '`test` for each pass', 'Times as fast')
    with tempfile.TemporaryDirectory() as name:
        given, passes = [*args.detector, '--data', args.data], len(conditions_of(0, 'full'))
        ours = timing.seconds(partial(command, 'robustness', *given, '--out', f'{name}/a.json'))
        peer = passes * timing.seconds(partial(command, 'test', *given, '--work-dir', name))
    timing.row(f'{passes} passes', f'{ours:.0f}', f'{peer:.0f}', f'{peer / ours:.1f}')
