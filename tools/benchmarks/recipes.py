"""The augmentations that are compared on the design split."""

from detector_runs import pipeline, steps_of

WIDE = ('fog', 'snow', 'blizzard', 'frost', 'rain', 'spray', 'dusk')
FOG_AND_SNOW = dict(type='RandomWeather', weathers=('fog', 'snow'), prob=0.6, stack=0)
ALL_WEATHERS = dict(type='RandomWeather', weathers=WIDE, prob=0.7, stack=0.3)
MIX_UP = dict(type='MMAMixUp', prob=0.3, alpha=0.5)
COLLAGE, WEATHER = dict(type='ObjectCollage'), dict(type='RandomWeather')
WHOLE_OBJECTS = dict(COLLAGE, pieces=4, close_ups=0)
ALBU = next(step for step in steps_of('albu') if step['type'] == 'SeededAlbu')
PEERS = dict(custom_imports=dict(imports=['mmcfm.det', 'physics_transform']))

DESIGNS = dict(
    none=('none', pipeline()),
    weather=('fog and snow', pipeline(FOG_AND_SNOW)),
    mma=('mix-up', pipeline(MIX_UP)),
    both=('fog and snow, mix-up', pipeline(FOG_AND_SNOW, MIX_UP)),
    physics=('plain physics', pipeline(dict(type='PlainPhysics', prob=0.6)) | PEERS),
    albu_collage=('collage, albumentations', pipeline(COLLAGE, ALBU)),
    whole=('whole objects, fog and snow', pipeline(WHOLE_OBJECTS, FOG_AND_SNOW)),
    wide=('whole objects, seven weathers', pipeline(WHOLE_OBJECTS, ALL_WEATHERS)),
    default=('the default', pipeline(COLLAGE, WEATHER)),
    stronger=('stronger', pipeline(dict(COLLAGE, prob=1, close_ups=7), dict(WEATHER, prob=0.9))),
)
