"""MMagic's CycleGAN, corrected so that it starts, shares gradients and trains as published."""

import torch
import torch.nn.functional as F
from mmagic.models.editors import CycleGAN
from mmagic.models.losses import GANLoss
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine.optim import OptimWrapperDict
from torch import Tensor, nn

from mmcfm.magic.models import layouts
from mmcfm.magic.models.adversarial import StartableTranslation, frozen, learning, learns, unwrapped
from mmcfm.nn import speed
from mmcfm.nn.image_pool import ImagePool

ByDomain = dict[str, Tensor]


class Generators(nn.ModuleDict):
    """Keyed by the domain that each makes. All passes of a step run in one `forward`, since
    DistributedDataParallel averages gradients only for what ran through it.
    """

    def forward(self, real: ByDomain, identity: bool) -> tuple[ByDomain, ByDomain, ByDomain]:
        """The fake, cycled and identity images of each domain, in three batched calls.

        Batching is exact for generators that treat each image alone, as instance norm does.
        """
        a, b = self.keys()
        size = len(real[a])
        own = {domain: [real[domain]] if identity else [] for domain in (a, b)}
        fake_b, *same_b = self[b](torch.cat([real[a], *own[b]])).split(size)
        cycled_a, fake_a, *same_a = self[a](torch.cat([fake_b, real[b], *own[a]])).split(size)
        same = {a: same_a[0], b: same_b[0]} if identity else {}
        return {a: fake_a, b: fake_b}, {a: cycled_a, b: self[b](fake_a)}, same


class Discriminators(nn.ModuleDict):
    def forward(self, images: ByDomain) -> ByDomain:
        return {domain: self[domain](batch) for domain, batch in images.items()}


@MODELS.register_module()
class WeatherCycleGAN(layouts.LoadsOtherLayouts, StartableTranslation, CycleGAN):
    """Translates between clear photos, `img_clear`, and a weather, `img_target`.

    Args:
        generator: the config of the net that adds the weather.
        discriminator: the config of both discriminators.
        data_preprocessor: its config.
        domains: names for clear and for the weather. Weights lie under `generators.<domain>`.
        way_back: the config of the inverse generator, which removes the weather. By default, the
            same as `generator`.
        cycle_weight: the absolute weight of the cycle loss.
        identity_weight: the absolute weight of the identity loss.
        gan_type: 'lsgan' for least squares, or 'vanilla' for cross-entropy.
        pool_size: the earlier fakes that each discriminator is shown again.
        bf16: force bfloat16 on or off. By default the hardware decides.
    """

    def __init__(
        self,
        *,
        generator: dict,
        discriminator: dict,
        data_preprocessor: dict,
        domains: tuple[str, str] = ('sunny', 'weather'),
        way_back: dict | None = None,
        cycle_weight: float = 10.0,
        identity_weight: float = 1.0,
        gan_type: str = 'lsgan',
        pool_size: int = 50,
        bf16: bool | None = None,
    ) -> None:
        clear, weather = self.domains = domains
        super().__init__(
            generator, discriminator, weather, list(domains), list(domains), data_preprocessor
        )
        self.generators: nn.ModuleDict = Generators(dict(self.generators.items()))
        self.discriminators: nn.ModuleDict = Discriminators(dict(self.discriminators.items()))
        if way_back is not None:
            self.generators[clear] = MODELS.build(way_back)
        self.pools = nn.ModuleDict({domain: ImagePool(pool_size) for domain in domains})
        self.gan_loss = GANLoss(gan_type)
        self.cycle_weight = cycle_weight
        self.identity_weight = identity_weight
        self.bf16 = bf16
        speed.channels_last(self)

    def in_own_layout(self, state: dict) -> dict:
        return layouts.cyclegan(state, self.domains, unwrapped(self.generators)[self.domains[1]])

    def train_step(self, data: dict, optim_wrapper: OptimWrapperDict) -> dict[str, Tensor]:
        """Generators first. Each wrapper counts its own accumulation, outside autocast."""
        real = self._real_images(data)
        discriminators = self.get_module(self.discriminators)
        with frozen(discriminators):
            with learning(optim_wrapper['generators'], self.generators, self.bf16):
                fake, cycled, same = self.generators(real, self.identity_weight > 0)
                losses = {
                    f'loss_gan_g_{domain}': self.gan_loss(score, True)
                    for domain, score in discriminators(fake).items()
                }
                losses['loss_cycle'] = self.cycle_weight * self._distance(cycled, real)
                if same:
                    losses['loss_identity'] = self.identity_weight * self._distance(same, real)
            optim_wrapper['generators'].update_params(sum(losses.values()))

        with learning(optim_wrapper['discriminators'], self.discriminators, self.bf16):
            both = {
                domain: torch.cat([real[domain], self.pools[domain](fake[domain])])
                for domain in real
            }
            losses_d = {
                f'loss_gan_d_{domain}': self._discriminator_loss(*scores.chunk(2))
                for domain, scores in self.discriminators(both).items()
            }
        if learns(discriminators):
            optim_wrapper['discriminators'].update_params(sum(losses_d.values()))
        return {name: loss.detach() for name, loss in (losses | losses_d).items()}

    def _real_images(self, data: dict) -> ByDomain:
        inputs = self.data_preprocessor(data, self.training)['inputs']
        return dict(zip(self.domains, (inputs['img_clear'], inputs['img_target']), strict=True))

    @staticmethod
    def _distance(made: ByDomain, real: ByDomain) -> Tensor:
        return torch.stack([F.l1_loss(made[domain], real[domain]) for domain in made]).sum()

    def _discriminator_loss(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        return (
            self.gan_loss(real_scores, True, is_disc=True)
            + self.gan_loss(fake_scores, False, is_disc=True)
        ) / 2

    def translation(
        self, image: Tensor, target_domain: str | None = None, **kwargs: object
    ) -> Tensor:
        with speed.precision(self, self.bf16):
            return super().translation(image, target_domain, **kwargs).float()

    def forward_test(self, img: Tensor, target_domain: str, **kwargs: object) -> ByDomain:
        """Unlike the stock method, this does not switch the model to training mode."""
        return self.forward_train(img, target_domain, **kwargs)

    def val_step(self, data: dict) -> list[DataSample]:
        """Clear to weather only. `input`, `output.pred_img` and `cycled` are RGB in 0..255."""
        clear = self.data_preprocessor(data, False)['inputs']
        clear = clear['img_clear'] if isinstance(clear, dict) else clear
        fake = self.translation(clear)
        cycled = self.translation(fake, self.domains[0])
        pixels = (torch.stack([clear, fake, cycled], dim=1).clamp(-1, 1) + 1) * 127.5
        return [
            DataSample(input=row[0], output=DataSample(pred_img=row[1]), cycled=row[2])
            for row in pixels
        ]

    test_step = val_step
