"""Checkpoints of earlier releases, in today's form."""

from mmcfm import shipped
from mmcfm.compat import checkpoints


def painter(stored: dict) -> dict:
    """The first painters had a net that blended crops in. Their crops and classes stay, and the
    shipped generator takes that net's place. Any other checkpoint is returned as it is.
    """
    meta = stored.get('meta', {}).get('dataset_meta', {})
    if 'defects' not in meta or meta.get('task') == 'FillSilhouette':
        return stored
    weights = checkpoints.load(str(shipped.path_of('mmcfm://cfm-gan_compact')))
    return weights | dict(meta=dict(dataset_meta=dict(meta, task='FillSilhouette')))
