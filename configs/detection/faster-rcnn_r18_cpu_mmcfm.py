"""The baseline plus our recipe: a collage of objects, then weather, both at their defaults."""

_base_ = 'faster-rcnn_r18_cpu_baseline.py'

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='Resize', scale=(384, 288), keep_ratio=True),
    dict(type='ObjectCollage'),
    dict(type='RandomWeather'),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
