import multiprocessing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmcfm import weather
from mmcfm.errors import UserError
from mmcfm.weather import kernel, particles
from mmcfm.weather.field_generator import FieldGenerator
from mmcfm.weather.formula import Draw, Overlay, enlarge, luma
from mmcfm.weather.kinds import FORMULAS, blizzard, rain, snow

both = pytest.mark.parametrize('name', ['fog', 'snow'])
every = pytest.mark.parametrize('name', weather.shipped())
sides = st.integers(1, 300)


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


def test_shipped_models_are_small():
    files = list(Path(weather.__file__).parent.glob('networks/*.safetensors'))
    assert weather.shipped() == [
        'blizzard',
        'dusk',
        'fog',
        'frost',
        'rain',
        'sand',
        'smog',
        'snow',
        'spray',
    ]
    assert len(files) == 2 and all(file.stat().st_size < 10**6 for file in files)


@every
def test_strength_zero_returns_the_input_and_the_way_there_is_smooth(scene, name):
    assert np.array_equal(weather.apply(scene, name, 0), scene)
    assert difference(weather.apply(scene, name, 0.002, 0), scene) < 0.5


@both
@pytest.mark.parametrize('seed', range(4))
def test_contrast_falls_steadily(scene, name, seed):
    contrast = [
        weather.apply(scene, name, strength, seed).mean(2).std()
        for strength in np.linspace(0, 1, 6)
    ]
    assert all(later < earlier for earlier, later in pairwise(contrast))
    assert 0.2 < contrast[-1] / contrast[0] < 0.8


@every
def test_a_seed_repeats_and_two_seeds_differ(scene, name):
    drawn = [weather.apply(scene, name, 0.7, seed) for seed in range(6)]
    assert np.array_equal(drawn[0], weather.apply(scene, name, 0.7, 0))
    assert min(difference(a, b) for a, b in pairwise(drawn)) > 4


@pytest.mark.parametrize('name', ['blizzard', 'fog', 'frost', 'rain', 'snow', 'spray'])
@given(sides, sides, st.floats(0.3, 1), st.integers(0, 999))
def test_any_size_brightens_black_and_leaves_the_input_alone(name, height, width, strength, seed):
    black = np.zeros((height, width, 3), np.uint8)
    black.flags.writeable = False
    result = weather.apply(black, name, strength, seed)
    assert result.shape == black.shape and result.dtype == np.uint8 and result.min() > 0


@both
@pytest.mark.parametrize('size_hw', [(6000, 8000), (1, 8000), (6000, 1)])
def test_extreme_sizes_are_painted_to_the_last_pixel(name, size_hw):
    result = weather.apply(np.full((*size_hw, 3), 20, np.uint8), name, 1, 0)
    assert result.shape == (*size_hw, 3) and result.min() > 30


@every
def test_bgr_is_the_same_picture(scene, name):
    flipped = weather.apply(scene[..., ::-1], name, 0.6, 1, bgr=True)
    assert np.array_equal(flipped[..., ::-1], weather.apply(scene, name, 0.6, 1))


def test_fog_keeps_a_fifth_of_any_edge():
    stripes = np.zeros((200, 300, 3), np.uint8)
    stripes[:, ::2] = 200
    for seed in range(10):
        fogged = weather.apply(stripes, 'fog', 1, seed).astype(int)
        assert (fogged[:, ::2] - fogged[:, 1::2]).min() >= 0.2 * 200 - 2


def test_rain_falls_in_near_upright_streaks():
    for seed in range(5):
        rain = weather.apply(np.full((480, 640, 3), 60, np.uint8), 'rain', 1, seed).mean(2)
        sideways, down = (np.abs(np.diff(rain, axis=axis)).mean() for axis in (1, 0))
        assert sideways > 1.8 * down and sideways > 1.5


@pytest.mark.parametrize(('name', 'least'), [('frost', 0.1), ('spray', 0.2)])
def test_what_lies_on_the_lens_is_uneven_and_never_opaque(name, least):
    black, white = (np.full((240, 320, 3), level, np.uint8) for level in (0, 250))
    for seed in range(10):
        dark, light = (weather.apply(each, name, 1, seed).mean(2) for each in (black, white))
        through = (light - dark) / 250
        assert least < through.min() < 0.8 * through.max()


