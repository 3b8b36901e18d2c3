"""The `mmcfm` command. Each job is imported only when it runs, so that `--help` is instant."""

import argparse
import io
import json
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from mmcfm.errors import UserError

Args = argparse.Namespace
_READING = 'lists', 'labels', 'classes', 'backgrounds', 'group_by', 'seed', 'strict'
_FORMATS = 'coco', 'yolo', 'voc'


def _prepare(args: Args) -> None:
    """Read a VOC, COCO, YOLO or LabelMe dataset, and write a folder that any config trains on."""
    from mmcfm.jobs.prepare import prepare, print_summary

    options = _options(args, *_READING, 'tile')
    if args.masks:
        from mmcfm.jobs.masks import Segmenter

        options['add_masks'] = Segmenter()
    print_summary(prepare(args.src, args.out, **options), args.out)


def _options(args: Args, *keys: str) -> dict:
    """Those that were given. The job knows the defaults."""
    return {key: value for key in keys if (value := getattr(args, key)) is not None}


def _augment(args: Args) -> None:
    """Write weathered or packed images of a dataset, or what a trained GAN makes of it."""
    from mmcfm.jobs.augment import augment, print_summary
    from mmcfm.runtime import ranks

    options = _options(args, *_READING, 'split', 'workers', 'format', 'weathers', 'strength')
    options |= _options(args, 'config', 'checkpoint', 'defects', 'carrier', 'copies', 'recipe')
    with ranks.together(args.launcher):
        print_summary(augment(args.src, args.out, **options), args.out)


def _export(args: Args) -> None:
    """Write a prepared folder and its generated images as one YOLO, COCO or VOC dataset."""
    from mmcfm.jobs.export import export, print_summary

    dataset = export(args.data, args.out, format=args.format, extra=args.extra)
    print_summary(dataset, args.out, args.format)


def _preview(args: Args) -> None:
    """Write a page of what a config's training pipeline feeds the model."""
    from mmcfm.jobs.preview import preview

    out = args.out or Path('work_dirs', Path(args.config).stem, 'preview.html')
    options = _options(args, 'data', 'extra', 'target', 'defects', 'carrier', 'tool_flags')
    preview(args.config, out, **options, **_options(args, 'count', 'seed'))
    print(f'Preview: {out}')


def _train(args: Args) -> None:
    """Train with OpenMMLab's own tool. Other flags (--work-dir, --resume, ...) go to it."""
    from mmcfm.jobs.train import train

    options = _options(args, 'data', 'extra', 'target', 'defects', 'carrier', 'tool_flags')
    train(args.config, **options)


def _test(args: Args) -> None:
    """Test with OpenMMLab's own tool. Other flags (--work-dir, --cfg-options, ...) go to it."""
    from mmcfm.jobs.test import test

    options = _options(args, 'data', 'target', 'defects', 'carrier', 'tool_flags')
    test(args.config, args.checkpoint, **options)


def _robustness(args: Args) -> None:
    """Score a detector in clear weather and in simulated fog, snow, frost, rain and low light."""
    from mmcfm.jobs.robustness import robustness
    from mmcfm.reports.robustness_summary import print_summary

    out = args.out or Path('work_dirs', Path(args.config).stem, 'robustness.json')
    options = _options(args, 'data', 'split', 'quick', 'also', 'real', 'defects', 'wanted_recall')
    print_summary(robustness(args.config, args.checkpoint, out, **options), out)


def _detect(args: Args) -> None:
    """Run a trained detector over new photos, and write its boxes as JSON, CSV and a page."""
    from mmcfm.jobs.detect import detect, print_summary

    options = _options(args, 'threshold', 'thresholds', 'tile', 'defects', 'anywhere')
    options |= _options(args, 'format', 'positions', 'processes')
    print_summary(detect(args.config, args.checkpoint, args.photos, args.out, **options), args.out)


def _evaluate(args: Args) -> None:
    """Score generated images against real ones: PSNR, SSIM, sharpness difference, IS, FID, KID."""
    from mmcfm.jobs.evaluate import evaluate, print_summary

    options = _options(args, 'network', 'weights', 'luma', 'border')
    result = evaluate(args.generated, args.reference, **options)
    if args.json:
        print(json.dumps(result))
    else:
        print_summary(result)


