"""What the painter learns from: the insulators of a dataset, and crops of its real defects."""

from collections.abc import Sequence
from typing import Any

from mmagic.registry import DATASETS

from mmcfm.data import roles
from mmcfm.magic.datasets.insulators import Insulators
from mmcfm.magic.datasets.labelled import read_split
from mmcfm.paint import source_crops


@DATASETS.register_module()
class DefectCrops(Insulators):
    """`Insulators`, which in training also collects the real defects of `data_root`.

    The metainfo, which goes into checkpoints, holds their class names. `SourceCropsHook` saves
    `source_crops`, from which painting starts.

    Args:
        defects: the defect classes. By default the training labels tell.
        **kwargs: those of `Insulators`.
    """

    task = 'paint'

    def __init__(self, defects: Sequence[str] = (), **kwargs: Any) -> None:
        self.defects = defects
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict]:
        if not self.test_mode:
            train = read_split(self.data_root, 'train')
            parents = roles.find_parent_classes(train, self.carrier)
            defects = self._metainfo['defects'] = roles.find_defects(train, parents, self.defects)
            self.source_crops = source_crops.collect(train.photos, parents, defects)
        return super().load_data_list()
