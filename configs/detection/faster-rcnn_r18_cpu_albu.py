"""The peer: the baseline plus albumentations' weather, at its defaults, on 60% of images."""

_base_ = 'faster-rcnn_r18_cpu_baseline.py'

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='Resize', scale=(384, 288), keep_ratio=True),
    dict(
        type='SeededAlbu',
        prob=0.6,
        transforms=[
            dict(type='RandomFog'),
            dict(type='RandomSnow', method='bleach'),
            dict(type='RandomSnow', method='texture'),
            dict(type='RandomRain'),
        ],
    ),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
