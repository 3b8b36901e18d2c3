"""The same at IDD's own 640x360, with half the batch, so that an iteration costs about as much."""

_base_ = 'few_defects.py'

_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = (640, 360)
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=_base_.train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
