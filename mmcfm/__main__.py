"""For `python -m mmcfm` and `torchrun -m mmcfm`."""

from mmcfm.cli import main

if __name__ == '__main__':
    main()
