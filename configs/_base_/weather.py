"""Data and optimisers of every weather model. `--data` and `--target` replace the folders."""

_base_ = 'gan.py'

model = dict(type='WeatherCycleGAN', data_preprocessor=dict(type='DataPreprocessor'))

# `--amp` converts only the entries that name their type.
adam = dict(type='OptimWrapper', optimizer=dict(type='FusedAdam', lr=2e-4, betas=(0.5, 0.999)))
optim_wrapper = dict(
    constructor='MultiOptimWrapperConstructor', generators=adam, discriminators=adam
)
del adam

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
