"""The runtime of every GAN here."""

default_scope = 'mmagic'
custom_imports = dict(imports=['mmcfm.magic'])

model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel', broadcast_buffers=False)
val_cfg = dict(type='MultiValLoop')
test_cfg = dict(type='MultiTestLoop')

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
)
env_cfg = dict(mp_cfg=dict(opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
randomness = dict(seed=0, diff_rank_seed=True)
