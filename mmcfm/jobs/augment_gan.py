"""`augment --config`: run a trained CFM-GAN or HICT over a dataset."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from mmcfm.data import images, roles
from mmcfm.data.records import Dataset
from mmcfm.errors import UserError
from mmcfm.jobs import batch, configs, paint, remake, translate


def augment_with_gan(
    src: Path,
    out: Path,
    *,
    config: str | Path,
    checkpoint: Path,
    defects: Sequence[str] = (),
    carrier: Sequence[str] = (),
    copies: int | None = None,
    split: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> batch.Result:
    """Paint defects, repaint insulators, restore photos or add weather, as the config says."""
    workers = batch.worker_count(workers)
    dataset = batch.read(src, split)
    cfg = configs.load(config)
    from mmcfm.magic import BlurPhoto, PasteOntoItself, trained

    if cfg.model.type == 'HICT':
        if defects or carrier or copies is not None:
            raise UserError(f'{cfg.filename}: --defects, --carrier and --copies are for CFM-GAN')
        hict = trained.load_hict(cfg, checkpoint)
        batch.claim(out, src, dataset, **_stamp(checkpoint, cfg.model), seed=seed)
        page, problems = translate.run(hict, dataset.photos, out / 'images', workers)
        return batch.finish(out, src, dataset.classes, page, dataset.problems + problems, '')

    model = trained.load(cfg, checkpoint)
    paints, restores = isinstance(model.task, PasteOntoItself), isinstance(model.task, BlurPhoto)
    if not paints and (defects or copies is not None):
        raise UserError(f'{cfg.filename}: --defects and --copies need a config that paints defects')
    carriers = [] if restores else _carriers(src, dataset, carrier, model.meta.get('carriers', []))
    settings = [cfg.model.generator, cfg.test_dataloader.dataset.pipeline, cfg.get('painting')]
    stamp = _stamp(checkpoint, settings) | dict(carrier=carriers)
    if paints:
        painter = paint.painter_of(model, cfg.get('painting') or {}, defects, checkpoint)
        job = paint.Job(painter, carriers, paint.copy_count(copies, dataset), seed, out / 'images')
        names = list(painter.class_numbers)
        batch.claim(out, src, dataset, **stamp, defects=names, copies=job.copies, seed=seed)
        dataset.classes = list(dict.fromkeys([*dataset.classes, *names]))
        page, problems = paint.run(job, dataset.photos, workers)
    else:
        batch.claim(out, src, dataset, **stamp, seed=seed)
        page, problems = remake.run(model, dataset.photos, carriers, seed, out / 'images', workers)
    cure = f'the {carriers} boxes have to hold insulators like those it was trained on'
    return batch.finish(out, src, dataset.classes, page, dataset.problems + problems, cure)


def _stamp(checkpoint: Path, settings: object) -> dict:
    config = hashlib.sha256(repr(settings).encode()).hexdigest()
    return dict(checkpoint=images.digest(checkpoint), config=config)


def _carriers(src: Path, dataset: Dataset, named: Sequence[str], trained: list[str]) -> list[str]:
    """Those named, or else those of the training set, if the source has any of them."""
    if not any(photo.boxes for photo in dataset.photos):
        raise UserError(f'{src}: has no boxes, and this config works inside insulator boxes')
    return roles.find_carriers(
        dataset, named or [name for name in trained if name in dataset.classes]
    )
