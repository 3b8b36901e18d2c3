"""Cut labelled pieces out of a photo, and keep the latest of each class."""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmcfm.det import rectangles

_CLEARANCE = 0.012  # kept free around every box, as a share of the photo's longer side
_CONTEXT = 0.15  # the most background that travels on each side of a piece, likewise
_CLOSE_UP_MARGIN = 0.4, 1.2  # on each side of a part, as a share of its mean side


@dataclass(frozen=True)
class Piece:
    pixels: np.ndarray
    core: np.ndarray  # the rectangle that must be pasted whole; the rest is background
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray

    @functools.cached_property
    def frame(self) -> np.ndarray:
        return np.array([0, 0, *self.pixels.shape[1::-1]])

    @functools.cached_property
    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Rectangles around objects that touch, such as a string and its defects."""
        return rectangles.groups(self.boxes, math.ceil(_CLEARANCE * self.frame.max()), self.frame)

    def whole_objects(self) -> Iterator['Piece']:
        cores, group = self.groups
        reach = np.full(4, round(_CONTEXT * self.frame.max()))
        for index, core in enumerate(cores):
            window = rectangles.grown(core, reach, np.delete(cores, index, 0), self.frame)
            yield self._cut(window, core, group == index)

    def close_ups(self, rng: np.random.Generator) -> Iterator['Piece']:
        """Each object that lies on a far larger one of another class, with a margin."""
        shared = rectangles.shared_area(self.boxes, self.boxes)
        areas = shared.diagonal()
        lies_on = (shared > areas[:, None] / 2) & (areas > 8 * areas[:, None])
        lies_on &= self.labels != self.labels[:, None]
        for box, area in zip(self.boxes[lies_on.any(1)], areas[lies_on.any(1)], strict=True):
            margins = math.sqrt(area) * rng.uniform(*_CLOSE_UP_MARGIN, 4) + 1
            window = (box + margins * [-1, -1, 1, 1]).round().clip(0, self.frame[[2, 3, 2, 3]])
            window = window.astype(int)
            yield self._cut(
                window, window, rectangles.shared_area(self.boxes, window[None])[:, 0] > 0
            )

    def _cut(self, window: np.ndarray, core: np.ndarray, kept: np.ndarray) -> 'Piece':
        """A box that the window cuts is marked as ignored."""
        x1, y1, x2, y2 = window
        origin, boxes = window[[0, 1, 0, 1]], self.boxes[kept]
        inside = boxes.clip(origin, window[[2, 3, 2, 3]])
        ignored = self.ignored[kept] | (inside != boxes).any(1)
        pixels = self.pixels[y1:y2, x1:x2].copy()
        return Piece(pixels, core - origin, inside - origin, self.labels[kept], ignored)

    def varied(self, zoom: float, mirror: bool) -> 'Piece':
        size_wh = (self.frame[2:] * zoom).round().astype(int).clip(1)
        pixels = cv2.resize(self.pixels, size_wh.tolist())
        corners = np.vstack([self.core, self.boxes]) * np.tile(size_wh / self.frame[2:], 2)
        if mirror:
            pixels = cv2.flip(pixels, 1)
            corners[:, [0, 2]] = size_wh[0] - corners[:, [2, 0]]
        return replace(self, pixels=pixels, core=corners[0].round().astype(int), boxes=corners[1:])

    def slid(self, rng: np.random.Generator) -> 'Piece':
        """A copy, wrapped round so that its objects lie towards a corner. The seam crosses none."""
        cores, shift = self.groups[0], np.zeros(2, int)
        if len(cores):
            least, most = -cores[:, :2].min(0), self.frame[2:] - cores[:, 2:].max(0)
            shift = (least + (most - least) * rng.beta(0.3, 0.3, 2)).round().astype(int)
        pixels = np.roll(self.pixels, shift, (1, 0))
        return replace(self, pixels=pixels, boxes=self.boxes + np.tile(shift, 2))


class Shelves:
    """The latest pieces of each class. The class that holds most bytes gives way first."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.pieces: dict[int, dict[object, Piece]] = {}
        self.bytes: Counter[int] = Counter()
        self.seen: Counter[int] = Counter()

    def add(self, key: object, piece: Piece) -> None:
        for label in set(piece.labels[~piece.ignored].tolist()):
            if key in self.pieces.get(label, {}):
                self._drop(label, key)
            self.pieces.setdefault(label, {})[key] = piece
            self.bytes[label] += piece.pixels.nbytes
            self.seen[label] += 1
        while self.bytes.total() > self.max_bytes:
            fullest = max(self.pieces, key=self.bytes.__getitem__)
            self._drop(fullest, next(iter(self.pieces[fullest])))

    def draw(self, count: int, rng: np.random.Generator) -> Iterator[Piece]:
        """A class's chance is inverse to how often it has come by."""
        if self.pieces:
            shelves = [[*shelf.values()] for shelf in self.pieces.values()]
            rarity = 1 / np.array([self.seen[label] for label in self.pieces])
            for index in rng.choice(len(shelves), count, p=rarity / rarity.sum()):
                yield shelves[index][rng.integers(len(shelves[index]))]

    def _drop(self, label: int, key: object) -> None:
        self.bytes[label] -= self.pieces[label].pop(key).pixels.nbytes
        if not self.pieces[label]:
            del self.pieces[label]
