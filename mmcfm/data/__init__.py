"""Datasets on disk: read, check, split, write."""
