"""Weather training images for insulator detectors.

Import `mmcfm.det` to register with MMDetection, `mmcfm.magic` to register with MMagic, or
`mmcfm.weather` to work on plain arrays.
"""
