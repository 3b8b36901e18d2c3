"""The recipe of the shipped super-resolution weights: one stage, on a CPU."""

_base_ = 'dasr_x4.py'

model = dict(
    generator=dict(
        width=32,
        groups=1,
        blocks=3,
        encoder_width=16,
        moco=dict(queue_size=512, momentum=0.99),
        compact=True,
    ),
    contrast_weight=0.1,
    init_cfg=None,
    bf16=False,
)
optim_wrapper = dict(optimizer=dict(lr=3e-3, betas=(0.9, 0.99)), clip_grad=dict(max_norm=5))
train_cfg = dict(max_epochs=14, val_interval=7)  # of 300 steps
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=100),
    dict(type='LinearLR', start_factor=1.0, end_factor=0.0, by_epoch=False, begin=2700, end=4200),
]
train_dataloader = dict(
    batch_size=12,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(samples=3600, pipeline=[dict(type='LoadDegraded', patch=32, longest=512)]),
)
val_dataloader = test_dataloader = dict(
    dataset=dict(samples=48, pipeline=[dict(type='LoadDegraded', side=256, longest=512)])
)
