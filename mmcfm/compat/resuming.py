"""MMEngine writes a checkpoint in place, and deletes the old one first. A kill can cost both."""

import logging
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine.hooks import CheckpointHook
from mmengine.logging import print_log
from mmengine.runner import Runner, runner


def last_whole(work_dir: Path) -> str | None:
    """The one that `last_checkpoint` names, even if the folder was moved, or else the newest."""
    pointer, named = work_dir / 'last_checkpoint', []
    if pointer.is_file():
        path = Path(os.fsdecode(pointer.read_bytes()).strip())
        named = [work_dir / path.name, path]
    saved = [*work_dir.glob('epoch_*.pth'), *work_dir.glob('iter_*.pth')]
    saved.sort(key=lambda file: (file.stat().st_mtime_ns, len(file.name), file.name), reverse=True)
    for file in filter(Path.is_file, dict.fromkeys(named + saved)):
        if not _cut_short(file):
            return str(file)
        print_log(f'{file} is incomplete, so it is passed over', 'current', logging.WARNING)
    return None


def _cut_short(file: Path) -> bool:
    """torch saves a zip archive. A file of any other kind is for the loader to judge."""
    with file.open('rb') as opened:
        return b'PK'.startswith(opened.read(2)) and not zipfile.is_zipfile(opened)


@contextmanager
def whole_checkpoints(pretrained: str | None) -> Iterator[None]:
    """`pretrained` is the config's `load_from`, which MMagic's `--resume` would go back to."""
    save, resume = runner.save_checkpoint, Runner.load_or_resume
    save_step = CheckpointHook._save_checkpoint_with_step

    def save_whole(checkpoint: dict, filename: str, **options: Any) -> None:
        if '://' in filename:
            return save(checkpoint, filename, **options)
        partial = Path(filename).with_name('.checkpoint.partial')
        try:
            save(checkpoint, str(partial), **options)
            partial.replace(filename)
        finally:
            partial.unlink(missing_ok=True)

    def save_then_remove(hook: CheckpointHook, *args: Any, **kwargs: Any) -> None:
        with patch.object(hook.file_backend, 'remove') as postponed:
            save_step(hook, *args, **kwargs)
        for call in postponed.call_args_list:
            hook.file_backend.remove(*call.args)

    def resume_own_run(self: Runner) -> None:
        if self._resume and not self._has_loaded and self._load_from in (None, pretrained):
            found = last_whole(Path(self.work_dir))
            self._resume, self._load_from = bool(found), found or pretrained
        resume(self)

    with ExitStack() as stack:
        for owner, name, mended in (
            (runner, 'save_checkpoint', save_whole),
            (CheckpointHook, '_save_checkpoint_with_step', save_then_remove),
            (Runner, 'load_or_resume', resume_own_run),
        ):
            stack.enter_context(patch.object(owner, name, mended))
        yield
