"""DASR's second stage, x3."""

_base_ = 'dasr_x4.py'

model = dict(
    generator=dict(scale=3), init_cfg=dict(checkpoint='work_dirs/dasr_x3_encoder/epoch_100.pth')
)
degrade = dict(type='LoadDegraded', scale=3, sigma=(0.2, 3.0))
train_dataloader = dict(dataset=dict(pipeline=[dict(degrade, patch=48)]))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[degrade]))
_base_.test_evaluator.metrics[0].border = _base_.val_evaluator.metrics[0].border = 3
del degrade
