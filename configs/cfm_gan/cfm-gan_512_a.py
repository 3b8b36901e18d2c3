"""Ablation A: a plain conditional GAN."""

_base_ = 'cfm-gan_512_b.py'
model = dict(generator=dict(encoder_width=0), losses=dict(contrast=None))
