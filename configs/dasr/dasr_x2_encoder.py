"""DASR's first stage, x2."""

_base_ = 'dasr_x4_encoder.py'

model = dict(generator=dict(scale=2))
_base_.train_dataloader.dataset.pipeline[0].update(scale=2, sigma=(0.2, 2.0))
