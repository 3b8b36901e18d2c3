"""Importing this mends the hosts where needed and registers our classes with MMDetection."""

from mmcfm import compat

compat.require('mmdet', 'mmengine', 'mmcv')
compat.mend_openmmlab()

from mmcfm.det.albu import SeededAlbu  # noqa: E402
from mmcfm.det.backbone import CpuResNet  # noqa: E402
from mmcfm.det.collage import ObjectCollage  # noqa: E402
from mmcfm.det.mma import MMAMixUp, MMAResize  # noqa: E402
from mmcfm.det.pooled import PooledDataset  # noqa: E402
from mmcfm.det.random_weather import RandomWeather  # noqa: E402

__all__ = [
    'CpuResNet',
    'MMAMixUp',
    'MMAResize',
    'ObjectCollage',
    'PooledDataset',
    'RandomWeather',
    'SeededAlbu',
]
