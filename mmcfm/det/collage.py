"""Fill a photo's empty background with objects from other photos, rare classes as often as any."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes, autocast_box_type

from mmcfm.det import rectangles
from mmcfm.det.randomness import sample_rng
from mmcfm.det.recent import identity_of
from mmcfm.errors import UserError, require_fraction

_CLEARANCE = 0.012  # kept free around every box, as a share of the photo's longer side
_CONTEXT = 0.15  # the most background that travels on each side of a piece, likewise
_TRIES = 3  # pieces drawn for each one wanted: some find no room


@dataclass(frozen=True)
class _Piece:
    """Objects that touch, such as a string and its defects, with the background around them."""

    pixels: np.ndarray
    core: np.ndarray  # the rectangle that must be pasted whole
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray

    def varied(self, zoom: float, mirror: bool) -> '_Piece':
        before = np.array(self.pixels.shape[1::-1])
        size_wh = (before * zoom).round().astype(int).clip(1)
        pixels = cv2.resize(self.pixels, size_wh.tolist(), interpolation=cv2.INTER_LINEAR)
        corners = np.vstack([self.core, self.boxes]) * np.tile(size_wh / before, 2)
        if mirror:
            pixels = cv2.flip(pixels, 1)
            corners[:, [0, 2]] = size_wh[0] - corners[:, [2, 0]]
        return _Piece(
            pixels, corners[0].round().astype(int), corners[1:], self.labels, self.ignored
        )


class _Shelves:
    """The latest pieces of each class. The class that holds most bytes gives way first."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.pieces: dict[int, dict[object, _Piece]] = {}
        self.bytes: Counter[int] = Counter()
        self.seen: Counter[int] = Counter()

    def add(self, key: object, piece: _Piece) -> None:
        for label in set(piece.labels[~piece.ignored].tolist()):
            if key in self.pieces.get(label, {}):
                self._drop(label, key)
            self.pieces.setdefault(label, {})[key] = piece
            self.bytes[label] += piece.pixels.nbytes
            self.seen[label] += 1
        while sum(self.bytes.values()) > self.max_bytes:
            fullest = max(self.pieces, key=self.bytes.__getitem__)
            self._drop(fullest, next(iter(self.pieces[fullest])))

    def draw(self, rng: np.random.Generator) -> _Piece:
        rarity = 1 / np.array([self.seen[label] for label in self.pieces])
        shelf = [*self.pieces.values()][rng.choice(len(rarity), p=rarity / rarity.sum())]
        return [*shelf.values()][rng.integers(len(shelf))]

    def _drop(self, label: int, key: object) -> None:
        self.bytes[label] -= self.pieces[label].pop(key).pixels.nbytes
        if not self.pieces[label]:
            del self.pieces[label]


