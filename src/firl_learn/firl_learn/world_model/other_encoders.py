"""Encoders that FiRL's own is measured against: plain pixels, and pretrained image networks.

Each gives a map of features. It is smoothed onto the sites that FiRL's encoder has, and cut to
the same size by principal components, so that one predictor fits all.
"""

import torch
from torch import Tensor
from torch.nn import functional

from firl_learn.world_model.encoder import Encoder
from firl_learn.world_model.train import Encode
from firl_nav.views.image import HIDDEN, HIGHEST, SIDE

PRETRAINED = ("facebook/dinov2-small", "microsoft/resnet-50")
# pixels, which give each a map of 10 × 10
_DINO_SIDE = 140
_RESNET_SIDE = 160
_CHANNELS = 16  # that are kept of each site
_FITTED_ON = 1200  # images
_IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def reduced(name: str, images: Tensor) -> Encode:
    """The encoder of that name, or `pixels`, with its components fitted to some of `images`."""
    own = Encoder()
    backbone = _pixels if name == "pixels" else _pretrained(name)

    def sites(images: Tensor) -> Tensor:
        found = functional.interpolate(backbone(images), SIDE // 2, mode="bilinear", antialias=True)
        return (own.smoothing @ found @ own.smoothing.T).flatten(2)[..., own.disc].transpose(1, 2)

    sample = images[:: max(len(images) // _FITTED_ON, 1)].float()
    found = torch.cat([sites(part) for part in sample.split(64)])
    mean = found.mean(0)
    channels = _components((found - mean).flatten(0, 1), _CHANNELS)
    joint = _components(((found - mean) @ channels).flatten(1), own.size)

    def encode(images: Tensor) -> Tensor:
        found = torch.cat([sites(part) for part in images.split(64)])
        return functional.normalize(((found - mean) @ channels).flatten(1) @ joint, dim=1)

    return encode


def _components(rows: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -count:]  # type: ignore[no-any-return]


def _pixels(images: Tensor) -> Tensor:
    """Heights alone: shadows move with the robot, and would drown them."""
    return images.masked_fill(images == HIDDEN, 0)[:, None]


def _pretrained(name: str) -> Encode:
    from transformers import AutoModel

    network = AutoModel.from_pretrained(name).requires_grad_(False).eval()
    is_resnet = "resnet" in name
    if is_resnet:
        del network.encoder.stages[-1]  # its map would be 5 × 5

    def features(images: Tensor) -> Tensor:
        grey = 0.5 + _pixels(images) / (2 * HIGHEST)
        grey = functional.interpolate(
            grey, _RESNET_SIDE if is_resnet else _DINO_SIDE, mode="bilinear"
        )
        with torch.autocast("cpu", torch.bfloat16):
            found = network((grey - _IMAGENET[0]) / _IMAGENET[1]).last_hidden_state.float()
        return found if is_resnet else found[:, 1:].transpose(1, 2).unflatten(2, (10, 10))  # type: ignore[no-any-return]

    return features
