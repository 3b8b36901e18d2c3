"""A compact HICT for fog, whose images keep the photo's own fine detail. It trains on a CPU."""

_base_ = 'hict_fog.py'

model = dict(
    generator=dict(
        _delete_=True, type='WeatherRefiner', weather='fog', strength=0.6, widths=(24, 48, 96, 160)
    ),
    way_back=dict(type='CompactUNet', widths=(16, 32, 64, 128), edits=True),
    discriminator=dict(_delete_=True, type='FeatureDiscriminator', levels=3),
    cycle_weight=2.0,
    identity_weight=0.0,  # the generator adds weather to any photo
    guided=True,
)
optim_wrapper = dict(
    generators=dict(optimizer=dict(lr=3e-4, betas=(0.5, 0.99))),
    discriminators=dict(optimizer=dict(lr=2e-4, betas=(0.5, 0.99))),
)
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(
        samples=1000,
        pipeline=[
            dict(type='LoadPhotoCrops', side=256, crop=128),
            dict(type='PackInputs', keys=['img_clear', 'img_target']),
        ],
    ),
)
val_dataloader = test_dataloader = dict(dataset=dict(samples=8))
train_cfg = dict(max_epochs=4, val_interval=4)  # of 250 steps
param_scheduler = dict(begin=2, end=5)
custom_hooks = [dict(type='AveragedWeightsHook', module='generators')]
