"""The CMIA paper's HICT for snow. Takes `cyclegan_snow`'s checkpoints too."""

_base_ = 'hict_fog.py'

model = dict(domains=('sunny', 'snow'))
train_dataloader = dict(dataset=dict(target=['data/weather/winter']))
