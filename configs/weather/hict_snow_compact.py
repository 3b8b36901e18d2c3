"""The compact HICT for snow."""

_base_ = 'hict_fog_compact.py'

model = dict(domains=('sunny', 'snow'), generator=dict(weather='snow', strength=0.7))
train_dataloader = dict(dataset=dict(target=['data/weather/winter']))
