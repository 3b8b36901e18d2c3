"""DASR's second stage, x4 under anisotropic blur and noise."""

_base_ = 'dasr_x4.py'

model = dict(init_cfg=dict(checkpoint='work_dirs/dasr_x4_aniso_encoder/epoch_100.pth'))
degrade = dict(type='LoadDegraded', anisotropic=True, noise=(0, 25))
train_dataloader = dict(dataset=dict(pipeline=[dict(degrade, patch=48)]))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[degrade]))
del degrade
