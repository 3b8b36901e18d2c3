"""`mmcfm train`: picks the host from the config's `default_scope`, and runs its stock script."""

import sys

from mmcfm.cli import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