@TRANSFORMS.register_module()
class ObjectCollage(BaseTransform):
    """With probability `prob`, paste up to `pieces` groups of objects where the photo has none.

    No box is cut or covered. Each piece comes from a recent sample (`max_cache_bytes` in each
    worker), with its class drawn evenly, scaled by a factor within `zoom`, and mirrored or not.
    The photo first slides, wrapping round, to gather its free space on one side.

    Reads and writes `img`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
    """

    def __init__(
        self,
        prob: float = 0.8,
        pieces: int = 4,
        zoom: Sequence[float] = (0.8, 1.2),
        max_cache_bytes: int = 128 * 2**20,
    ) -> None:
        self.prob = require_fraction('prob', prob)
        if np.shape(zoom) != (2,) or not 0 < zoom[0] <= zoom[1] <= 4:
            raise UserError(f'zoom must be (least, most), above 0 and up to 4, got {zoom}')
        if pieces < 1 or max_cache_bytes < 1:
            raise UserError(
                f'pieces and max_cache_bytes must be positive, got {pieces} and {max_cache_bytes}'
            )
        self.pieces, self.zoom = pieces, tuple(zoom)
        self.shelves = _Shelves(max_cache_bytes)

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        _check(results)
        image, boxes = results['img'], results['gt_bboxes'].numpy()
        labels = results['gt_bboxes_labels']
        ignored = results.get('gt_ignore_flags', np.zeros(len(boxes))).astype(bool)
        frame = np.array([0, 0, *image.shape[1::-1]])
        cores, group = rectangles.groups(boxes, math.ceil(_CLEARANCE * frame.max()), frame)
        rng = sample_rng()
        if self.shelves.pieces and rng.random() < self.prob:
            made = _slid(_Piece(image, frame, boxes, labels, ignored), cores, rng)
            self._fill(results, *made, rng)
        reach = np.full(4, round(_CONTEXT * frame.max()))
        for index, core in enumerate(cores):
            x1, y1, x2, y2 = rectangles.grown(core, reach, np.delete(cores, index, 0), frame)
            origin, own = np.array([x1, y1, x1, y1]), group == index
            parts = core - origin, boxes[own].clip(0, np.tile(frame[2:], 2)) - origin
            piece = _Piece(image[y1:y2, x1:x2].copy(), *parts, labels[own], ignored[own])
            self.shelves.add((identity_of(results), index), piece)
        return results

    def _fill(
        self, results: dict, photo: _Piece, taken: np.ndarray, rng: np.random.Generator
    ) -> None:
        parts = [(photo.boxes, photo.labels, photo.ignored)]
        for _ in range(_TRIES * self.pieces):
            piece, zoom = self.shelves.draw(rng), math.exp(rng.uniform(*np.log(self.zoom)))
            # One pixel more allows for rounding when the piece is resized.
            size_wh = np.ceil((piece.core[2:] - piece.core[:2]) * zoom * 1.01).astype(int) + 2
            corner = rectangles.free_corner(size_wh, taken, photo.core, rng)
            if corner is None:
                continue
            piece = piece.varied(zoom, rng.random() < 0.5)
            shift = np.tile(corner - piece.core[:2], 2)
            # Seams at random distances tell nothing of where a box ends.
            spare = np.abs([0, 0, *piece.pixels.shape[1::-1]] - piece.core)
            reach = (spare * rng.uniform(0.3, 1, 4)).astype(int)
            x1, y1, x2, y2 = place = rectangles.grown(piece.core + shift, reach, taken, photo.core)
            left, top, right, bottom = place - shift
            photo.pixels[y1:y2, x1:x2] = piece.pixels[top:bottom, left:right]
            taken = np.vstack([taken, piece.core + shift])
            parts.append((piece.boxes + shift, piece.labels, piece.ignored))
            if len(parts) > self.pieces:
                break
        if len(parts) > 1:
            boxes, labels, ignored = map(np.concatenate, zip(*parts, strict=True))
            results.update(
                img=photo.pixels,
                gt_bboxes=HorizontalBoxes(boxes.astype(np.float32)),
                gt_bboxes_labels=labels,
                gt_ignore_flags=ignored,
            )

    def __repr__(self) -> str:
        return f'ObjectCollage(prob={self.prob}, pieces={self.pieces}, zoom={self.zoom})'


def _check(results: dict) -> None:
    if 'gt_bboxes' not in results or 'gt_bboxes_labels' not in results:
        raise UserError('ObjectCollage found no labelled boxes: put it after LoadAnnotations')
    for key in ('gt_masks', 'gt_seg_map'):
        if results.get(key) is not None:
            raise UserError(f'ObjectCollage moves boxes only, and this sample has {key}')


def _slid(photo: _Piece, cores: np.ndarray, rng: np.random.Generator) -> tuple[_Piece, np.ndarray]:
    """A copy with its objects towards a corner, and `cores` there. The seam crosses no core."""
    shift = np.zeros(2, int)
    if len(cores):
        least, most = -cores[:, :2].min(0), photo.core[2:] - cores[:, 2:].max(0)
        shift = (least + (most - least) * rng.beta(0.3, 0.3, 2)).round().astype(int)
    pixels, move = np.roll(photo.pixels, shift, (1, 0)), np.tile(shift, 2)
    boxes = photo.boxes.clip(0, np.tile(photo.core[2:], 2)) + move
    return _Piece(pixels, photo.core, boxes, photo.labels, photo.ignored), cores + move
