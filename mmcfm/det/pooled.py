"""The dataset behind `--extra`."""

from typing import Any

from mmdet.datasets import ConcatDataset
from mmdet.registry import DATASETS


@DATASETS.register_module()
class PooledDataset(ConcatDataset):
    """A `ConcatDataset` whose parts all run the first part's pipeline.

    A mix transform's cache then holds clear and generated photos together, as the paper's pool does.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for dataset in self.datasets[1:]:
            dataset.pipeline = self.datasets[0].pipeline
