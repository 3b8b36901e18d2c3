"""Simulated weather on plain arrays. Needs no OpenMMLab package."""

from mmcfm.weather.render import STRENGTH_RANGE, apply
from mmcfm.weather.weights import load, save, shipped

__all__ = ['STRENGTH_RANGE', 'apply', 'load', 'save', 'shipped']
