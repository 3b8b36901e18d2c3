"""DASR's first stage, x4 under anisotropic blur and noise."""

_base_ = 'dasr_x4_encoder.py'


_base_.train_dataloader.dataset.pipeline[0].update(anisotropic=True, noise=(0, 25))
