"""Model-labelled masks for a whole training set in a minute, where SAM would take hours."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from detector_data import link_images
from few_defects import PARENT_CLASS, read

from mmcfm.data import images, masks, output
from mmcfm.data.boxes import pixel_bounds, region_of
from mmcfm.data.formats import coco
from mmcfm.data.records import Box
from mmcfm.paint import silhouettes

SIDE, MARGIN = 48, 10  # of a box, as GrabCut sees it


def grab_cut(rgb: np.ndarray, bounds: tuple[int, ...]) -> np.ndarray:
    """It starts from the ellipse in the box, whose middle is sure to be the object."""
    size_wh = bounds[2] - bounds[0], bounds[3] - bounds[1]
    zoom, whole = SIDE / np.array(size_wh), SIDE + 2 * MARGIN
    matrix = np.column_stack([np.diag(zoom), MARGIN - zoom * bounds[:2]])
    view = cv2.warpAffine(rgb, matrix, (whole, whole), borderMode=cv2.BORDER_REPLICATE)
    reach = np.hypot(*(np.mgrid[:SIDE, :SIDE] + 0.5) / SIDE * 2 - 1)
    kinds = np.select([reach < 0.5, reach < 1], [cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD)
    kinds = np.pad(kinds, MARGIN, constant_values=cv2.GC_BGD).astype(np.uint8)
    cv2.grabCut(view, kinds, None, None, None, 1, cv2.GC_INIT_WITH_MASK)
    is_object = np.isin(kinds[MARGIN:-MARGIN, MARGIN:-MARGIN], [cv2.GC_FGD, cv2.GC_PR_FGD])
    return cv2.resize(is_object.astype(np.float32), size_wh) > 0.5


def segmented(rgb: np.ndarray, box: Box) -> Box:
    """An insulator by the shipped net, and anything else by GrabCut."""
    bounds, mask = pixel_bounds(box.xyxy, rgb.shape[1::-1]), np.zeros(rgb.shape[:2], np.uint8)
    mask[region_of(bounds)] = (
        silhouettes.guess(rgb, box.xyxy) if box.label == PARENT_CLASS else grab_cut(rgb, bounds)
    )
    return replace(box, segmentation=masks.run_lengths(mask))


def with_masks(data: Path) -> Path:
    """A folder beside `data`, with the same photos."""
    if not ((out := data.with_name(f'{data.name}-masks')) / 'train.json').exists():
        train = read(data / 'train.json')
        for photo in train.photos:
            rgb = images.read_rgb(photo.path)
            photo.boxes = [segmented(rgb, box) for box in photo.boxes]
        output.write_bytes(out / 'val.json', (data / 'val.json').read_bytes())
        link_images(data, out)
        output.write_json(out / 'train.json', coco.document(train.classes, train.photos))
    return out
