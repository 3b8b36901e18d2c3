"""Momentum contrast: an encoder that learns to give two crops of one photo the same code."""

import copy
from itertools import pairwise

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn


class CropEncoder(nn.Module):
    """Six convolutions and a mean. The code has `4 * width` numbers; only the loss sees `project`.

    By default it normalises by groups, as batch norm cannot at CFM-GAN's batch of one.
    """

    def __init__(self, in_channels: int, width: int, *, batch_norm: bool = False) -> None:
        super().__init__()
        self.code_size = 4 * width
        widths = [in_channels, *(width * factor for factor in (1, 1, 2, 2, 4, 4))]
        layers: list[nn.Module] = []
        for (inputs, outputs), stride in zip(pairwise(widths), (1, 1, 2, 1, 2, 1), strict=True):
            convolution = nn.Conv2d(inputs, outputs, 3, stride, 1)
            norm = nn.BatchNorm2d(outputs) if batch_norm else nn.GroupNorm(1, outputs)
            layers += [convolution, norm, nn.LeakyReLU(0.1)]
        self.layers = nn.Sequential(*layers)
        self.project = nn.Sequential(
            nn.Linear(self.code_size, self.code_size),
            nn.LeakyReLU(0.1),
            nn.Linear(self.code_size, self.code_size),
        )

    def forward(self, crops: Tensor) -> Tensor:
        return self.layers(crops).mean((2, 3))


class MoCo(nn.Module):
    """`query` learns by gradient. `key` is its moving average, and fills a queue of negatives."""

    queue: Tensor
    queue_ids: Tensor

    def __init__(
        self,
        encoder: CropEncoder,
        *,
        queue_size: int = 8192,
        momentum: float = 0.999,
        temperature: float = 0.07,
    ) -> None:
        super().__init__()
        self.query = encoder
        self.key = copy.deepcopy(encoder).requires_grad_(False)
        self.momentum = momentum
        self.temperature = temperature
        self.register_buffer('queue', F.normalize(torch.randn(queue_size, encoder.code_size)))
        self.register_buffer('queue_ids', torch.full((queue_size,), -1))

    def reset_key(self) -> None:
        """To be called once the query encoder has its initial weights."""
        self.key.load_state_dict(self.query.state_dict())

    def forward(self, codes: Tensor, key_crops: Tensor, photo_ids: Tensor | None = None) -> Tensor:
        """InfoNCE logits for the query encoder's `codes`, the match first.

        With `photo_ids`, queued keys of the same photo are no negatives.
        """
        queries = F.normalize(self.query.project(codes).float())
        with torch.no_grad():
            for average, weight in zip(self.key.parameters(), self.query.parameters(), strict=True):
                average.lerp_(weight, 1 - self.momentum)
            keys = F.normalize(self.key.project(self.key(key_crops)).float())
        others = queries @ self.queue.T
        self.queue = torch.cat([_from_all_ranks(keys), self.queue])[: len(self.queue)]
        if photo_ids is not None:
            others = others.masked_fill(photo_ids[:, None] == self.queue_ids, -torch.inf)
            ids = torch.cat([_from_all_ranks(photo_ids), self.queue_ids])
            self.queue_ids = ids[: len(self.queue)]
        return torch.cat([(queries * keys).sum(1, keepdim=True), others], 1) / self.temperature


def _from_all_ranks(batch: Tensor) -> Tensor:
    if not (dist.is_available() and dist.is_initialized()):
        return batch
    batches = [torch.empty_like(batch) for _ in range(dist.get_world_size())]
    dist.all_gather(batches, batch)
    return torch.cat(batches)
