"""Fill a photo's empty background with objects from other photos, the rare ones above all."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes, autocast_box_type

from mmcfm.det import rectangles
from mmcfm.det.pieces import Piece, Shelves
from mmcfm.det.randomness import sample_rng
from mmcfm.det.recent import identity_of
from mmcfm.errors import UserError, require_count, require_fraction

_TRIES = 3  # pieces drawn for each one wanted: some find no room
_Labels = tuple[np.ndarray, np.ndarray, np.ndarray]  # boxes, classes and ignore flags


@TRANSFORMS.register_module()
class ObjectCollage(BaseTransform):
    """With probability `prob`, paste objects from recent samples where the photo has none.

    Up to `pieces` are whole objects with all that touches them, and up to `close_ups` are small
    objects, such as defects, with a bit of what carries them. Each is scaled by a factor within
    `zoom`, and mirrored or not. No box is covered. Each worker keeps `max_cache_bytes` of them.

    Reads and writes `img`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
    """

    def __init__(
        self,
        prob: float = 0.8,
        pieces: int = 3,
        close_ups: int = 4,
        zoom: Sequence[float] = (0.8, 1.2),
        max_cache_bytes: int = 128 * 2**20,
    ) -> None:
        self.prob = require_fraction('prob', prob)
        require_count('pieces', pieces, 0, 100)
        require_count('close_ups', close_ups, 0, 100)
        if np.shape(zoom) != (2,) or not 0 < zoom[0] <= zoom[1] <= 4:
            raise UserError(f'zoom must be (least, most), above 0 and up to 4, got {zoom}')
        if max_cache_bytes < 1:
            raise UserError(f'max_cache_bytes must be positive, got {max_cache_bytes}')
        self.pieces, self.close_ups, self.zoom = pieces, close_ups, tuple(zoom)
        self.whole, self.small = Shelves(max_cache_bytes * 3 // 4), Shelves(max_cache_bytes // 4)

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        photo, rng = _photo_of(results), sample_rng()
        if rng.random() < self.prob:
            canvas = _Canvas(photo.slid(rng), self.zoom, rng)
            parts = [(canvas.photo.boxes, photo.labels, photo.ignored)]
            for shelves, count in (self.whole, self.pieces), (self.small, self.close_ups):
                parts += itertools.islice(canvas.paste(shelves.draw(_TRIES * count, rng)), count)
            if len(parts) > 1:
                boxes, labels, ignored = map(np.concatenate, zip(*parts, strict=True))
                results.update(
                    img=canvas.photo.pixels,
                    gt_bboxes=HorizontalBoxes(boxes.astype(np.float32)),
                    gt_bboxes_labels=labels,
                    gt_ignore_flags=ignored,
                )
        for shelves, cut in (self.whole, photo.whole_objects()), (self.small, photo.close_ups(rng)):
            for index, piece in enumerate(cut):
                shelves.add((identity_of(results), index), piece)
        return results

    def __repr__(self) -> str:
        counts = f'pieces={self.pieces}, close_ups={self.close_ups}'
        return f'ObjectCollage(prob={self.prob}, {counts}, zoom={self.zoom})'


def _photo_of(results: dict) -> Piece:
    if 'gt_bboxes' not in results or 'gt_bboxes_labels' not in results:
        raise UserError('ObjectCollage found no labelled boxes: put it after LoadAnnotations')
    for key in ('gt_masks', 'gt_seg_map'):
        if results.get(key) is not None:
            raise UserError(f'ObjectCollage moves boxes only, and this sample has {key}')
    height, width = results['img'].shape[:2]
    boxes = results['gt_bboxes'].numpy().clip(0, [width, height] * 2)
    ignored = results.get('gt_ignore_flags', np.zeros(len(boxes))).astype(bool)
    frame = np.array([0, 0, width, height])
    return Piece(results['img'], frame, boxes, results['gt_bboxes_labels'], ignored)


class _Canvas:
    def __init__(self, photo: Piece, zoom: Sequence[float], rng: np.random.Generator) -> None:
        self.photo, self.log_zoom, self.rng = photo, np.log(zoom), rng
        self.taken = photo.groups[0]

    def paste(self, pieces: Iterable[Piece]) -> Iterator[_Labels]:
        """Paste each piece that finds room, and yield its labels there."""
        rng, frame = self.rng, self.photo.frame
        for piece in pieces:
            zoom = math.exp(rng.uniform(*self.log_zoom))
            # Resizing rounds the piece's size, and then its core.
            size_wh = np.ceil((piece.core[2:] - piece.core[:2]) * zoom).astype(int) + 2
            corner = rectangles.free_corner(size_wh, self.taken, frame, rng)
            if corner is None:
                continue
            piece = piece.varied(zoom, rng.random() < 0.5)
            shift = (corner - piece.core[:2])[[0, 1, 0, 1]]
            # Seams at random distances tell nothing of where a box ends.
            reach = (np.abs(piece.frame - piece.core) * rng.uniform(0.3, 1, 4)).astype(int)
            x1, y1, x2, y2 = place = rectangles.grown(piece.core + shift, reach, self.taken, frame)
            left, top, right, bottom = place - shift
            self.photo.pixels[y1:y2, x1:x2] = piece.pixels[top:bottom, left:right]
            self.taken = np.vstack([self.taken, piece.core + shift])
            yield piece.boxes + shift, piece.labels, piece.ignored
