"""DASR's first stage, x3."""

_base_ = 'dasr_x4_encoder.py'

model = dict(generator=dict(scale=3))
_base_.train_dataloader.dataset.pipeline[0].update(scale=3, sigma=(0.2, 3.0))
