"""The history of generated images that a CycleGAN's discriminator trains on."""

import torch
from torch import Tensor, nn


class ImagePool(nn.Module):
    """Once full, half of the images handed in are swapped for earlier ones.

    The images and the next seed are part of the state dict, so training resumes with them.
    """

    seed: Tensor

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.images: list[Tensor] = []
        self.register_buffer('seed', torch.randint(2**31, ()))

    def forward(self, batch: Tensor) -> Tensor:
        random = torch.Generator().manual_seed(int(self.seed.add_(1)))
        return torch.stack([self._swap(image, random).to(batch) for image in batch.detach()])

    def _swap(self, image: Tensor, random: torch.Generator) -> Tensor:
        if len(self.images) < self.capacity:
            self.images.append(image.clone())  # a view would keep its whole batch alive
        elif self.capacity:
            slot = int(torch.randint(2 * self.capacity, (), generator=random))
            if slot < self.capacity:
                image, self.images[slot] = self.images[slot], image.clone()
        return image

    def get_extra_state(self) -> Tensor:
        """One tensor, since MMEngine broadcasts every entry of a state dict between ranks."""
        return (
            torch.stack([image.cpu() for image in self.images]) if self.images else torch.zeros(0)
        )

    def set_extra_state(self, state: Tensor) -> None:
        self.images = [image.clone() for image in state[: self.capacity]]
