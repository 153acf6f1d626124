"""Faster training on a CPU in 32 bits, for networks that are an ``nn.Sequential`` of blocks.

A block is a layer without a bias, its batch normalisation and an activation. An output layer may
follow the last block. Results equal those of torch's own layers up to rounding, but the fused
layers run no hooks and have no second derivative.
"""

from collections.abc import Callable
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

lazy from asdlib.detectors import batch_norm  # it imports numba, which scoring does not need


def can_fuse(network: nn.Sequential, x: Tensor) -> bool:
    """Test whether ``network`` trains on a float32 CPU batch ``x``, with ReLU or Swish."""
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and len(x) > 1
        and isinstance(network[2], nn.ReLU | nn.SiLU)
        and all(layer.training for layer in network)
    )


def apply_convolutions(network: nn.Sequential, x: Tensor) -> Tensor:
    """Compute ``network(x)``. If possible, fuse each normalisation with its activation."""
    if not can_fuse(network, x):
        return network(x)
    for convolution, *layers in batched(network, 3, strict=False):
        x = convolution(x)
        if layers:
            norm, activation = layers
            x = _NormActivation.apply(x, norm.weight, norm.bias, norm, activation)
    return x


@torch.no_grad()
def backpropagate_mse(network: Any, x: Tensor) -> Tensor:
    """Return the mean squared error of a dense network's output from ``x``, and set each ``grad``.

    ``can_fuse`` must be true. Autograd would add a quarter to the time of a small network.
    """
    *layers, output_layer = network
    hidden, saved_blocks = x, []
    for dense, norm, activation in batched(layers, 3, strict=True):
        output, backpropagate = _normalize_and_activate(hidden @ dense.weight.T, norm, activation)
        saved_blocks.append((hidden, dense.weight, norm, backpropagate))
        hidden = output
    next_weight = output_layer.weight
    error = (output_layer.bias - x).addmm_(hidden, next_weight.T)
    loss = error.ravel() @ error.ravel() / error.numel()

    gradient = error.mul_(2 / error.numel())
    next_weight.grad, output_layer.bias.grad = gradient.T @ hidden, gradient.sum(0)
    for hidden, weight, norm, backpropagate in reversed(saved_blocks):
        gradient, norm.weight.grad, norm.bias.grad = backpropagate(gradient @ next_weight)
        weight.grad, next_weight = gradient.T @ hidden, weight
    return loss


class _NormActivation(torch.autograd.Function):
    """Batch normalisation and an activation of (batch, channels, height, width)."""

    @staticmethod
    def forward(context: Any, x: Tensor, _weight: Tensor, _bias: Tensor, *layers: Any) -> Tensor:
        output, context.backpropagate = _normalize_and_activate(x.movedim(1, -1), *layers)
        return output.movedim(-1, 1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, *parameter_gradients = context.backpropagate(gradients[0].movedim(1, -1))
        return gradient.movedim(-1, 1), *parameter_gradients, None, None


def _normalize_and_activate(
    x: Tensor, norm: Any, activation: nn.Module
) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, ...]]]:
    """Apply both layers to (..., channels).

    Returns:
        The output, and a function from its gradient to those of ``x``, the weight and the bias.
    """
    values, shape = _view_as_flat_array(x), tuple(x.shape)
    use_swish = isinstance(activation, nn.SiLU)
    parameters = norm.weight, norm.bias, norm.running_mean, norm.running_var
    weight, bias, mean, variance = map(_view_as_flat_array, parameters)
    output, coefficients = batch_norm.compute_output(
        values, weight, bias, mean, variance, norm.momentum, norm.eps, use_swish
    )

    def backpropagate(output_gradient: Tensor) -> tuple[Tensor, ...]:
        gradient, *norm_gradients = batch_norm.compute_gradients(
            values, _view_as_flat_array(output_gradient), coefficients, shape[-1], use_swish
        )
        return tuple(map(torch.from_numpy, (gradient.reshape(shape), *norm_gradients)))

    return torch.from_numpy(output.reshape(shape)), backpropagate


def _view_as_flat_array(tensor: Tensor) -> np.ndarray:
    """Share the memory of a contiguous tensor, so that the loops can update it. Copy any other."""
    return tensor.numpy().ravel()
