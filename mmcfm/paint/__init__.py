"""Painting defects onto insulators: arrays in, arrays out."""
