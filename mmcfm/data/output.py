"""An output folder that never takes somebody else's files, and never looks finished too early."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmcfm.data import coco
from mmcfm.data.records import Dataset, Problem
from mmcfm.data.text import read_json
from mmcfm.errors import UserError

_STAMP = '.mmcfm-run'


def claim(
    out: Path, settings: dict, *, source: Path | None = None, last: tuple[str, ...] = ()
) -> None:
    """Take `out` if it is empty, or if it holds an earlier run with these very settings.

    `last` names the files that mark a finished run; an earlier run's are removed.
    """
    if source and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise UserError(f'{out}: the output folder must lie outside the source, {source}')
    if out.exists() and not out.is_dir():
        raise UserError(f'{out}: not a folder')
    if (out / _STAMP).is_file():
        earlier = read_json(out / _STAMP)
        changed = [key for key in settings if earlier.get(key) != settings[key]]
        if changed:
            raise UserError(
                f'{out}: holds a run that differs in its {changed[0]}; choose another --out'
            )
    elif out.exists() and any(out.iterdir()):
        raise UserError(f'{out}: holds other files; choose an empty or new folder')
    write_json(out / _STAMP, settings)
    for name in last:
        (out / name).unlink(missing_ok=True)


def fingerprint(dataset: Dataset) -> str:
    """Changes with any photo's name, size, split or labels, but not with where the dataset lies."""
    labels = coco.document(
        dataset.classes, dataset.photos, splits=[photo.split for photo in dataset.photos]
    )
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()


def write_bytes(file: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f'.{file.name}.partial')
    partial.write_bytes(content)
    partial.replace(file)


def write_json(file: Path, content: Any, *, indent: int | None = None) -> None:
    # Escaped to ASCII, since pycocotools opens files in the locale's encoding.
    write_bytes(file, json.dumps(content, indent=indent).encode())


def write_problems(out: Path, problems: list[Problem]) -> None:
    write_json(out / 'problems.json', [asdict(problem) for problem in problems], indent=1)
