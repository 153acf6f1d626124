"""Batch normalisation and the activation after it, as compiled loops (Ioffe and Szegedy, 2015).

Arrays are float32 and flat, with the channel as the fastest axis. The loops view them as rows that
hold each channel several times, so that even 8 channels fill the processor's vectors. They
index the arrays directly, because numba does not vectorise a loop over a row's view.
"""

import math

import numba
import numpy as np
from numpy import float32

MAX_ROW_LENGTH = 128  # unless there are more channels than this
SIGMOID_LIMIT = 32  # beyond it, the sigmoid is within 2e-14 of 0 or 1
SQUARING_COUNT = 5  # see _compute_gate

compile_loops = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@compile_loops
def compute_output(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    momentum: float,
    epsilon: float,
    use_swish: bool,
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Compute Swish or ReLU of the normalised ``x``, and update the running statistics in place.

    Returns:
        The output, and the coefficients that ``compute_gradients`` needs.
    """
    channel_count, sample_count = len(weight), len(x) // len(weight)
    row_length = channel_count * math.gcd(sample_count, max(1, MAX_ROW_LENGTH // channel_count))
    mean, variance = np.zeros(row_length, float32), np.zeros(row_length, float32)
    rows = x.reshape(-1, row_length)
    for i in range(len(rows)):
        for j in range(row_length):
            mean[j] += rows[i, j]
    _average_by_channel(mean, channel_count, sample_count)
    for i in range(len(rows)):
        for j in range(row_length):
            variance[j] += (rows[i, j] - mean[j]) ** 2
    _average_by_channel(variance, channel_count, sample_count)
    for j in range(channel_count):
        running_mean[j] += momentum * (mean[j] - running_mean[j])
        unbiased_variance = variance[j] * sample_count / (sample_count - 1)
        running_variance[j] += momentum * (unbiased_variance - running_variance[j])
    scale, shift = np.zeros_like(mean), np.zeros_like(mean)
    for j in range(row_length):
        variance[j] += epsilon  # compute_gradients needs it added too
        scale[j] = weight[j % channel_count] / math.sqrt(variance[j])
        shift[j] = bias[j % channel_count]
    output = np.empty_like(rows)
    for i in range(len(rows)):
        for j in range(row_length):
            preactivation = (rows[i, j] - mean[j]) * scale[j] + shift[j]
            output[i, j] = preactivation * _compute_gate(preactivation, use_swish)
    return output.ravel(), (mean, variance, scale, shift)


@compile_loops
def compute_gradients(
    x: np.ndarray,
    output_gradient: np.ndarray,
    coefficients: tuple[np.ndarray, ...],
    channel_count: int,
    use_swish: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the gradients of ``x``, the weight and the bias of a call of ``compute_output``."""
    mean, variance, scale, shift = coefficients
    row_length, sample_count = len(mean), len(x) // channel_count
    rows, output_rows = x.reshape(-1, row_length), output_gradient.reshape(-1, row_length)
    gradient = np.empty_like(rows)
    # The gradient before the activation, and its least-squares line against the centred input.
    intercept, slope = np.zeros_like(mean), np.zeros_like(mean)
    for i in range(len(rows)):
        for j in range(row_length):
            preactivation = (rows[i, j] - mean[j]) * scale[j] + shift[j]
            gate = _compute_gate(preactivation, use_swish)
            derivative = gate + preactivation * gate * (float32(1) - gate)
            gradient[i, j] = output_rows[i, j] * derivative
        for j in range(row_length):
            intercept[j] += gradient[i, j]
            slope[j] += gradient[i, j] * (rows[i, j] - mean[j])
    _average_by_channel(intercept, channel_count, sample_count)
    _average_by_channel(slope, channel_count, sample_count)
    weight_gradient = np.zeros(channel_count, float32)
    bias_gradient = np.zeros(channel_count, float32)
    for j in range(channel_count):
        weight_gradient[j] = sample_count * slope[j] / math.sqrt(variance[j])
        bias_gradient[j] = sample_count * intercept[j]
    for j in range(row_length):
        slope[j] /= variance[j]
    # The output is invariant to the input's mean and scale, so only the line's residual remains.
    for i in range(len(rows)):
        for j in range(row_length):
            residual = gradient[i, j] - intercept[j] - slope[j] * (rows[i, j] - mean[j])
            gradient[i, j] = scale[j] * residual
    return gradient.ravel(), weight_gradient, bias_gradient


@compile_loops
def _compute_gate(x: float32, use_swish: bool) -> float32:
    """Compute the factor that the activation applies to ``x``: its sigmoid, or ReLU's step.

    ``exp`` does not vectorise, so this squares a Taylor series of exp(-x / 2⁵) five times. The
    sigmoid's absolute error is below 1e-6.
    """
    one, limit = float32(1), float32(SIGMOID_LIMIT)
    if not use_swish:
        return one if x > 0 else float32(0)
    exponent = min(max(x, -limit), limit) * float32(-(0.5**SQUARING_COUNT))
    higher_terms = float32(1 / 2) + exponent * (float32(1 / 6) + exponent * float32(1 / 24))
    power = one + exponent * (one + exponent * higher_terms)
    for _ in range(SQUARING_COUNT):
        power *= power
    return one / (one + power)


@compile_loops
def _average_by_channel(sums: np.ndarray, channel_count: int, sample_count: int) -> None:
    """Replace each column's sum by its channel's total, divided by ``sample_count``."""
    for channel in range(channel_count):
        total = 0.0
        for j in range(channel, len(sums), channel_count):
            total += sums[j]
        for j in range(channel, len(sums), channel_count):
            sums[j] = total / sample_count
