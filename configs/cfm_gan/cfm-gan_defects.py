"""The painter: crops of your real defects, and the shipped CFM-GAN tuned to your insulators."""

_base_ = 'cfm-gan_compact.py'

load_from = 'mmcfm://cfm-gan_compact'
# Without the terms on frozen features, which need a download.
model = dict(feature_discriminator=None, losses=dict(perceptual=None, feature_adversarial=None))
optim_wrapper = dict(
    _delete_=True,
    constructor='MultiOptimWrapperConstructor',
    generator=_base_.optim_wrapper.generator,
    discriminator=_base_.optim_wrapper.discriminator,
)
optim_wrapper['generator']['optimizer']['lr'] = 1.5e-4
train_cfg = dict(max_epochs=14, val_interval=7)  # of 24 steps
param_scheduler = dict(begin=5, end=15)
default_hooks = dict(source_crops=dict(type='SourceCropsHook'))

shaded = dict(type='FillSilhouette', side=96, shading=1.0)
train_dataloader = dict(
    dataset=dict(type='DefectCrops', samples=96, pipeline=[dict(shaded, random=True)])
)
val_dataloader = test_dataloader = dict(
    dataset=dict(type='DefectCrops', samples=64, pipeline=[shaded])
)
test_evaluator = dict(metrics=[dict(type='Fidelity')])

# For `mmcfm augment`: the defects to paint in each image, the healthy spots to repaint, and the
# share of images whose insulators then get another glaze.
painting = dict(defects=3, healthy=2, reglaze=0.0)
del shaded
