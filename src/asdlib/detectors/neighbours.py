"""The Mahalanobis distance to a unit's nearest normal clip. Chapters: Gaussians, the embedding."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import scipy.linalg

from asdlib.features.locate import find_nearest
from asdlib.parallel import limit_blas_threads

EPSILON = 1e-3  # prevents a division by zero for identical clips
GAIN_TOLERANCE = 3.5  # dB of overall level that do not count as a difference
STATE_DISTANCE = 5  # median nearest-neighbour distances; a clip further out is in another state
HALVING_QUANTILE = 0.9  # of the squared distances between a summary and that of its first half
MAX_HALVING_RATIO = 3  # of that quantile to the median, in case the machine stops within a clip


def compute_residuals(vectors: np.ndarray) -> np.ndarray:
    """Compute how each of one unit's vectors, (clips, features), deviates within its state.

    The deviation is from the median or, for a clip of another operating state, from its nearest
    neighbour. Its norm is then winsorised at the median norm. Otherwise the distance between
    states, or one outlier, would inflate the covariance and hide faults.
    """
    residuals = vectors - np.median(vectors, axis=0)
    distances, nearest = find_neighbours(residuals, 1)
    in_other_state = np.linalg.norm(residuals, axis=1) > STATE_DISTANCE * np.median(distances)
    residuals[in_other_state] = (vectors - vectors[nearest[:, 0]])[in_other_state]
    norms = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
    return residuals * np.minimum(1, np.median(norms) / norms)


def compute_shrinkage(rows: np.ndarray, covariance: np.ndarray) -> float:
    """Compute Ledoit and Wolf's shrinkage of the ``covariance`` of centred ``rows``.

    scikit-learn's ``ledoit_wolf_shrinkage`` gives the same, but needs two more matrix products.
    """
    squared_norm = np.vdot(covariance, covariance)
    variance = (np.square(np.square(rows).sum(1)).mean() - squared_norm) / len(rows)
    distance = squared_norm - np.trace(covariance) ** 2 / len(covariance)  # to a scaled identity
    return float(min(variance / distance, 1)) if distance > 0 else 0.0


def compute_whitening(residuals: np.ndarray, min_std: float = 0) -> np.ndarray:
    """Compute the matrix that turns Mahalanobis distance into Euclidean distance.

    With fewer clips than features the covariance is singular, so Ledoit and Wolf's rule shrinks
    the correlations toward zero.

    Args:
        residuals: (clips, features), centred.
        min_std: A standard deviation that is added, in quadrature, to that of every feature.

    Returns:
        (features, features).
    """
    std = np.hypot(residuals.std(0), min_std) + EPSILON
    scaled = residuals / std
    correlation = scaled.T @ scaled / len(scaled)
    shrinkage = max(compute_shrinkage(scaled, correlation), 0.01)
    shrunk = (1 - shrinkage) * correlation
    shrunk[np.diag_indices(len(std))] += shrinkage
    factor = scipy.linalg.cholesky(shrunk.T, overwrite_a=True)  # Fortran order avoids a copy
    inverse_factor, _ = scipy.linalg.lapack.dtrtri(factor, overwrite_c=True)  # triangular
    return inverse_factor / std[:, None]


class Neighbours:
    """A shrunk Gaussian around every training clip. A new clip is scored by the nearest.

    Args:
        vectors: (clips, features), all normal.
        units: (clips,). The units share one covariance, most of which is the factory's noise.
        n_neighbours: Local-density normalisation. Each Gaussian's width is its clip's mean
            distance to this many neighbours. None gives all the same width.
        n_nearest: The score averages the squared distances to this many training clips.
        min_std: See ``compute_whitening``.
        gain_tolerance: The largest offset, common to all features, that adds no distance.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        units: np.ndarray,
        n_neighbours: int | None,
        n_nearest: int = 1,
        min_std: float = 0,
        gain_tolerance: float = 0,
    ) -> None:
        by_unit = {unit: vectors[units == unit].astype(float) for unit in np.unique(units)}
        residuals = np.concatenate([compute_residuals(rows) for rows in by_unit.values()])
        self.whitening = compute_whitening(residuals, min_std)
        self.centres = {unit: rows @ self.whitening for unit, rows in by_unit.items()}
        self.widths = {
            unit: find_neighbours(rows, n_neighbours)[0].mean(1) + EPSILON
            if n_neighbours
            else np.ones(len(rows))
            for unit, rows in self.centres.items()
        }
        self.n_nearest, self.gain_tolerance = n_nearest, gain_tolerance
        self.gain_direction = self.whitening.sum(0)  # the whitened effect of adding 1 dB

    def compute_distances(
        self, vector: np.ndarray, unit: str, length_correction: float = 0
    ) -> np.ndarray:
        """Compute the distance to each training clip of a unit, in units of that clip's width.

        Args:
            vector: (features,).
            unit: The unit of the clip.
            length_correction: Subtracted from each squared distance, down to a tenth of it.
        """
        differences = vector @ self.whitening - self.centres[unit]
        squared = np.einsum("ij,ij->i", differences, differences)
        if self.gain_tolerance:  # minimise |difference - gain * direction|² over the allowed gains
            weight = self.gain_direction @ self.gain_direction
            best_gain = differences @ self.gain_direction / weight
            gain = best_gain.clip(-self.gain_tolerance, self.gain_tolerance)
            squared = np.maximum(squared - weight * gain * (2 * best_gain - gain), 0)
        return np.sqrt(np.maximum(squared - length_correction, squared / 10)) / self.widths[unit]

    def score(self, vector: np.ndarray, unit: str, length_correction: float = 0) -> float:
        """Compute the log-distance to the nearest clips, which is roughly Gaussian if normal."""
        nearest = np.sort(self.compute_distances(vector, unit, length_correction))[: self.n_nearest]
        return float(np.log(np.sqrt(np.mean(nearest**2)) + EPSILON))


