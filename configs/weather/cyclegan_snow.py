"""The CMIA paper's CycleGAN for snow."""

_base_ = 'cyclegan_fog.py'

model = dict(domains=('sunny', 'snow'))
train_dataloader = dict(dataset=dict(target=['data/weather/winter']))
