"""The small detector for a fixed number of iterations, however many images it is given."""

_base_ = '../../../configs/detection/faster-rcnn_r18_cpu_baseline.py'

train_dataloader = dict(sampler=dict(type='InfiniteSampler'))
train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=800)
val_cfg = val_dataloader = val_evaluator = None
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, by_epoch=False, end=50),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
optim_wrapper = dict(optimizer=dict(fused=True))
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=10**6, save_optimizer=False))
log_processor = dict(by_epoch=False)