def test_frost_is_thickest_at_the_edges():
    black = np.zeros((240, 320, 3), np.uint8)
    frost = np.mean([weather.apply(black, 'frost', 1, seed) for seed in range(8)], (0, 3))
    assert frost[:30, :30].mean() > 1.8 * frost[100:140, 140:180].mean()


def test_a_drop_shows_the_scene_upside_down():
    halves = np.zeros((600, 800, 3), np.uint8)
    halves[:300, :, 2] = halves[300:, :, 0] = 255
    made = weather.apply(halves, 'spray', 1, 0).astype(int)
    redness = made[..., 0] - made[..., 2]
    assert (redness[240:300] > 60).sum() > 100 and (redness[300:360] < -60).sum() > 100
    assert redness[:100].max() < 20 and redness[500:].min() > -20


def test_a_blizzard_hides_more_than_falling_snow():
    def hidden(kind):
        draws = (Draw((240, 320), 1, np.random.default_rng(seed)) for seed in range(8))
        return 1 - np.mean([particles.draw(kind._FALL, draw).mean() for draw in draws])

    assert 2 * hidden(snow) < hidden(blizzard) < 0.5


def test_repeated_rain_is_as_dense_and_stands_in_no_columns():
    def hidden(fall):
        draws = (Draw((400, 600), 1, np.random.default_rng(seed)) for seed in range(20))
        return np.stack([1 - particles.draw(fall, draw)[0, 0].numpy() for draw in draws])

    repeated, whole = hidden(rain._FALL), hidden(rain._FALL._replace(repeats=1))
    assert repeated.mean() == pytest.approx(whole.mean(), rel=0.05)
    assert np.corrcoef(repeated[0, :80].ravel(), repeated[0, 80:160].ravel())[0, 1] < 0.1


def test_dusk_darkens_steadily_and_keeps_a_fifth_of_any_edge(scene):
    stripes = np.zeros((200, 300, 3), np.uint8)
    stripes[:, ::2] = 60
    for seed in range(8):
        light = [weather.apply(scene, 'dusk', strength, seed).mean() for strength in (0, 0.5, 1)]
        assert light[0] > 1.2 * light[1] > 1.44 * light[2]
        dim = weather.apply(stripes, 'dusk', 1, seed) @ [0.299, 0.587, 0.114]
        assert (dim[:, ::2] - dim[:, 1::2]).min() >= 0.2 * 60 - 1


@given(st.integers(0, 999))
def test_no_weights_make_an_own_weather_erase_an_edge(seed):
    formula, draws = FORMULAS['own'], torch.Generator().manual_seed(seed)
    raw = 4 * torch.randn(1, formula.raw_channels, 1, 1, generator=draws)
    raw[:, 13] = -9  # no cover, whose patches are edges of their own
    dark, light = torch.full((1, 3, 1, 1), 0.1), torch.full((1, 3, 1, 1), 0.3)
    fields = formula.fields(raw, dark, torch.randn(1, 3, 8, 8, generator=draws), 1)
    assert luma(formula.paint(light, fields) - formula.paint(dark, fields)) > 0.199 * 0.2


def test_snow_lies_on_the_ground_and_falls(scene):
    model = weather.load('snow')
    rgb = torch.tensor(scene).permute(2, 0, 1)[None] / 255
    lying = model.formula.paint(
        rgb, enlarge(model.fields(rgb, torch.zeros(1, 3, 8, 8), 1), rgb.shape[2:])
    )
    assert (rgb[0, :, 120:].amin(0) > 0.7).float().mean() < 0.05
    assert (lying[0, :, 120:].amin(0) > 0.7).float().mean() > 0.2
    night = weather.apply(np.zeros((480, 640, 3), np.uint8), 'snow', 1, 0).mean(2)
    assert 0.005 < (night > np.median(night) + 40).mean() < 0.3


