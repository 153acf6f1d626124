"""The log-mel spectrogram, as the DCASE baseline computes it (with librosa 0.6).

The filter bank equals librosa's, but is computed here because ``librosa.filters`` imports numba.
The FFT runs on small blocks, which is faster than ``librosa.feature.melspectrogram``.
"""

import math
from functools import cache

import numpy as np
import scipy.fft
import scipy.sparse

from asdlib.errors import InputError
from asdlib.features.framing import FRAME, HOP, map_blocks, split_frames

NYQUIST = 8_000  # Hz
EPSILON = float(np.finfo(np.float64).eps)  # added before the logarithm, so silence is -156.5 dB
DB_PER_LOG = 10 / math.log(10)  # 10 log10(x) = DB_PER_LOG ln(x)
# Slaney's mel scale is linear up to BREAK_HZ, and logarithmic above it.
BREAK_HZ, HZ_PER_MEL, LOG_STEP = 1000.0, 200 / 3, np.log(6.4) / 27


def log_mel(
    waveform: np.ndarray, n_mels: int = 128, *, frame: int = FRAME, hop: int = HOP
) -> np.ndarray:
    """Compute the log-mel spectrogram: the power in each mel band of each Hann-windowed frame.

    Args:
        waveform: (samples,), at 16 kHz.
        n_mels: The number of bands from 0 to 8 kHz.
        frame: Samples in a frame.
        hop: Samples from one frame to the next.

    Returns:
        (frames, bands) in dB, float32.

    Example:
        One second of a 1 kHz tone is loudest in the band that is centred nearest to 1 kHz.

        >>> bands = log_mel(np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000))
        >>> bands.shape
        (32, 128)
        >>> round(mel_frequencies()[bands.mean(axis=0).argmax()])
        1006
    """
    window, bank = _build_hann_window(frame), build_filter_bank(n_mels, frame)

    def compute_band_power(block: np.ndarray) -> np.ndarray:
        spectra = scipy.fft.rfft((block * window).T, axis=0)  # (bins, frames), as the bank needs
        parts = spectra.view(np.float32)  # real and imaginary, interleaved
        parts *= parts  # squares both in place, so their sum is the power
        return (bank @ (spectra.real + spectra.imag)).T

    frames = split_frames(waveform, frame, hop)
    power = map_blocks(compute_band_power, frames, np.empty((len(frames), n_mels), np.float32))
    power += EPSILON
    levels = np.log(power, out=power)  # four times as fast as np.log10
    levels *= DB_PER_LOG
    return levels


def mel_frequencies(n_mels: int = 128) -> np.ndarray:
    """Compute the centre frequency of each band of ``log_mel``.

    Args:
        n_mels: The number of bands from 0 to 8 kHz.

    Returns:
        (bands,), in Hz.

    Example:
        >>> mel_frequencies(4).round()
        array([ 603., 1237., 2305., 4294.])
    """
    return _compute_band_edges(n_mels)[1:-1].copy()


@cache
def build_filter_bank(n_mels: int = 128, frame: int = FRAME) -> scipy.sparse.csr_array:
    """Compute librosa's mel filter bank as a sparse matrix, since nearly all of it is zero.

    Args:
        n_mels: The number of bands from 0 to 8 kHz.
        frame: Samples in a frame.

    Returns:
        (bands, FFT bins): triangles of unit area, each reaching its neighbours' centres.

    Example:
        >>> build_filter_bank(128, 1024).shape
        (128, 513)
    """
    # The first band is the narrowest. It ends at the second band's centre, and must include a bin.
    if n_mels < 1 or (n_mels > 1 and mel_frequencies(n_mels)[1] <= 2 * NYQUIST / frame):
        raise InputError(
            f"n_mels must be positive, with no empty band at frame={frame}; got {n_mels}."
        )
    edges, bins = _compute_band_edges(n_mels), np.fft.rfftfreq(frame, 1 / (2 * NYQUIST))
    bands, columns = np.nonzero((edges[:-2, None] < bins) & (bins < edges[2:, None]))
    low, centre, high, hertz = edges[bands], edges[bands + 1], edges[bands + 2], bins[columns]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    weights = (triangles * (2 / (high - low))).astype(np.float32)
    return scipy.sparse.csr_array((weights, (bands, columns)), shape=(n_mels, len(bins)))


@cache
def _compute_band_edges(n_mels: int) -> np.ndarray:
    """Compute ``n_mels + 2`` frequencies from 0 Hz to ``NYQUIST``, equally spaced in mels."""
    break_mel = BREAK_HZ / HZ_PER_MEL
    mels = np.linspace(0, break_mel + np.log(NYQUIST / BREAK_HZ) / LOG_STEP, n_mels + 2)
    logarithmic = BREAK_HZ * np.exp(LOG_STEP * (mels - break_mel))
    return np.where(mels < break_mel, HZ_PER_MEL * mels, logarithmic)


@cache
def _build_hann_window(length: int) -> np.ndarray:
    """Build the periodic Hann window. ``np.hanning`` is the symmetric one."""
    return np.hanning(length + 1)[:-1].astype(np.float32)
