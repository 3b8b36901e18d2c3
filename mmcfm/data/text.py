"""Text and JSON files, with errors that name the file."""

import json
from pathlib import Path
from typing import Any

from mmcfm.errors import UserError


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError as error:
        raise UserError(f'{file}: not UTF-8 text; save it as UTF-8') from error


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f'{file}: not valid JSON ({error})') from error
