"""The visual encoder. It learns without labels: odometry says how two images lie to each other."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from firl_geometry import se2
from firl_learn.world_model.dataset import WINDOW, Walks
from firl_nav.views.image import HIDDEN, REACH, SIDE, centres

_RIVALS = 47  # wrong poses that the right one must be told from
_RIVAL_SPREADS = (0.1, 1.2)  # m; their turns are 0.6 rad for each metre
_TEMPERATURE = 0.1
_QUIET = 0.01  # features this weak are not scaled up, so that bare ground stays near zero


class Encoder(nn.Module):
    """Rows of pixels to features: a coarse picture of what tells poses apart, of length about 1."""

    smoothing: Tensor
    disc: Tensor

    def __init__(self, grid: int = 10, channels: int = 3, blur: float = 0.7, width: int = 16):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2, width, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(width, channels, 3, padding=1),
        )
        sites, cells = (torch.tensor(centres(side)).float() for side in (grid, SIDE // 2))
        apart = (sites[0, :, :1] - cells[0, :, 0]) / (blur * 2 * REACH / grid)
        self.register_buffer("smoothing", (-(apart**2) / 2).softmax(1))
        self.register_buffer("disc", (sites.norm(dim=-1) < REACH - 0.15).flatten().nonzero()[:, 0])
        self.sites = sites.flatten(0, 1)[self.disc]
        self.size = channels * len(self.disc)

    def picture(self, pixels: Tensor) -> Tensor:
        """The (n, channels, grid, grid) features, before those on the disc are picked."""
        images = pixels.reshape(-1, 1, SIDE, SIDE)
        hidden = (images < HIDDEN + 0.01).float()
        found = self.layers(torch.cat([4 * images * (1 - hidden), hidden], 1))
        return self.smoothing @ found @ self.smoothing.T

    def forward(self, pixels: Tensor) -> Tensor:
        """(n, SIDE²) to (n, size)."""
        return _scaled(self.picture(pixels).flatten(2)[..., self.disc].flatten(1))

    def moved(self, pixels: Tensor, poses: Tensor) -> Tensor:
        """The (n, k, size) features to be expected at (n, k, 3) poses, were nothing hidden."""
        x, y, yaw = poses[..., None].unbind(2)
        ahead, left = self.sites.T
        cos = yaw.cos()
        sin = yaw.sin()
        places = torch.stack([x + cos * ahead - sin * left, y + sin * ahead + cos * left], -1)
        picture = self.picture(pixels)
        inside = torch.zeros_like(picture[0, 0]).flatten().index_fill(0, self.disc, 1)
        picture = picture * inside.reshape(picture.shape[2:])
        found = functional.grid_sample(picture, places / REACH, align_corners=False)
        return _scaled(found.transpose(1, 2).flatten(2))


def _scaled(features: Tensor) -> Tensor:
    return features / (features.square().sum(-1, keepdim=True) + _QUIET).sqrt()


class PoseContrast:
    """The encoder's loss: of many poses, odometry's must best explain the second of two images."""

    def __init__(self, encoder: Encoder, walks: Walks, batch: int) -> None:
        self._encoder = encoder
        self._walks = walks
        self._batch = batch
        self._windows = torch.from_numpy(walks.windows(WINDOW))
        self._images = torch.from_numpy(walks.images)

    def __call__(self, generator: torch.Generator) -> Tensor:
        """On a random batch."""
        rows = torch.randint(len(self._windows), (self._batch, 1), generator=generator)
        pairs = self._windows[rows, torch.randint(WINDOW + 1, (len(rows), 2), generator=generator)]
        first, second = self._walks.poses[pairs.numpy()].transpose(1, 0, 2)
        true = torch.tensor(se2.between(first, second)).float()
        images = self._images[pairs].float()
        if torch.rand((), generator=generator) < 0.5:
            true = true * torch.tensor([1, -1, -1])
            images = images.flip(2)
        near, far = _RIVAL_SPREADS
        spreads = near * (far / near) ** torch.linspace(0, 1, _RIVALS)[:, None]
        errors = torch.randn(len(rows), _RIVALS, 3, generator=generator) * spreads
        errors = functional.pad(errors * torch.tensor([1, 1, 0.6]), (0, 0, 1, 0))
        expected = self._encoder.moved(images[:, 0], true[:, None] + errors)
        scores = (expected * self._encoder(images[:, 1])[:, None]).sum(-1) / _TEMPERATURE
        return -scores.log_softmax(1)[:, 0].mean()
