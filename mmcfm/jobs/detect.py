"""Run a detector over a folder of new photos."""

import functools
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mmcfm.data import checking, exporting, findings, images, output, roles, source
from mmcfm.data.findings import Finding
from mmcfm.data.formats import yolo
from mmcfm.data.records import Box, Dataset, Photo
from mmcfm.data.text import read_json
from mmcfm.errors import UserError, require_fraction
from mmcfm.jobs.detector import Detector
from mmcfm.reports import detections_files, detections_page
from mmcfm.reports.inspection import Inspection, Rules
from mmcfm.reports.terminal import print_problems, print_table, say
from mmcfm.runtime import workers

LABELS = 'model-labelled'  # the folder that `format` adds, and what its files say of their boxes


@dataclass(frozen=True)
class _Job:
    detector: Detector
    rules: Rules
    out: Path
    format: str | None


def detect(
    config: str | Path,
    checkpoint: Path,
    photos: Path,
    out: Path,
    *,
    threshold: float = 0.3,
    thresholds: Path | None = None,
    tile: int | None = None,
    defects: Sequence[str] = (),
    anywhere: bool = False,
    format: str | None = None,
    positions: bool = False,
    processes: int | None = None,
) -> Inspection:
    """Write the page, the tables, any labels and, last of all, detections.json."""
    output.require_usable(out, photos)
    if format:
        exporting.require_format(format)
    dataset, processes = checking.check(source.unlabelled(photos)), workers.count(processes)
    detector = Detector(config, checkpoint, threshold=threshold, tile=tile)
    dataset.classes = list(detector.classes)
    own = _stored_thresholds(thresholds, detector, checkpoint) if thresholds else {}
    detector.parents = {} if anywhere else detector.parents
    rules = Rules(
        thresholds={name: own.get(name, threshold) for name in dataset.classes},
        defects=roles.require_classes(defects, dataset.classes, '--defects') or detector.defects,
        parents=detector.parents,
    )
    detector.thresholds = rules.lowest_scores()
    settings = dict(
        command='detect',
        checkpoint=images.digest(checkpoint),
        config=Path(config).stem,
        threshold=threshold,
        tile=detector.tile,
        dataset=output.fingerprint(dataset),
    )
    flags = dict(thresholds=own, defects=[*defects], anywhere=anywhere, format=format)
    settings |= {key: value for key, value in (flags | dict(positions=positions)).items() if value}
    with output.claim(out, settings, source=photos, last=detections_files.MARKS):
        work = functools.partial(_inspect, _Job(detector, rules, out, format))
        done = workers.run(work, dataset.photos, out, processes, detector.model, yolo.image_stem)
        found = [[*map(_finding, each['findings'])] for each in done]
        inspection = Inspection.ranked(dataset, found, rules)
        output.write_problems(out, dataset.problems, photos)
        if format:
            _write_labels(out / LABELS, format, dataset, found, [each['copy'] for each in done])
        page = detections_page.render(photos.resolve().name, inspection)
        output.write_bytes(out / 'report.html', page.encode(errors='replace'))
        detections_files.write(out, inspection, threshold, positions=positions)
        shutil.rmtree(out / workers.JOURNAL)
    return inspection


def _stored_thresholds(file: Path, detector: Detector, checkpoint: Path) -> dict[str, float]:
    """Those that `robustness` chose for these very weights."""
    try:
        scores = read_json(file)
        stored = {
            each['weights_sha256']: each['thresholds'] for each in (scores, *scores['others'])
        }
    except (KeyError, TypeError) as error:
        raise UserError(f'{file}: holds no thresholds; `mmcfm robustness` writes them') from error
    if detector.weights_digest not in stored:
        raise UserError(f'{file}: its thresholds are for other weights than {checkpoint}')
    own = stored[detector.weights_digest]
    roles.require_classes([*own], detector.classes, str(file))
    return {name: require_fraction(f'{file}: {name}', value) for name, value in own.items()}


def _inspect(job: _Job, photo: Photo, stem: str) -> dict:
    """One photo's findings as plain data. Writes its pictures, and any copy for the labels."""
    image, rules = images.decode(photo.path).image, job.rules
    boxes = job.detector(image)
    found = findings.group(boxes, rules.thresholds, rules.defects, rules.parents)
    detections_page.write_pictures(job.out, photo, image, found, rules.colours)
    copy = job.format and exporting.write_photo(
        job.out / LABELS, job.format, replace(photo, split='train'), stem
    )
    return dict(findings=[*map(asdict, found)], copy=copy.name if copy else None)


def _finding(fields: dict) -> Finding:
    return Finding([*map(Box.from_dict, fields['boxes'])], fields['set_aside'])


def _write_labels(
    folder: Path, format: str, dataset: Dataset, found: list[list[Finding]], names: list[str]
) -> None:
    photos = [
        replace(photo, name=name, split='train', boxes=[f.lead for f in own if not f.set_aside])
        for photo, own, name in zip(dataset.photos, found, names, strict=True)
    ]
    exporting.write_labels(folder, format, dataset.classes, photos, origin=LABELS)


def print_summary(inspection: Inspection, out: Path) -> None:
    rules, rows = inspection.rules, []
    for name, threshold in rules.thresholds.items():
        kept, aside = (inspection.counts(name, set_aside=flag) for flag in (False, True))
        rows.append([name, f'{threshold:.3g}', sum(kept), sum(map(bool, kept)), sum(aside)])
    header = ['class', 'lowest score', 'findings', 'in photos', 'set aside']
    print_table(header[: 4 + bool(rules.parents)], (row[: 4 + bool(rules.parents)] for row in rows))
    say(*inspection.explanation())
    print_problems(inspection.problems, out)
    if (out / LABELS).is_dir():
        say(f'Labels to correct: {out / LABELS}')
    say(f'Report: {out / "report.html"}')
