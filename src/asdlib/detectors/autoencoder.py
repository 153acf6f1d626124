"""The dense autoencoder of Zhang et al. (2020), section 3. Chapter: the autoencoder."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from asdlib.detectors.base import Detector
from asdlib.detectors.fused_layers import backpropagate_mse, can_fuse
from asdlib.detectors.settings import BatchSize
from asdlib.detectors.training import Windows, seed_torch, train_network, view_windows
from asdlib.features import log_mel
from asdlib.features.framing import FRAME, HOP, check_frame_count
from asdlib.features.mel import build_filter_bank

Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Context = Annotated[int, Field(ge=1, le=15)]  # the shortest clip has 16 frames by default


def build_dense_network(n_inputs: int, layers: tuple[int, ...]) -> nn.Sequential:
    """Build an encoder with the widths in ``layers``, and a decoder with those widths reversed."""
    network = nn.Sequential()
    for n_in, n_out in pairwise([n_inputs, *layers, *layers[-2::-1]]):
        # Batch norm supplies the bias.
        network.extend([nn.Linear(n_in, n_out, bias=False), nn.BatchNorm1d(n_out), nn.ReLU(True)])
    network.append(nn.Linear(layers[0], n_inputs))
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
    return network


@dataclass(kw_only=True, eq=False, repr=False)
class Autoencoder(Detector):
    """Scores a clip by the mean squared reconstruction error of its log-mel frames (Eq. 4).

    One network is trained on all units of a machine type.

    Args:
        frame_length: Samples in a frame.
        hop_length: Samples from one frame to the next.
        n_mels: Mel bands in a frame.
        layers: Widths from the first hidden layer to the bottleneck.
        context: Frames per input. More than one makes the report's "super frame".
        scale_bands: Whether each band is divided by its standard deviation in training.
        epochs: Passes over the training frames.
        batch_size: Inputs per batch.
        learning_rate: The learning rate of the Adam optimiser.

    Attributes:
        network_: The trained network.
        history_: The loss at each step.
    """

    frame_length: Annotated[int, Field(ge=2)] = FRAME
    hop_length: PositiveInt = HOP
    n_mels: PositiveInt = 128
    layers: Layers = (64, 32, 16, 8)
    context: Context = 1
    scale_bands: bool = True
    epochs: PositiveInt = 100
    batch_size: BatchSize = 512
    learning_rate: PositiveFloat = 1e-3

    QUICK = {"epochs": 10}
    CROSS_FIT = False

    def describe(self, waveform: np.ndarray) -> np.ndarray:
        frames = log_mel(waveform, self.n_mels, frame=self.frame_length, hop=self.hop_length)
        return check_frame_count(frames, self.context, self.hop_length)

    def learn(self, features: list[np.ndarray], units: np.ndarray) -> None:
        windows = Windows(features, self.context)
        self.mean_, band_std = windows.band_scales()
        self.scale_ = band_std if self.scale_bands else torch.ones_like(band_std)
        windows.frames.sub_(self.mean_).div_(self.scale_)

        def compute_losses(batch: Tensor) -> dict[str, Tensor]:
            x = batch.flatten(1)
            if can_fuse(self.network_, x):  # the same loss and its gradients, without autograd
                return {"loss": backpropagate_mse(self.network_, x)}
            return {"loss": nn.functional.mse_loss(self.network_(x), x)}

        with seed_torch(self.random_state):
            self.network_ = build_dense_network(self.context * len(band_std), self.layers)
            self.history_ = train_network(
                self.network_,
                compute_losses,
                windows.batches(self.batch_size),
                self.epochs * windows.steps_per_epoch(self.batch_size),
                learning_rate=self.learning_rate,
            )

    @torch.inference_mode()
    def reconstruct(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the input and the output of the network, each (inputs, context * bands)."""
        frames = (torch.from_numpy(features) - self.mean_) / self.scale_
        x = view_windows(frames, self.context).flatten(1)
        return x.numpy(), self.network_(x).numpy()

    def score_clip(self, features: np.ndarray, unit: str) -> float:
        x, reconstruction = self.reconstruct(features)
        return float(np.mean((x - reconstruction) ** 2))

    def check_settings(self) -> None:
        super().check_settings()
        build_filter_bank(self.n_mels, self.frame_length)  # raises if a band is empty
