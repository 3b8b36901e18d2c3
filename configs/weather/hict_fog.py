"""The CMIA paper's HICT: its CycleGAN, then DASR. Takes `cyclegan_fog`'s checkpoints too."""

_base_ = 'cyclegan_fog.py'

model = dict(
    type='HICT',
    side=256,
    restorer=dict(
        type='DASR',
        generator=dict(
            type='DASRNet', width=32, groups=1, blocks=3, encoder_width=16, compact=True
        ),
        pixel_loss=dict(type='L1Loss'),
        data_preprocessor=dict(type='DataPreprocessor', mean=0, std=1, output_channel_order='RGB'),
    ),
    restorer_weights='mmcfm://dasr_x4_compact',
)
