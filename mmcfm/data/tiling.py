"""Overlapping windows on a large photo, the same for training and for detecting.

They come in levels, each three times as wide as the last, up to the whole photo. So a defect is
seen large in a small window, and a long insulator whole in a wide one.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from mmcfm.data.boxes import Xyxy, iou, longer_side, share_inside
from mmcfm.data.masks import with_mask_changed
from mmcfm.data.records import Box, score_of

Window = tuple[int, int, int, int]
TILE_RANGE = 64, 10_000
_STEP = 3
_MIN_SHARE = 0.25  # of a box; a score neither asks for less of it, nor counts it as a false alarm


def spans(length: int, side: int) -> Iterator[tuple[slice, int]]:
    """Evenly spread, each with how far it overlaps the one before: a quarter or more."""
    room, end = max(length - side, 0), 0
    for start in (
        np.linspace(0, room, math.ceil(room / (0.75 * side)) + 1).round().astype(int).tolist()
    ):
        yield slice(start, min(start + side, length)), end - start
        end = start + side


def windows(size_wh: tuple[int, int], tile: int | None) -> list[Window]:
    """Smallest first. A photo up to a third larger than a level's windows is its only one."""
    found, side = [], tile or max(size_wh)
    while 3 * max(size_wh) > 4 * side:
        found += [
            (columns.start, rows.start, columns.stop, rows.stop)
            for rows, _ in spans(size_wh[1], side)
            for columns, _ in spans(size_wh[0], side)
        ]
        side *= _STEP
    return [*found, (0, 0, *size_wh)]


def size_of(window: Window, tile: int | None) -> tuple[int, int]:
    """Wider windows are shrunk to the tile's size."""
    zoom = min(1, (tile or math.inf) / longer_side(window))
    return max(1, round(zoom * (window[2] - window[0]))), max(
        1, round(zoom * (window[3] - window[1]))
    )


def view(image: Image.Image, window: Window, tile: int | None) -> Image.Image:
    return image.resize(size_of(window, tile), Image.Resampling.BILINEAR, window)


def boxes_in(boxes: Sequence[Box], window: Window, tile: int, *, scored: bool = False) -> list[Box]:
    """Those that show in a window, in the pixels of its `view`.

    A small fragment is a crowd only in a `scored` tile: training takes crowds as background.
    """
    size = size_of(window, tile)
    zoom = np.divide(size, np.subtract(window[2:], window[:2]))

    def moved(coordinates: Sequence[float]) -> np.ndarray:
        return (np.reshape(coordinates, (-1, 2)) - window[:2]) * zoom

    def cut(mask: Image.Image) -> Image.Image:
        return mask.resize(size, Image.Resampling.NEAREST, window)

    shown = []
    for box in boxes:
        if share := share_inside(box.xyxy, window):
            shown.append(
                replace(
                    with_mask_changed(box, moved, cut),
                    xyxy=tuple(moved(box.xyxy).clip(0, size).ravel().tolist()),
                    mask_area=box.mask_area and round(box.mask_area * share * zoom.prod(), 3),
                    is_crowd=box.is_crowd or (scored and share < _MIN_SHARE),
                )
            )
    return shown


def searched(
    size_wh: tuple[int, int],
    tile: int | None,
    detect: Callable[[Window], list[Box]],
    leads: Container[str] = (),
) -> dict[Window, list[Box]]:
    """What `detect` finds in each of `windows`, widest first.

    With `leads`, the smallest windows are searched only where a wider one showed such a class.
    """
    every, found, places = windows(size_wh, tile), dict[Window, list[Box]](), list[Xyxy]()
    for window in reversed(every):
        optional = leads and window != every[-1] and longer_side(window) == longer_side(every[0])
        wanted = not optional or any(share_inside(place, window) for place in places)
        found[window] = detect(window) if wanted else []
        if not optional:
            places += [_in_photo(box, window, tile) for box in found[window] if box.label in leads]
    return {window: found[window] for window in every}


def _in_photo(box: Box, window: Window, tile: int | None) -> Xyxy:
    zoom = np.divide(np.subtract(window[2:], window[:2]), size_of(window, tile))
    return tuple((np.reshape(box.xyxy, (2, 2)) * zoom + window[:2]).ravel().tolist())


def merged(found: dict[Window, list[Box]], tile: int | None) -> list[Box]:
    """One box an object, likeliest first, from detections in the views of all of `windows`."""
    *_, whole = found
    candidates = []
    for window, boxes in found.items():
        # What is half as large as the overlap of the level below was seen there, and better.
        below = [longer_side(other) for other in found if longer_side(other) < longer_side(window)]
        for box in boxes:
            xyxy = np.array(_in_photo(box, window, tile))
            cut = (np.abs(xyxy - window) < 0.01 * longer_side(window)) & np.not_equal(window, whole)
            if (
                not cut.any()
                and longer_side(xyxy.tolist()) > max(below, default=0) / 8
                and (xyxy[2:] > xyxy[:2]).all()
            ):
                candidates.append((replace(box, xyxy=tuple(xyxy.tolist())), window))
    candidates.sort(key=lambda each: -score_of(each[0]))
    wholes = [
        (box, window)
        for box, window in candidates
        if not any(_is_part(box, window, *other) for other in candidates)
    ]
    kept: list[tuple[Box, Window]] = []
    for box, window in wholes:
        if not any(
            other.label == box.label and seen_in != window and iou(box.xyxy, other.xyxy) > 0.5
            for other, seen_in in kept
        ):
            kept.append((box, window))
    return [box for box, _ in kept]


def _is_part(box: Box, window: Window, other: Box, others_window: Window) -> bool:
    """Whether `box` is what its window showed of a longer object that a wider one saw whole."""
    return (
        box.label == other.label
        and longer_side(window) < longer_side(others_window)
        and share_inside(box.xyxy, other.xyxy) > 0.8
        and share_inside(other.xyxy, window) < 0.9
    )