@pytest.mark.parametrize('name', ['fog', 'snow', 'dusk', 'own'])
@given(sides, st.integers(1, 900), st.integers(1, 40), st.booleans(), st.integers(0, 999))
def test_the_compiled_pass_is_within_a_level_of_training(name, height, width, rows, bgr, seed):
    formula, rng = FORMULAS[name], np.random.default_rng(seed)
    image = rng.integers(0, 256, (height, width, 3), np.uint8)

    def normal(*shape):
        return torch.from_numpy(rng.standard_normal((1, *shape), np.float32))

    raw, around = normal(formula.raw_channels, rows, 7), normal(3, rows, 7).sigmoid()
    fields = formula.fields(raw, around, normal(3, 8, 8), 0.8)
    overlay = Overlay(normal(1, 9, rows).sigmoid(), (0.2, 0.6, 1), 0.9, 0.7)
    order = np.s_[..., :: -1 if bgr else 1]
    made = kernel.paint(formula.pixel, image[order], fields, overlay, bgr)[order]

    rgb = torch.from_numpy(image).permute(2, 0, 1)[None] / 255
    veiled = 0.9 * formula.paint(rgb, enlarge(fields, (height, width))) + 0.1 * 0.7
    colour = torch.tensor(overlay.colour).view(3, 1, 1)
    wanted = 255 * colour.lerp(veiled, enlarge(overlay.clear, (height, width))).clamp(0, 1)
    assert np.abs(made - wanted[0].permute(1, 2, 0).numpy()).max() < 0.6


def test_a_wrong_kernel_from_the_cache_is_compiled_anew(scene, monkeypatch):
    expected, pixel = weather.apply(scene, 'fog', 0.5, 0), FORMULAS['fog'].pixel
    right, identity = kernel._kernel(pixel, 5)

    class Stale:
        loaded = staticmethod(kernel._kernel(FORMULAS['snow'].pixel, 6)[0])

        def __call__(self, *arguments):
            return self.loaded(*arguments)

        def recompile(self):
            self.loaded = right

    stale = Stale()
    monkeypatch.setattr(kernel, '_kernel', lambda *_: (stale, identity))
    assert np.array_equal(weather.apply(scene, 'fog', 0.5, 0), expected)


def test_a_flake_is_an_ellipse_along_its_streak_that_wraps_at_the_border():
    canvas, turn = np.zeros((40, 60), np.float32), 0.5
    sin, cos = np.sin(turn), np.cos(turn)
    particles.stamp(canvas.ravel(), 60, np.float32([[1.2], [30.7], [12], [3], [sin], [cos], [2]]))
    y, x = np.mgrid[-20:20, :60] + 0.5 - np.array([1.2, 30.7])[:, None, None]
    room = 1 - ((y * cos + x * sin) / 12) ** 2 - ((x * cos - y * sin) / 3) ** 2
    np.testing.assert_allclose(np.roll(canvas, 20, 0), 2 * room.clip(0) ** 3, atol=1e-5)


def test_a_saved_model_loads_without_touching_the_callers_randomness(tmp_path):
    model = FieldGenerator('fog', width=8)
    weather.save(model.state_dict(), file := tmp_path / 'mine.safetensors', formula='fog')
    state = torch.get_rng_state()
    torch.testing.assert_close(weather.load(str(file)).state_dict(), model.state_dict())
    assert torch.equal(state, torch.get_rng_state())


def test_a_forked_child_gives_the_same_picture(scene):
    torch.ones(10**6).exp()  # starts the thread pool that a fork inherits, broken
    here = weather.apply(scene, 'snow', 0.5, 0)
    with multiprocessing.get_context('fork').Pool(1) as pool:
        there = pool.apply_async(weather.apply, (scene, 'snow', 0.5, 0)).get(60)
    assert difference(here, there) < 0.001


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ((np.zeros((4, 4, 3)), 'fog'), 'float64'),
        ((np.zeros((4, 4), np.uint8), 'fog'), r'\(4, 4\)'),
        ((np.zeros((0, 4, 3), np.uint8), 'fog'), r'\(0, 4, 3\)'),
        ((np.zeros((4, 4, 3), np.uint8), 'hail'), "'rain'.*'snow'.*'hail'"),
        ((np.zeros((4, 4, 3), np.uint8), 'fog', float('nan')), 'strength.*nan'),
    ],
)
def test_bad_arguments_show_what_was_received(arguments, message):
    with pytest.raises(UserError, match=message):
        weather.apply(*arguments)


def test_smog_is_dark_or_light_and_of_any_cast_and_sand_is_tan(scene):
    smog, sand = (
        np.array([weather.apply(scene, name, 1, seed).mean((0, 1)) for seed in range(30)])
        for name in ('smog', 'sand')
    )
    assert smog.mean(1).min() < 110 and smog.mean(1).max() > 180
    assert (smog[:, 0] - smog[:, 2]).min() < -20 and (smog[:, 0] - smog[:, 2]).max() > 10
    assert (np.diff(sand) < 0).all()
