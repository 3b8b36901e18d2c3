"""The CMIA paper's recipe. Give generated weather with `--extra`; without it, this is MMA alone.

One coin decides for each image: 30% are mixed and stretched to one of the six sizes.
"""

_base_ = 'faster-rcnn_r50_baseline.py'

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='MMAMixUp', prob=0.3, alpha=0.5),
    dict(
        type='MMAResize',
        scales=[(256, 256), (400, 400), (800, 800), (600, 800), (1200, 800), (2400, 1200)],
        default_scale=(1333, 800),
    ),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
