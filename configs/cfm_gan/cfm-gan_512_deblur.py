"""The paper's CFM-GAN, restoring blurred photos."""

_base_ = 'cfm-gan_512.py'

train_dataloader = dict(
    dataset=dict(
        pipeline=[dict(type='LoadTile', side=512, random=True), dict(type='BlurPhoto', random=True)]
    )
)
val_dataloader = test_dataloader = dict(
    dataset=dict(pipeline=[dict(type='LoadTile', side=512), dict(type='BlurPhoto')])
)
