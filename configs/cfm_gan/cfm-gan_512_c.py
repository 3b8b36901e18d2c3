"""Ablation C: B plus the local generator."""

_base_ = 'cfm-gan_512_d.py'
model = dict(discriminator=dict(scales=1))
