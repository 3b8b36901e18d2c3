"""The baseline plus our weather on 60% of images, and the paper's mix-up on 30%."""

_base_ = 'faster-rcnn_r18_cpu_baseline.py'

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='Resize', scale=(384, 288), keep_ratio=True),
    dict(type='RandomWeather', weathers=('fog', 'snow'), prob=0.6),
    dict(type='MMAMixUp', prob=0.3, alpha=0.5),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
