"""Importing this patches OpenMMLab where needed and registers our classes with MMagic."""

from mmcfm import compat

compat.patch_mmagic()

from mmagic.registry import MODELS, OPTIMIZERS

from mmcfm.magic.datasets.conditions import BlankBoxes, BlurPhoto
from mmcfm.magic.datasets.defect_crops import DefectCrops
from mmcfm.magic.datasets.degraded import LoadDegraded
from mmcfm.magic.datasets.insulators import FillSilhouette, Insulators, ViewBox
from mmcfm.magic.datasets.labelled import LabelledPhotos, LoadTile
from mmcfm.magic.datasets.unpaired import LoadPhotoCrops, UnpairedPhotos
from mmcfm.magic.hooks.averaging import AveragedWeightsHook
from mmcfm.magic.hooks.export import ExportWeather
from mmcfm.magic.hooks.freeze import FreezeHook
from mmcfm.magic.hooks.source_crops import SourceCropsHook
from mmcfm.magic.metrics.fidelity import Fidelity
from mmcfm.magic.metrics.realism import Realism
from mmcfm.magic.metrics.samples import TranslationSamples
from mmcfm.magic.models.cfm_gan import CFMGAN
from mmcfm.magic.models.cyclegan import WeatherCycleGAN
from mmcfm.magic.models.dasr import DASR
from mmcfm.magic.models.hict import HICT
from mmcfm.magic.models.pix2pix import ConditionPix2Pix
from mmcfm.magic.models.silhouettes import SilhouetteModel
from mmcfm.nn.cfm_discriminator import MultiScaleDiscriminator
from mmcfm.nn.cfm_generator import CFMGenerator
from mmcfm.nn.dasr import DASRNet
from mmcfm.nn.discriminator import SpectralPatchDiscriminator
from mmcfm.nn.feature_discriminator import FeatureDiscriminator
from mmcfm.nn.optimizers import FusedAdam
from mmcfm.nn.unet import CompactUNet
from mmcfm.weather.field_generator import FieldGenerator
from mmcfm.weather.refiner import WeatherRefiner

for net in (
    CFMGenerator,
    CompactUNet,
    DASRNet,
    FeatureDiscriminator,
    FieldGenerator,
    WeatherRefiner,
    MultiScaleDiscriminator,
    SpectralPatchDiscriminator,
):
    MODELS.register_module(module=net)
OPTIMIZERS.register_module(module=FusedAdam)

__all__ = [
    'CFMGAN',
    'DASR',
    'HICT',
    'AveragedWeightsHook',
    'BlankBoxes',
    'BlurPhoto',
    'ConditionPix2Pix',
    'DefectCrops',
    'ExportWeather',
    'Fidelity',
    'FillSilhouette',
    'FreezeHook',
    'Insulators',
    'LabelledPhotos',
    'LoadDegraded',
    'LoadPhotoCrops',
    'LoadTile',
    'Realism',
    'SilhouetteModel',
    'SourceCropsHook',
    'TranslationSamples',
    'UnpairedPhotos',
    'ViewBox',
    'WeatherCycleGAN',
]
