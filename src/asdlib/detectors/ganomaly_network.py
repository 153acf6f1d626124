"""The networks and losses of Zhu et al. (2021). Patches are (batch, 10 frames, bands)."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from asdlib.detectors.convolutions import Im2colConv2d, OverlapAddConvTranspose2d
from asdlib.detectors.fused_layers import apply_convolutions

N_FRAMES = 10
Activation = Literal["swish", "trained_swish", "relu"]


class FrequencyAttention(nn.Module):
    """Eq. 1 and 2: a weight for each band of each frame. A frame's weights have the mean 1."""

    def __init__(self, n_bands: int) -> None:
        super().__init__()
        self.dense = nn.Linear(n_bands, n_bands)

    def forward(self, x: Tensor) -> Tensor:
        # A softmax of log-sigmoids is sigmoid / sum of sigmoids, and cannot divide by zero.
        return x.shape[-1] * functional.logsigmoid(self.dense(x).float()).softmax(-1)


class TrainedSwish(nn.Module):
    """Eq. 4, x sigmoid(beta x), with beta learned. With beta fixed at 1 it is ``nn.SiLU``."""

    def __init__(self) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.tensor(1.0))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.beta * x)


ACTIVATIONS = {"swish": nn.SiLU, "trained_swish": TrainedSwish, "relu": nn.ReLU}


def build_convolutions(
    n_bands: int, width: int, n_latent: int, activation: Activation, *, decode: bool = False
) -> nn.Sequential:
    """Build five convolutions from patch to latent code, or with ``decode`` their transposes."""
    layers = [  # channels in and out, kernel, stride, padding; output size for a 10 x 64 patch
        (1, width, (4, 4), (2, 2), (1, 1)),  # 5 x 32
        (width, 2 * width, (3, 4), (2, 2), (1, 1)),  # 3 x 16
        (2 * width, 4 * width, (3, 4), (2, 2), (1, 1)),  # 2 x 8
        (4 * width, 8 * width, (2, 4), (1, 2), (0, 1)),  # 1 x 4
        (8 * width, n_latent, (1, n_bands // 16), (1, 1), (0, 0)),  # 1 x 1
    ]
    network = nn.Sequential()
    for i, (n_in, n_out, kernel, stride, padding) in enumerate(layers[::-1] if decode else layers):
        is_narrow = n_in == 1 or stride[0] == 1  # it has one input channel or one output row
        layer_class: type[nn.Module] = Im2colConv2d if is_narrow else nn.Conv2d
        if decode:
            n_in, n_out = n_out, n_in
            layer_class = OverlapAddConvTranspose2d if is_narrow else nn.ConvTranspose2d
        network.append(layer_class(n_in, n_out, kernel, stride, padding, bias=False))
        nn.init.normal_(network[-1].get_parameter("weight"), std=0.02)
        if i < len(layers) - 1:
            network.extend([nn.BatchNorm2d(n_out), ACTIVATIONS[activation]()])
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Reconstruction(NamedTuple):
    """The generator's intermediate and final outputs for a batch of patches."""

    attention_weights: Tensor  #: all 1 without attention
    target: Tensor  #: the reconstruction target: the plain or the weighted input
    latent: Tensor  #: the first encoder's output
    output: Tensor  #: the decoder's output
    reencoded_latent: Tensor  #: the second encoder's output; ``latent`` without that encoder


class Generator(nn.Module):
    """Attention, encoder, decoder and second encoder: the report's G-Net."""

    def __init__(
        self,
        n_bands: int,
        width: int,
        n_latent: int,
        activation: Activation,
        *,
        attention: bool = True,
        second_encoder: bool = True,
        weighted_target: bool = False,
    ) -> None:
        super().__init__()
        architecture = (n_bands, width, n_latent, activation)
        self.encoder = build_convolutions(*architecture)
        self.decoder = build_convolutions(*architecture, decode=True)
        self.second_encoder = build_convolutions(*architecture) if second_encoder else None
        self.attention = FrequencyAttention(n_bands) if attention else None
        self.weighted_target = weighted_target

    def compute_weights(self, x: Tensor) -> Tensor:
        """Compute the attention weights of (..., bands). Those of a frame depend on it alone."""
        return self.attention(x) if self.attention else torch.ones_like(x)

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Reconstruction:
        weights = self.compute_weights(x) if weights is None else weights
        weighted = weights * x  # Eq. 3
        latent = apply_convolutions(self.encoder, weighted[:, None])
        output = apply_convolutions(self.decoder, latent)
        reencoded_latent = (
            apply_convolutions(self.second_encoder, output) if self.second_encoder else latent
        )
        target = weighted if self.weighted_target else x
        return Reconstruction(
            weights, target, latent.flatten(1), output[:, 0], reencoded_latent.flatten(1)
        )


class Discriminator(nn.Module):
    """An encoder with one output: the report's D-Net."""

    def __init__(self, n_bands: int, width: int, activation: Activation) -> None:
        super().__init__()
        network = build_convolutions(n_bands, width, 1, activation)
        self.features, self.classifier = network[:-1], network[-1]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last feature maps, and the logit that each patch is real."""
        features = apply_convolutions(self.features, x[:, None])
        return features, self.classifier(features).flatten()


def compute_losses(
    reconstruction: Reconstruction, discriminator: Discriminator | None, weights: dict[str, float]
) -> dict[str, Tensor]:
    """Compute GANomaly's three terms, their weighted sum ``generator``, and ``discriminator``."""
    terms = {
        "reconstruction": functional.l1_loss(reconstruction.output, reconstruction.target),
        "latent": functional.mse_loss(reconstruction.reencoded_latent, reconstruction.latent),
    }
    if discriminator is not None:
        real_features, real_logits = discriminator(reconstruction.target.detach())
        fake_features, fake_logits = discriminator(reconstruction.output)
        terms["adversarial"] = functional.mse_loss(fake_features, real_features.detach())
        # Binary cross-entropy, with real patches labelled 1 and reconstructions 0.
        cross_entropy = functional.softplus(-real_logits) + functional.softplus(fake_logits)
        terms["discriminator"] = cross_entropy.mean() / 2
    weighted = [weight * terms[name] for name, weight in weights.items() if weight]
    return terms | {"generator": torch.stack(weighted).sum()}