def _run(args: Args) -> None:
    """Run a stock script of MMDetection or MMagic, or your own, with mmcfm's patches."""
    from mmcfm.jobs.run import run

    run(args.script, args.arguments)


def _demo(args: Args) -> None:
    """Run the main job on small synthetic scenes, with no data and no network."""
    from mmcfm.jobs.demo import demo

    demo(args.out)


def _doctor(args: Args) -> None:
    """Show what is installed, what works, and the fix for what does not."""
    from mmcfm.jobs.doctor import doctor

    if not doctor():
        sys.exit(1)


def _add_reading_flags(add: Callable[..., object]) -> None:
    add(
        '--labels',
        nargs='+',
        metavar='WHICH',
        help='which labels to read: coco, voc, yolo, labelme, none, or their files or folders',
    )
    add('--classes', type=Path, metavar='FILE', help='the class list of YOLO labels')
    add('--backgrounds', action='store_true', help='take photos without labels as showing nothing')
    add(
        '--splits',
        dest='lists',
        type=Path,
        metavar='PATH',
        help='a folder with train.txt, val.txt, test.txt; a list; a data.yaml; folders; or none',
    )
    add(
        '--group-by',
        choices=['place', 'twins', 'folder', 'none'],
        help='what stays in one split: near-duplicates (twins), and also photos of one GPS place '
        '(the default) or folder',
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        'mmcfm', description='Fog, snow and defect training images for insulator detectors.'
    )
    commands = parser.add_subparsers(required=True, metavar='COMMAND')

    def command(run: Callable[[Args], None]) -> Callable[..., object]:
        sub = commands.add_parser(
            run.__name__[1:], help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        sub.set_defaults(run=run)
        add = sub.add_argument
        if run in (_prepare, _augment):
            add('src', type=Path, metavar='SRC', help='a dataset folder, or one COCO file')
            add('--out', type=Path, required=True, metavar='DIR', help='a new or empty folder')
            add('--seed', type=int, default=0, metavar='N', help='default: 0')
            add('--strict', action='store_true', help='stop at what would be skipped or repaired')
            _add_reading_flags(add)
        if run in (_preview, _train, _test, _robustness, _detect):
            add('config', metavar='CONFIG', help='a path, or the name of a shipped config')
        if run in (_preview, _train, _test, _robustness):
            add(
                '--data',
                type=Path,
                metavar='DIR',
                help='a prepared folder; it sets the classes too',
            )
        if run in (_test, _robustness):
            add('checkpoint', metavar='CHECKPOINT')
        if run in (_export, _preview, _train):
            add(
                '--extra',
                type=Path,
                nargs='+',
                action='extend',
                default=[],
                metavar='DIR',
                help='`augment` outputs to train on too; for weather or DASR, more photos',
            )
        if run in (_preview, _train, _test):
            add(
                '--target',
                type=Path,
                metavar='DIR',
                help='unlabelled photos of your weather, for a weather config or a detector',
            )
        if run in (_augment, _preview, _train, _test):
            for flag, role in (
                ('--defects', 'the defects'),
                ('--carrier', 'for CFM-GAN: the parent classes, on which they lie'),
            ):
                text = f'{role} (default: told from the training labels)'
                add(flag, nargs='+', metavar='CLASS', help=text)
        if run in (_robustness, _detect):
            add('--defects', nargs='+', metavar='CLASS', help='default: as in the checkpoint')
        return add

    add = command(_prepare)
    add('--tile', type=int, metavar='PX', help='cut larger photos up, after splitting')
    add('--masks', action='store_true', help='make a mask for each box that has none, with SAM 2.1')
    add = command(_augment)
    add('--format', choices=_FORMATS, help='labels to write beside annotations.json')
    add('--launcher', choices=['none', 'pytorch', 'slurm'], help='default: pytorch under torchrun')
    add(
        '--weather',
        dest='weathers',
        nargs='+',
        metavar='NAME',
        help='shipped weathers, such as fog, snow, rain and frost, or model files: '
        'one image each (default: fog snow)',
    )
    add('--strength', type=float, metavar='S', help='0 to 1 (default: drawn for each image)')
    add(
        '--split', choices=['train', 'val', 'test', 'all'], help='default: train, if SRC has splits'
    )
    add('--config', metavar='C', help='a CFM-GAN or HICT config, to run in place of --weather')
    add('--checkpoint', metavar='W', help='its weights: a file, or mmcfm://CONFIG if shipped')
    add('--recipe', action='store_true', help='packed strips of several photos, and weather')
    add('--copies', type=int, metavar='N', help='painted or packed images for each photo')
    add('--workers', type=int, metavar='N', help='default: one for each core')
    add = command(_export)
    add('data', type=Path, metavar='DIR', help='a prepared folder')
    add('--format', choices=_FORMATS, required=True)
    add('--out', type=Path, required=True, metavar='DIR', help='a new or empty folder')
    add = command(_preview)
    add('--out', type=Path, metavar='FILE', help='default: work_dirs/CONFIG/preview.html')
    add('--count', type=int, metavar='N', help='samples of each training stage (default: 24)')
    add('--seed', type=int, metavar='N', help='default: 0')
    command(_train)
    command(_test)
    add = command(_robustness)
    add(
        '--also',
        nargs=2,
        action='append',
        metavar=('CONFIG', 'CHECKPOINT'),
        help='another detector to set beside it; may be repeated',
    )
    add(
        '--real',
        nargs='+',
        action='extend',
        type=Path,
        metavar='SRC',
        help='labelled sets of your own bad weather',
    )
    add('--split', choices=['val', 'test'], default='val', help='default: val')
    add(
        '--recall',
        dest='wanted_recall',
        type=float,
        metavar='R',
        help='the share of each defect class that its threshold should find (default: 0.9)',
    )
    add('--quick', action='store_true', help='one severity a photo, in turn, in place of all five')
    add('--out', type=Path, metavar='FILE', help='default: work_dirs/CONFIG/robustness.json')
    add = command(_detect)
    add('checkpoint', type=Path, metavar='CHECKPOINT')
    add('photos', type=Path, metavar='PHOTOS', help='a folder, or one photo')
    add('--out', type=Path, required=True, metavar='DIR', help='a new or empty folder')
    add('--threshold', type=float, metavar='S', help='the lowest score to keep (default: 0.3)')
    add('--thresholds', type=Path, metavar='FILE', help="each defect's own, from `robustness`")
    add('--anywhere', action='store_true', help='keep defects that lie on no detected insulator')
    add('--format', choices=_FORMATS, help='also write the photos with labels to correct')
    add('--positions', action='store_true', help='write where and when each photo was taken')
    add('--tile', type=int, metavar='PX', help='default: as in training; 0 for whole photos')
    add('--workers', dest='processes', type=int, metavar='N', help='default: one for each core')
    add = command(_evaluate)
    for name in ('generated', 'reference'):
        add(name, type=Path, metavar=name.upper(), help='a folder of images, or one image')
    add('--network', metavar='NAME', help='inception (default), alexnet, a timm model, or none')
    add(
        '--weights',
        type=Path,
        metavar='FILE',
        help="that network's weights, in place of a download",
    )
    add('--luma', action='store_true', help='pixel scores on the Y channel, not on RGB')
    add('--border', type=int, metavar='N', help='pixels to leave out on each side (default: 0)')
    add('--json', action='store_true', help='print one JSON object')
    add = command(_run)
    add('script', metavar='SCRIPT', help='a file, or a stock name such as browse_dataset')
    add('arguments', nargs=argparse.REMAINDER, metavar='...', help="the script's own")
    add = command(_demo)
    add('--out', type=Path, default=Path('mmcfm-demo'), metavar='DIR', help='default: mmcfm-demo')
    command(_doctor)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args, tool_flags = parser.parse_known_args(argv)
    if tool_flags and args.run not in (_preview, _train, _test):
        parser.error(f'unrecognized arguments: {" ".join(tool_flags)}')
    args.tool_flags = tool_flags
    if isinstance(sys.stdout, io.TextIOWrapper):  # class names need not fit the terminal's encoding
        sys.stdout.reconfigure(errors='backslashreplace')
    from mmcfm.machine import reuse_freed_memory
    from mmcfm.reports.terminal import WrappingFormatter

    reuse_freed_memory()
    log = logging.getLogger('mmcfm')
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].setFormatter(WrappingFormatter())
    try:
        args.run(args)
    except (UserError, OSError) as error:
        sys.exit('mmcfm: ' + ' '.join(str(error).split('\n')))
    except MemoryError:
        sys.exit('mmcfm: not enough memory; allow more, or use smaller photos or fewer --workers')
    except KeyboardInterrupt:
        sys.exit(130)
