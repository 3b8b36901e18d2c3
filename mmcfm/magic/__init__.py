"""Importing this mends the hosts where needed and registers our classes with MMagic."""

from mmcfm import compat

compat.mend_mmagic()

from mmagic.registry import MODELS  # noqa: E402

from mmcfm.magic.cyclegan import WeatherCycleGAN  # noqa: E402
from mmcfm.magic.photos import LoadPhotoCrops, UnpairedPhotos  # noqa: E402
from mmcfm.magic.samples import TranslationSamples  # noqa: E402
from mmcfm.nn.discriminator import SpectralPatchDiscriminator  # noqa: E402
from mmcfm.nn.field_generator import FieldGenerator  # noqa: E402

MODELS.register_module(module=FieldGenerator)
MODELS.register_module(module=SpectralPatchDiscriminator)

__all__ = ['LoadPhotoCrops', 'TranslationSamples', 'UnpairedPhotos', 'WeatherCycleGAN']
