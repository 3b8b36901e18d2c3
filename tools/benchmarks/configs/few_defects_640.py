"""The same at IDD's own 640x360. It trains on pairs of crops, so that two cores can afford it."""

_base_ = 'few_defects.py'

_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = (640, 360)
_base_.train_pipeline.insert(3, dict(type='RandomCrop', crop_size=(320, 288)))
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=_base_.train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
