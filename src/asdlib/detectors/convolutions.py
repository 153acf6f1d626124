"""Convolutions as matrix products. They equal torch's, for layers without a bias or dilation.

On a CPU they train two to four times as fast if a layer has one channel or one row on either side.
A GPU uses torch's own, because ``index_add`` is not deterministic there.
"""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional


class Im2colConv2d(nn.Conv2d):
    """``nn.Conv2d`` that gathers each input window into a row, and multiplies by the kernels."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_grad_enabled()):  # only torch's backward pass is slow
            return super().forward(x)
        pixels, (top, left) = x.permute(0, 2, 3, 1), map(int, self.padding)
        if top or left:
            pixels = functional.pad(pixels, (0, 0, left, left, top, top))
        indices, is_partition = _index_windows(pixels.shape[1:3], self.kernel_size, self.stride)
        if not is_partition:
            pixels = pixels.flatten(1, 2).squeeze(2).index_select(1, indices.ravel())
        rows = pixels.reshape(len(x), *indices.shape[:2], -1)
        return functional.linear(rows, _flatten_kernels(self)).permute(0, 3, 1, 2)


class OverlapAddConvTranspose2d(nn.ConvTranspose2d):
    """``nn.ConvTranspose2d`` that adds a weighted sum of the kernels for each input pixel."""

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        sizes = zip(x.shape[2:], self.kernel_size, self.stride, strict=True)
        height, width = size = tuple((n - 1) * stride + kernel for n, kernel, stride in sizes)
        indices, is_partition = _index_windows(size, self.kernel_size, self.stride)
        pixels = x.permute(0, 2, 3, 1) @ _flatten_kernels(self)
        if not is_partition:
            windows = pixels.view(len(x), indices.numel(), -1).squeeze(2)
            pixels = windows.new_zeros(len(x), height * width, *windows.shape[2:])
            pixels.index_add_(1, indices.ravel(), windows)
        pixels, (top, left) = pixels.view(len(x), height, width, -1), map(int, self.padding)
        if top or left:  # one node of the backward pass, where slicing would need three
            pixels = functional.pad(pixels, (0, 0, -left, -left, -top, -top))
        return pixels.permute(0, 3, 1, 2)


@lru_cache
@torch.inference_mode(False)  # training may reuse the indices that scoring cached
def _index_windows(
    size: tuple[int, ...], kernel_size: tuple[int, ...], stride: tuple[int, ...]
) -> tuple[Tensor, bool]:
    """Compute the flat index of each pixel of each window, as (rows, columns, *kernel_size).

    Also return whether the windows list every pixel once and in order, so that none needs copying.
    """
    pixels = torch.arange(size[0] * size[1])
    indices = pixels.view(size)
    for axis in (0, 1):
        indices = indices.unfold(axis, kernel_size[axis], stride[axis])
    return indices.contiguous(), torch.equal(indices.ravel(), pixels)


def _flatten_kernels(layer: nn.Conv2d | nn.ConvTranspose2d) -> Tensor:
    """Return one kernel in each row, with channels last, as in a window."""
    return layer.weight.permute(0, 2, 3, 1).flatten(1)
