"""DASR's first stage: the encoder alone, by contrast. Needs a GPU."""

_base_ = 'dasr_x4.py'

model = dict(encoder_only=True, init_cfg=None)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_epochs=100)
param_scheduler = dict(milestones=[60], gamma=0.1)
val_cfg = val_dataloader = val_evaluator = None
