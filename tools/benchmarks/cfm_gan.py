"""CFM-GAN's ablations beside pix2pix, each trained for the same time. Finished runs are skipped."""

import argparse
import json
from pathlib import Path

from commands import mmcfm

from mmcfm.compat import checkpoints
from mmcfm.configuration import configs
from mmcfm.data import output

NETWORK = 'resnet50.a1_in1k'
COMPACT = 'cfm-gan_compact'
SHIPPED = dict(shipped='shipped weights', shaded="shipped weights, with the photo's shading")
STEPS_AN_EPOCH = 32


def ablation(level: int) -> dict:
    """A to E, from 0 to 4. Each keeps the terms on frozen features, and the averaged weights."""
    switches = [  # what each level lacks of the next
        {'generator.encoder_width': 0, 'losses.contrast': None},
        {'generator.generators': 1, 'generator.halvings': 3, 'generator.width': 24}
        | {'losses.coarse': None},
        {'discriminator.scales': 1},
        {'generator.rollouts': 0, 'losses.search': None},
    ]
    return {f'model.{key}': value for each in switches[level:] for key, value in each.items()}


ADAM = dict(type='OptimWrapper', optimizer=dict(type='FusedAdam', lr=2e-4, betas=(0.5, 0.999)))
PIX2PIX = dict(  # five halvings are all that a 96 px square allows
    model=dict(
        _delete_=True,
        type='ConditionPix2Pix',
        generator=dict(
            type='UnetGenerator', in_channels=8, out_channels=3, num_down=5, use_dropout=True
        ),
        discriminator=dict(type='PatchDiscriminator', in_channels=11),
        edits=True,
    ),
    optim_wrapper=dict(
        _delete_=True,
        constructor='MultiOptimWrapperConstructor',
        generators=ADAM,
        discriminators=ADAM,
    ),
    custom_hooks=[],
)
ROWS = {
    'pix2pix': ('pix2pix', PIX2PIX),
    'a': ('A: plain GAN', ablation(0)),
    'b': ('B: + MoCo', ablation(1)),
    'c': ('C: + local generator', ablation(2)),
    'd': ('D: + three scales', ablation(3)),
    'e': ('E: + search', ablation(4)),
    'paper': (
        'E without frozen features',
        {'model.feature_discriminator': None, 'model.losses.adversarial.loss_weight': 0.25}
        | {'model.losses.perceptual': None, 'model.losses.feature_adversarial': None}
        | {'optim_wrapper.feature_discriminator': None},
    ),
}


def write_config(changes: dict, seconds: float, file: Path) -> None:
    """`cfm-gan_compact`, on silhouettes alone."""
    cfg = configs.load(COMPACT)
    cfg.merge_from_dict(changes)
    cfg.optim_wrapper = {key: value for key, value in cfg.optim_wrapper.items() if value}
    cfg.train_dataloader.dataset.pipeline[0].shading = 0.0
    cfg.train_dataloader.dataset.samples = STEPS_AN_EPOCH * cfg.train_dataloader.batch_size
    cfg.train_cfg.update(max_epochs=10**5, val_begin=10**6, val_interval=10**6)
    cfg.default_hooks.checkpoint.interval = -1
    cfg.default_hooks.logger.interval = STEPS_AN_EPOCH
    cfg.param_scheduler = None
    cfg.custom_imports.imports.append('time_budget')
    cfg.custom_hooks.append(dict(type='TimeBudgetHook', seconds=seconds))
    output.write_bytes(file, cfg.pretty_text.encode())


def scores(config: object, checkpoint: object, data: Path, folder: Path, shading: int) -> list[str]:
    if not (file := folder / f'{data.name}.json').exists():
        flags = '--data', data, '--work-dir', folder, '--out', file, '--cfg-options'
        mmcfm(
            'test',
            config,
            checkpoint,
            *flags,
            f'test_dataloader.dataset.pipeline.0.shading={shading}',
        )
    found = json.loads(file.read_text())
    kid, fid = (found[f'realism/{NETWORK}/{key}'] for key in ('KID', 'FID'))
    return [f'{1000 * kid:.2f}', f'{fid:.1f}', f'{found["fidelity/PSNR_in_box"]:.1f}']


def row(name: str, args: argparse.Namespace) -> list[str]:
    folder = args.work_dirs / name
    if name in SHIPPED:
        title, steps, config, checkpoint = SHIPPED[name], '', COMPACT, f'mmcfm://{COMPACT}'
    else:
        (title, changes), config, checkpoint = ROWS[name], folder / 'given.py', folder / 'last.pth'
        if not checkpoint.exists():
            write_config(changes, args.seconds, config)
            extra = ['--extra', *args.data[1:]] if args.data[1:] else []
            mmcfm('train', config, '--data', args.data[0], *extra, '--work-dir', folder)
        steps = str(checkpoints.load(str(checkpoint))['meta']['iter'])
    found = (scores(config, checkpoint, data, folder, int(name == 'shaded')) for data in args.data)
    return [title, steps, *(cell for cells in found for cell in cells)]


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, nargs='+', help='prepared folders')
    parser.add_argument('--rows', nargs='+', choices=[*ROWS, *SHIPPED], default=[*ROWS, *SHIPPED])
    parser.add_argument('--seconds', type=float, default=300, help='of training, for each row')
    parser.add_argument('--work-dirs', type=Path, default=Path('work_dirs/cfm_gan'))
    args = parser.parse_args()
    columns = [f'{data.name}: {key}' for data in args.data for key in ('KID', 'FID', 'PSNR')]
    print(f'| Model | Steps | {" | ".join(columns)} |\n|---|{"--:|" * (len(columns) + 1)}')
    for name in args.rows:
        print(f'| {" | ".join(row(name, args))} |', flush=True)
