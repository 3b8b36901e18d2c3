"""Ablation D: C plus three discriminator scales."""

_base_ = 'cfm-gan_512_e.py'
model = dict(generator=dict(rollouts=0), losses=dict(search=None))
