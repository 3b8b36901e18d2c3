"""The history of generated images that a CycleGAN's discriminator trains on."""

import torch
from torch import Tensor, nn


class ImagePool(nn.Module):
    """Once full, half of the images handed in are swapped for earlier ones.

    The images and the random generator are part of the state dict, so training resumes with them.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.images: list[Tensor] = []
        self.random = torch.Generator().manual_seed(int(torch.randint(2**31, ())))

    def forward(self, batch: Tensor) -> Tensor:
        return torch.stack([self._swap(image).to(batch) for image in batch.detach()])

    def _swap(self, image: Tensor) -> Tensor:
        if len(self.images) < self.capacity:
            self.images.append(image.clone())  # a view would keep its whole batch alive
        elif self.capacity:
            slot = int(torch.randint(2 * self.capacity, (), generator=self.random))
            if slot < self.capacity:
                image, self.images[slot] = self.images[slot], image.clone()
        return image

    def get_extra_state(self) -> dict:
        return dict(images=list(self.images), random=self.random.get_state())

    def set_extra_state(self, state: dict) -> None:
        self.images = list(state['images'])[: self.capacity]
        self.random.set_state(state['random'].cpu())
