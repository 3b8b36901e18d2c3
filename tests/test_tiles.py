import tracemalloc

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmcfm.paint import tiles


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([16, 64]))
def test_unchanged_tiles_give_the_photo_back(width, height, side):
    rgb, shapes = (
        np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8),
        set(),
    )

    def make(region):
        shapes.add(rgb[region].shape[:2])
        return rgb[region]

    assert np.array_equal(tiles.feathered(make, rgb.shape, side), rgb)
    assert shapes == {(min(height, side), min(width, side))}


def test_tiles_that_disagree_leave_no_step_and_cost_one_row_of_memory():
    rng, shape = np.random.default_rng(0), (2999, 4001, 3)
    tracemalloc.start()
    result = tiles.feathered(
        lambda _: np.full((512, 512, 3), rng.choice([100, 160]), np.uint8), shape, 512
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    grey = result[..., 0].astype(np.int16)
    assert (grey.min(), grey.max()) == (100, 160)
    assert max(np.abs(np.diff(grey, axis=axis)).max() for axis in (0, 1)) == 1
    assert peak - result.nbytes < 2.5 * 512 * 4001 * 3


def test_a_tile_takes_its_tones_from_its_known_pixels_and_keeps_its_detail():
    given, known = torch.full((3, 64, 64), 0.3), torch.ones(1, 64, 64)
    known[:, 10:50, 10:50] = 0
    drawn = given - 0.5 * (1 - known)
    assert torch.allclose(tiles.toned_like(drawn + 0.2, given, known), drawn, atol=1e-5)
    assert torch.equal(tiles.toned_like(drawn, given, 0 * known), drawn)
