"""The rows of the detector tables: a title, and the run at seed 0."""

from detector_runs import Run

from mmcfm.configuration import configs
from mmcfm.recipe.weather import WEATHERS

HALF_STEPS = dict(fit=dict(epoch_steps=120))


def shipped(data: str, config: str) -> tuple[str, Run]:
    return f'`{config}`', Run(config, data, config)


def shortened(steps: int) -> tuple[str, Run]:
    changes = dict(fit=dict(epoch_steps=steps // 10))
    return f'`mmcfm`, {steps} steps', Run(f'mmcfm_{steps}', 'idd', 'mmcfm', changes=changes)


def design(name: str, weather: dict | None, masks: bool = False, data: str = 'idd-design') -> Run:
    """The `mmcfm` config with other weather. `idd-design` is a part of IDD's training photos."""
    pipeline = _pipeline_of('mmcfm', masks)
    if weather is None:
        del pipeline[-3]
    else:
        pipeline[-3] |= weather
    return Run(name, data, 'mmcfm', changes=_half_run_on(pipeline), masks=masks)


def with_copies(maker: str) -> Run:
    return Run(maker, 'cars', 'baseline', changes=HALF_STEPS, copies=maker)


def fogged(name: str, masks: bool) -> Run:
    """The `baseline` config on `cars`, with fog before its flip."""
    pipeline = _pipeline_of('baseline', masks)
    pipeline.insert(-2, dict(type='RandomWeather', weathers='fog'))
    return Run(name, 'cars', 'baseline', changes=_half_run_on(pipeline), masks=masks)


def _pipeline_of(config: str, masks: bool) -> list[dict]:
    """It ends with any weather, the flip and the packing of inputs."""
    pipeline = configs.load(f'faster-rcnn_r18_cpu_{config}').to_dict()['train_pipeline']
    pipeline[1]['with_mask'] = masks
    return pipeline


def _half_run_on(pipeline: list[dict]) -> dict:
    return HALF_STEPS | dict(train_dataloader=dict(dataset=dict(pipeline=pipeline)))


UNPROTECTED = dict(prob=0.75, protect=False)
PARTICLES = dict(weathers=('snow', 'blizzard', 'frost', 'rain', 'spray'), **UNPROTECTED)
VEILS = dict(weathers=('fog', 'smog', 'sand', 'dusk'), **UNPROTECTED)
STACKED = dict(stack=0.3, camera=0.6)  # as when no weathers are named
WITH_FROST = dict(weathers=(*WEATHERS[:-2], 'frost', *WEATHERS[-2:]), **STACKED)
WITH_ICE = dict(weathers=(*WITH_FROST['weathers'], 'ice'), **STACKED)
LARGER = dict(fit=dict(jitter=(0.9, 1.6)))

TABLES = dict(
    idd=[
        shipped('idd', 'baseline'),
        shipped('idd', 'mosaic'),
        ('`mosaic`, zoom 0.9 to 1.6', Run('mosaic_larger', 'idd', 'mosaic', changes=LARGER)),
        shipped('idd', 'mmcfm'),
        shortened(600),
        shortened(900),
        ("`mmcfm` with RTMDet's head", Run('rtmdet_head', 'idd', 'rtmdet_head')),
    ],
    dawn=[
        shipped('cars', 'baseline'),
        shipped('cars', 'mosaic'),
        shipped('cars', 'mosaic_albu'),
        shipped('cars', 'mmcfm'),
        ('`mmcfm --target`', Run('mmcfm_target', 'cars', 'mmcfm', target=True)),
    ],
    cplid=[shipped('cplid', 'mmcfm')],
    half=[
        ('labelled half alone', Run('mmcfm', 'idd-half', 'mmcfm', changes=HALF_STEPS)),
        ('`--target` the other half', Run('target', 'idd-half', 'mmcfm', 0, HALF_STEPS, True)),
    ],
    design=[
        ('no weather', design('none', None)),
        ('flakes, streaks, ice and blots, unprotected', design('particles', PARTICLES)),
        ('fog, smog, sand and dusk, unprotected', design('veils', VEILS)),
        ('`RandomWeather()`', design('default', {})),
        ('the same with `frost`', design('frost', WITH_FROST)),
        ('the same with `frost`, masks and `ice`', design('masks', WITH_ICE, masks=True)),
    ],
    weathers=[
        ('flips only', Run('flips_1200', 'cars', 'baseline', changes=HALF_STEPS)),
        ('plain-physics copies', with_copies('physics')),
        ('compact HICT copies', with_copies('hict')),
        ('fog in the loader', fogged('flat', masks=False)),
        ('the same with masks, and so with depth', fogged('depth', masks=True)),
        ('the `mmcfm` recipe', design('default', {}, data='cars')),
        ('the same with `frost`', design('frost', WITH_FROST, data='cars')),
    ],
)
