"""GANomaly with frequency attention (Zhu et al., 2021). Chapters: attention, GANomaly."""

import copy
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from asdlib.detectors.base import Detector
from asdlib.detectors.ganomaly_network import (
    N_FRAMES,
    Activation,
    Discriminator,
    Generator,
    Reconstruction,
    compute_losses,
)
from asdlib.detectors.settings import BatchSize
from asdlib.detectors.training import Windows, seed_torch, train_network, view_windows
from asdlib.errors import InputError
from asdlib.features import log_mel
from asdlib.features.framing import FRAME, HOP, check_frame_count
from asdlib.features.mel import build_filter_bank

Scoring = Literal["latent", "reconstruction"]
MIN_STEPS = 2000
SCORING_BATCH_SIZE = 320  # patches; a clip of 10 s has 304


@dataclass(kw_only=True, eq=False, repr=False)
class Ganomaly(Detector):
    """An adversarial autoencoder on log-mel patches, scored by the distance between latent codes.

    One network is trained on all units of a machine type. A loss weight of 0 removes that term,
    and with it the discriminator (``w_adversarial``) or the second encoder (``w_latent``).

    Args:
        frame_length: Samples in a frame.
        hop_length: Samples from one frame to the next.
        n_mels: Mel bands per patch; a multiple of 16.
        attention: Whether the bands are weighted before the encoder.
        target: The reconstruction target. With ``weighted``, attention can lower the loss by
            suppressing the bands with the largest reconstruction error.
        activation: Swish with beta fixed at 1, Swish with beta trained, or ReLU.
        width: Channels after the first convolution.
        n_latent: The dimension of the latent code.
        w_adversarial: The weight of the distance between the discriminator's features.
        w_reconstruction: The weight of the mean absolute reconstruction error.
        w_latent: The weight of the mean squared difference between the two latent codes.
        scoring: The mean squared difference of the two latent codes, or of input and output.
        steps: Optimiser steps. By default one epoch, and at least 2,000.
        batch_size: Patches per batch.
        learning_rate: The learning rate of the Adam optimiser.
        stride: Frames from one scored patch to the next.

    Attributes:
        generator_: The trained generator.
        discriminator_: The trained discriminator, or None.
        history_: Every loss at each step.
    """

    frame_length: Annotated[int, Field(ge=2)] = FRAME
    hop_length: PositiveInt = HOP
    n_mels: Annotated[int, Field(gt=0, multiple_of=16)] = 64  # four strided convolutions halve it
    attention: bool = True
    target: Literal["plain", "weighted"] = "plain"
    activation: Activation = "swish"
    width: PositiveInt = 16
    n_latent: PositiveInt = 32
    w_adversarial: NonNegativeFloat = 1.0
    w_reconstruction: NonNegativeFloat = 50.0
    w_latent: NonNegativeFloat = 1.0
    scoring: Scoring = "latent"
    steps: PositiveInt | None = None
    batch_size: BatchSize = 64
    learning_rate: PositiveFloat = 2e-4
    stride: PositiveInt = 1

    QUICK = {"steps": 150, "batch_size": 32, "learning_rate": 2e-3, "stride": 5}
    CROSS_FIT = False

    def describe(self, waveform: np.ndarray) -> np.ndarray:
        frames = log_mel(waveform, self.n_mels, frame=self.frame_length, hop=self.hop_length)
        return check_frame_count(frames, N_FRAMES, self.hop_length)

    def learn(self, features: list[np.ndarray], units: np.ndarray) -> None:
        windows = Windows(features, N_FRAMES)
        self.mean_, self.scale_ = windows.band_scales()
        windows.frames.sub_(self.mean_).div_(self.scale_)
        with seed_torch(self.random_state):
            self.generator_ = Generator(
                self.n_mels,
                self.width,
                self.n_latent,
                self.activation,
                attention=self.attention,
                second_encoder=self.w_latent > 0,
                weighted_target=self.target == "weighted",
            )
            networks: dict[str, nn.Module] = {"generator": self.generator_}
            self.discriminator_ = None
            if self.w_adversarial:
                self.discriminator_ = Discriminator(self.n_mels, self.width, self.activation)
                networks["discriminator"] = self.discriminator_
            self.history_ = train_network(
                nn.ModuleDict(networks),
                lambda x: compute_losses(
                    self.generator_(x), self.discriminator_, self.get_loss_weights()
                ),
                windows.batches(self.batch_size),
                self.steps or max(MIN_STEPS, windows.steps_per_epoch(self.batch_size)),
                learning_rate=self.learning_rate,
                betas=(0.5, 0.999),
                parts=networks,
            )

    def get_loss_weights(self) -> dict[str, float]:
        """Return the weight of each term in the generator's loss."""
        return {
            "adversarial": self.w_adversarial,
            "reconstruction": self.w_reconstruction,
            "latent": self.w_latent,
        }

    def patches(self, features: np.ndarray) -> torch.Tensor:
        """Cut one clip's standardised log-mel frames into (patches, 10, bands)."""
        return self._extract_patches(self._standardise_frames(features))

    @torch.inference_mode()
    def patch_scores(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the latent and the reconstruction score of one clip, each as (patches,)."""
        latent_errors, output_errors = [], []
        frames = self._standardise_frames(features)
        weights = self.generator_.compute_weights(frames)  # once for the patches that share a frame
        batches = (self._extract_patches(x).split(SCORING_BATCH_SIZE) for x in (frames, weights))
        for patches, patch_weights in zip(*batches, strict=True):
            reconstruction: Reconstruction = self.generator_(patches, patch_weights)
            latent_error = reconstruction.latent - reconstruction.reencoded_latent
            output_error = reconstruction.target - reconstruction.output
            latent_errors.append(latent_error.square().mean(1))
            output_errors.append(output_error.square().mean((1, 2)))
        return {
            "latent": torch.cat(latent_errors).numpy(),
            "reconstruction": torch.cat(output_errors).numpy(),
        }

    def score_clip(self, features: np.ndarray, unit: str) -> float:
        return float(self.patch_scores(features)[self.scoring].mean())

    def scored_by(self, scoring: Scoring) -> Self:
        """Return a copy that shares the trained networks, with thresholds set for ``scoring``."""
        detector = copy.copy(self).set_params(scoring=scoring)
        detector.check_settings()
        scores = detector.decision_function(self.held_out_)
        return detector.calibrate(self.held_out_.assign(score=scores))

    def check_settings(self) -> None:
        super().check_settings()
        build_filter_bank(self.n_mels, self.frame_length)  # raises if a band is empty
        if not any(self.get_loss_weights().values()):
            raise InputError(
                "At least one of w_adversarial, w_reconstruction and w_latent must be positive, "
                "got 0 for all three."
            )
        if self.scoring == "latent" and not self.w_latent:
            raise InputError(
                "scoring='latent' needs w_latent > 0, got w_latent=0. "
                "Increase w_latent, or set scoring='reconstruction'."
            )

    def _standardise_frames(self, features: np.ndarray) -> torch.Tensor:
        return (torch.from_numpy(features) - self.mean_) / self.scale_

    def _extract_patches(self, frames: torch.Tensor) -> torch.Tensor:
        return view_windows(frames, N_FRAMES)[:: self.stride]
