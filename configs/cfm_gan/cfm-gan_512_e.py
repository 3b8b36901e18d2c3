"""Ablation E, the whole model: D plus the Monte Carlo search."""

_base_ = 'cfm-gan_512.py'
