"""Ablation B: A plus MoCo."""

_base_ = 'cfm-gan_512_c.py'
model = dict(generator=dict(generators=1), losses=dict(coarse=None))