class Summary(NamedTuple):
    """A clip pooled over time."""

    vector: np.ndarray  #: (features,), from all frames
    half: np.ndarray  #: (features,), from the first half of the frames
    length: int  #: the number of frames


def summarise_frames(frames: np.ndarray, pool: Callable[[np.ndarray], np.ndarray]) -> Summary:
    """Pool the (frames, bands) of one clip, and also its first half."""
    return Summary(pool(frames).ravel(), pool(take_first_half(frames)).ravel(), len(frames))


def take_first_half(frames: np.ndarray) -> np.ndarray:
    """Return the first half of a clip's frames."""
    return frames[: (len(frames) + 1) // 2]


class SummaryModel:
    """``Neighbours`` on summaries, with a correction for clips shorter than the training clips.

    The variance of a summary grows as 1 / length. The squared distance from a training clip to its
    first half measures what halving the length adds. The correction is that amount times
    (median length / length - 1). Further arguments go to ``Neighbours``.
    """

    @limit_blas_threads()
    def __init__(
        self, summaries: Sequence[Summary], units: np.ndarray, *options: Any, **named_options: Any
    ) -> None:
        vectors, halves, lengths = map(np.array, zip(*summaries, strict=True))
        self.neighbours = Neighbours(vectors, units, *options, **named_options)
        squared = np.square((halves - vectors) @ self.neighbours.whitening).sum(1)
        self.halving_distance, self.median_length = {}, {}
        for unit in set(units):
            median, upper = np.quantile(squared[units == unit], [0.5, HALVING_QUANTILE])
            self.halving_distance[unit] = min(upper, MAX_HALVING_RATIO * median)
            self.median_length[unit] = np.median(lengths[units == unit])

    @limit_blas_threads()
    def score(self, vector: np.ndarray, length: int, unit: str) -> float:
        """Compute the anomaly score of one clip, from its summary and its number of frames."""
        correction = self.halving_distance[unit] * max(0, self.median_length[unit] / length - 1)
        return self.neighbours.score(vector, unit, correction)


def find_neighbours(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and the indices of each row's nearest other rows."""
    indices = find_nearest(rows, rows, min(count + 1, len(rows)))
    distances = np.transpose([np.linalg.norm(rows - rows[i], axis=1) for i in indices.T])
    is_other = indices != np.arange(len(rows))[:, None]
    order = np.lexsort([distances, is_other])[:, 1:]  # a row sorts first among its own neighbours
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
