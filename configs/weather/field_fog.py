"""The recipe of the shipped fog weights."""

_base_ = '../_base_/weather.py'

model = dict(
    domains=('sunny', 'fog'),
    generator=dict(type='FieldGenerator', formula='fog', strength=0.7),
    way_back=dict(type='FieldGenerator', formula='colour'),
    discriminator=dict(type='SpectralPatchDiscriminator'),
    cycle_weight=2.0,
    identity_weight=0.0,  # the formula always adds weather, so it cannot leave a foggy photo alone
    bf16=False,
)
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        target=['data/weather/fog'],
        pipeline=[
            dict(type='LoadPhotoCrops', side=112, crop=96),
            dict(type='PackInputs', keys=['img_clear', 'img_target']),
        ],
    ),
)
optim_wrapper = dict(
    generators=dict(optimizer=dict(lr=3e-4)), discriminators=dict(optimizer=dict(lr=6e-4))
)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=16, val_interval=4)
param_scheduler = dict(type='LinearLR', start_factor=1.0, end_factor=0.0, begin=8, end=17)
custom_hooks = [dict(type='ExportWeather')]
