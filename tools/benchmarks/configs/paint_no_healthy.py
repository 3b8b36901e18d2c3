"""The painter, leaving healthy spots alone."""

_base_ = '../../../configs/cfm_gan/cfm-gan_defects.py'

painting = dict(healthy=0)
