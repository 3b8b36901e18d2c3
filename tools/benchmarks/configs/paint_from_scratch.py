"""The painter without a real defect to start from: a blank box, and the class to fill it with."""

_base_ = '../../../configs/cfm_gan/cfm-gan_defects.py'

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(pipeline=[dict(type='PasteOntoItself', side=64, paste=False)])
)
model = dict(losses=dict(pixel=dict(loss_weight=30.0)))
