"""Data and runtime of every weather model. `--data` and `--target` replace the folders."""

default_scope = 'mmagic'
custom_imports = dict(imports=['mmcfm.magic'])

model = dict(type='WeatherCycleGAN', data_preprocessor=dict(type='DataPreprocessor'))
model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', broadcast_buffers=False)

# `--amp` converts only the entries that name their type.
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor',
    generators=dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=2e-4, betas=(0.5, 0.999))),
    discriminators=dict(
        type='OptimWrapper', optimizer=dict(type='Adam', lr=2e-4, betas=(0.5, 0.999))
    ),
)

train_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(type='UnpairedPhotos', clear=['data/cplid']),
)
val_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='UnpairedPhotos',
        clear=['data/cplid'],
        test_mode=True,
        pipeline=[
            dict(type='LoadPhotoCrops', side=256),
            dict(type='PackInputs', keys=['img_clear']),
        ],
    ),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type='Evaluator', metrics=[dict(type='TranslationSamples')])
val_cfg = dict(type='MultiValLoop')
test_cfg = dict(type='MultiTestLoop')

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
)
env_cfg = dict(mp_cfg=dict(opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
randomness = dict(seed=0, diff_rank_seed=True)
