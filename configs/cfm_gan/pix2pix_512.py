"""MMagic's pix2pix, with CFM-GAN's task, data and schedule."""

_base_ = 'cfm-gan_512.py'

model = dict(
    _delete_=True,
    type='ConditionPix2Pix',
    generator=dict(type='UnetGenerator', in_channels=4, out_channels=3, use_dropout=True),
    discriminator=dict(type='PatchDiscriminator', in_channels=7),
)
optim_wrapper = dict(
    _delete_=True,
    constructor='MultiOptimWrapperConstructor',
    generators=_base_.optim_wrapper.generator,
    discriminators=_base_.optim_wrapper.discriminator,
)
