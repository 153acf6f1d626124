"""Five summaries of a whole clip, each pooled over time from log-mel. Chapter: Gaussians.

They are what a vibration engineer would look at, and a fault often shows in only one. All are in
dB, and their sizes do not depend on the length of the clip.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy.ndimage import median_filter

from asdlib.data.audio import SAMPLE_RATE
from asdlib.features.cleaning import robust_log_mel
from asdlib.features.mel import log_mel

FAST_HOP = 64  # samples: an envelope has 250 values a second
PEAK_FRACTION = 0.0048  # of the frames: the loudest 48 ms in 10 s
MODULATION_EDGES = np.geomspace(0.5, 125, 13)  # Hz
MIN_FFT_LENGTH = 2500  # frames; padding to this length puts an FFT bin between any two edges


@dataclass(frozen=True)
class View:
    """A spectrogram and a way to pool it over time. Call it on a waveform at 16 kHz.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=16_000)
        >>> {name: view(noise).shape for name, view in VIEWS.items()}
        {'level': (123,), 'peaks': (31,), 'modulation': (12, 16), 'tones': (490,), 'rhythm': (12,)}
    """

    spectrogram: Callable[[np.ndarray], np.ndarray]  #: from a waveform to (frames, bands)
    pool: Callable[[np.ndarray], np.ndarray]  #: from (frames, bands) to the summary
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray  #: lets two views share a ``pool``

    def __call__(self, waveform: np.ndarray) -> np.ndarray:
        return self.reduce(self.pool(self.spectrogram(waveform)))


def compute_envelopes(waveform: np.ndarray) -> np.ndarray:
    """Compute log-mel as (frames, 32) in frames of 16 ms, short enough to follow single knocks."""
    bands = log_mel(waveform, 32, frame=256, hop=FAST_HOP)[2:-2]  # the mirrored ends click
    return np.asfortranarray(bands)  # pooling reads one band at a time


def compute_narrow_bands(waveform: np.ndarray) -> np.ndarray:
    """Compute log-mel in frames of 256 ms, long enough to resolve single tones."""
    return robust_log_mel(waveform, 512, frame=4096, hop=2048)


def pool_mean(bands: np.ndarray) -> np.ndarray:
    """Compute the mean of each band."""
    return bands.mean(0)


def pool_peaks(bands: np.ndarray) -> np.ndarray:
    """Average the loudest frames of each band but the top one, which resampling alters."""
    count, rows = max(1, round(PEAK_FRACTION * len(bands))), bands[:, :-1].T.copy()
    rows.partition(-count)
    return rows[:, -count:].mean(1)


def compute_modulation_spectrum(bands: np.ndarray) -> np.ndarray:
    """Compute the power, in dB, of each pair of envelopes at each of 12 modulation rates."""
    envelopes = np.add(bands.T[::2], bands.T[1::2], order="C") / 2
    n = scipy.fft.next_fast_len(max(len(bands), MIN_FFT_LENGTH))
    power = np.abs(scipy.fft.rfft(envelopes - envelopes.mean(1, keepdims=True), n)) ** 2
    edges = np.round(MODULATION_EDGES * n * FAST_HOP / SAMPLE_RATE).astype(int)
    sums = np.add.reduceat(power[:, : edges[-1]], edges[:-1], axis=1)
    return 10 * np.log10(sums / np.diff(edges).astype(np.float32) / len(bands) + 1e-6).T


def average_bands(spectrum: np.ndarray) -> np.ndarray:
    """Compute the mean over bands of a modulation spectrum, in dB."""
    return spectrum.mean(1)


def compute_prominence(bands: np.ndarray) -> np.ndarray:
    """Compute how far the mean power of each band stands above that of its neighbours."""
    spectrum = 10 * np.log10(np.exp(bands * np.float32(np.log(10) / 10)).mean(0))
    return spectrum - median_filter(spectrum, 31)


#: (123,): the mean of each band. It detects a change of timbre.
level = View(robust_log_mel, pool_mean)
#: (31,): the peak level of each band. It detects clicks and knocks.
peaks = View(compute_envelopes, pool_peaks)
#: (12 rates, 16 bands): the modulation spectrum of each band. It detects a rattle.
modulation = View(compute_envelopes, compute_modulation_spectrum)
#: (490,): the prominence of each narrow band over its neighbours. It detects a whine.
tones = View(compute_narrow_bands, compute_prominence)
#: (12,): the modulation spectrum, averaged over bands. It detects a new beat, such as a misfire.
rhythm = View(compute_envelopes, compute_modulation_spectrum, average_bands)

VIEWS = {"level": level, "peaks": peaks, "modulation": modulation, "tones": tones, "rhythm": rhythm}
