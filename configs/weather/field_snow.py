"""The recipe of the shipped weights for lying snow. Falling flakes are drawn, not learned."""

_base_ = 'field_fog.py'

model = dict(domains=('sunny', 'snow'), generator=dict(formula='snow', strength=0.5))
train_dataloader = dict(dataset=dict(target=['data/weather/winter']))
