"""Data and runtime of every detector here. `--data DIR` replaces the folder and the classes."""

_base_ = 'mmdet::_base_/default_runtime.py'
custom_imports = dict(imports=['mmcfm.det'])

data_root = 'data/cplid/'
dataset = dict(
    type='CocoDataset',
    data_root=data_root,
    data_prefix=dict(img='images/'),
    metainfo=dict(classes=('defect', 'insulator')),
)
train_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(dataset, ann_file='train.json'),
)
val_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(dataset, ann_file='val.json', test_mode=True),
)
test_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(dataset, ann_file='test.json', test_mode=True),
)
val_evaluator = dict(type='CocoMetric', ann_file=data_root + 'val.json', classwise=True)
test_evaluator = dict(val_evaluator, ann_file=data_root + 'test.json')
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2))
randomness = dict(seed=0)
del dataset
