"""Any weather, from photos of it: give them with `--target`. Any number takes as long."""

_base_ = 'field_fog.py'

model = dict(domains=('sunny', 'own'), generator=dict(formula='own'), cycle_weight=1.0)
train_dataloader = dict(dataset=dict(target=['data/weather/own'], samples=640))
val_dataloader = test_dataloader = dict(dataset=dict(samples=8))
