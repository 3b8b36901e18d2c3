import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from mmcfm.data import scenes
from mmcfm.jobs.prepare import prepare

settings.register_profile('quick', max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile('quick')


@pytest.fixture(scope='session')
def scene():
    return scenes.draw(np.random.default_rng(0))[0]


@pytest.fixture(scope='session')
def prepared(tmp_path_factory):
    """Ten synthetic scenes: seven in train, two in val, one in test."""
    folder = tmp_path_factory.mktemp('scenes')
    scenes.write(folder / 'source', 10)
    prepare(folder / 'source', folder / 'prepared')
    return folder / 'prepared'


@pytest.fixture(scope='session')
def real_data():
    folder = os.environ.get('MMCFM_DATA')
    if not folder or not Path(folder, 'cplid').is_dir():
        pytest.skip('needs real photos: set MMCFM_DATA to a folder that holds cplid/')
    return Path(folder)


@pytest.fixture
def scope():
    """Sets MMEngine's default scope, which is global state."""
    import mmcfm.det  # noqa: F401, I001
    from mmengine.registry import init_default_scope

    return init_default_scope


@pytest.fixture
def refusal():
    """Runs a command that must fail, and gives its one line."""
    from mmcfm.cli import main

    def run(*argv):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in argv])
        assert isinstance(stop.value.code, str) and '\n' not in stop.value.code
        return stop.value.code

    return run
