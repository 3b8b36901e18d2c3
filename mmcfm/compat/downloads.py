"""Fetch published weights once."""

import os
import socket

import torch

from mmcfm.errors import UserError

PATIENCE = 15  # seconds of silence after which a network counts as absent


def download(url: str, name: str | None = None) -> str:
    """The path of `url`'s copy in torch's cache, fetched if it is not there."""
    path = os.path.join(torch.hub.get_dir(), 'checkpoints', name or os.path.basename(url))
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        before = socket.getdefaulttimeout()
        socket.setdefaulttimeout(PATIENCE)  # torch takes no timeout
        try:
            torch.hub.download_url_to_file(url, path)
        except OSError as error:
            raise UserError(f'{url}: download failed ({error}). Cure: save it as {path}') from error
        finally:
            socket.setdefaulttimeout(before)
    return path
