"""Run an `mmcfm` command in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path


def mmcfm(*arguments: object) -> None:
    """Its output goes to stderr, which leaves stdout to the tables. It can import this folder."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get('PYTHONPATH')]))
    command = [sys.executable, '-m', 'mmcfm', *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | dict(PYTHONPATH=path))
