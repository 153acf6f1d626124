"""Thresholds from normal clips that a model has not seen. Chapter: thresholds.

In-sample scores are too low, and so are those of clips recorded just before or after a training
clip. Thresholds therefore come from grouped cross-validation: a fold consists of whole recordings
where those are known, and otherwise of clips that are consecutive in name order.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit

from asdlib.data.checks import MIN_CLIPS_PER_UNIT
from asdlib.data.clips import logger
from asdlib.data.names import make_natural_sort_key

N_FOLDS = 5
LARGE_UNIT_SIZE = 500  # clips; from this size on, one hold-out set has enough scores
MAX_HOLD_OUT_SIZE = 500  # clips
NO_FOLD = -1  # the fold of a clip that is never held out
TIE_TOLERANCE = 1e-12
WINSOR_LIMIT = 6  # robust standard deviations above the median
MAD_TO_STD = 1.482602218505602  # for a normal distribution
NOVELTY_MARGIN = 0.4  # log-distance above the median: 1.5 times the median distance
SINGLE_CLIP_MARGIN = 1.0  # the same for a clip that is alone in its state: 2.7 times
MIN_NOVEL_FRACTION = 0.07  # of a unit's scores; fewer cannot reach the 0.9 quantile
MAX_NOVEL_Z = 3.0  # the z-score that a novel clip contributes to a threshold
EXTREME_MARGIN = 2.0  # log-distance above that cap, from which a fusion counts the clip as typical


def split_hold_out(clips: pd.DataFrame, cross_validate: bool) -> list[np.ndarray]:
    """Choose the training clips to hold out, as one mask for each model to be fitted.

    Target-domain clips are never held out.

    Args:
        clips: Training rows, with ``path``, ``unit`` and optionally ``start``, ``group`` and
            ``domain``.
        cross_validate: True for up to five folds, False for one hold-out set. The folds cover
            every clip of that set, so detectors of both kinds can be fused.

    Example:
        >>> clips = pd.DataFrame({"path": list("abcdefghi"), "unit": 0, "group": list("xxxxxyyyy")})
        >>> ["".join(clips.path[mask]) for mask in split_hold_out(clips, cross_validate=True)]
        ['abcde', 'fghi']
    """
    fold, in_hold_out = np.full(len(clips), NO_FOLD), np.zeros(len(clips), bool)
    for _, unit_rows in clips.reset_index(drop=True).groupby("unit"):
        recordings = number_recordings(unit_rows)
        fold[recordings.index], in_hold_out[recordings.index] = _assign_folds(recordings.to_numpy())
    return [fold == index for index in range(fold.max() + 1)] if cross_validate else [in_hold_out]


def number_recordings(unit_rows: pd.DataFrame) -> pd.Series:
    """Number the recordings of one unit's source-domain training clips, in name order.

    A clip without a group counts as one recording. So does each clip of a group that is too large
    to hold out.
    """
    start, group, domain = (
        unit_rows[name].fillna(default).to_numpy()
        if name in unit_rows
        else [default] * len(unit_rows)
        for name, default in {"start": 0, "group": "", "domain": "source"}.items()
    )
    order = [i for i, name in enumerate(domain) if name != "target"]
    order = order if len(order) >= MIN_CLIPS_PER_UNIT else list(range(len(unit_rows)))
    names = [make_natural_sort_key(str(path)) for path in unit_rows.path]
    order.sort(key=lambda i: (names[i], start[i]))
    max_size = len(order) - max(MIN_CLIPS_PER_UNIT - 1, len(order) / N_FOLDS)
    sizes = Counter(group[i] for i in order)
    keys = [(group[i],) if group[i] != "" and sizes[group[i]] <= max_size else i for i in order]
    numbers = pd.factorize(np.fromiter(keys, object))[0]
    return pd.Series(numbers, unit_rows.index[order]).sort_values(kind="stable")


def warn_of_single_recordings(clips: pd.DataFrame) -> None:
    """Log a warning for each unit whose training clips all come from one recording."""
    for unit, groups in clips.groupby("unit").group:
        if groups.nunique(dropna=False) == 1 and (name := groups.fillna("").iloc[0]):
            logger.warning(
                f"Unit {unit} trains on a single recording ({name}). Its threshold covers only the "
                "variation within that recording, so expect more false alarms on another day. "
                "Add a second recording, made at another time."
            )


def detect_novel_clips(log_distances: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Mark the held-out clips of an operating state that most folds do not contain.

    Such clips, of a warm-up or a stopped machine, score high only because their fold's model lacks
    the state. The final model has it, so their scores would raise the threshold for no reason.
    High scores that recur in most folds are variation that the threshold must allow for.

    Args:
        log_distances: (clips,), the out-of-fold scores of one unit.
        folds: (clips,), the fold of each.

    Example:
        >>> scores = np.array([0.1, 0.2, 0.1, 0.3, 0.2, 0.2, 0.1, 0.2, 2.0, 2.5])
        >>> np.flatnonzero(detect_novel_clips(scores, np.repeat([0, 1], 5)))
        array([8, 9])
    """
    maxima = np.sort([log_distances[folds == fold].max() for fold in np.unique(folds)])
    if len(maxima) < 2 or len(folds) < 2 * N_FOLDS:
        return np.zeros(len(folds), bool)
    replicated_level = maxima[len(maxima) // 2 if len(maxima) > 2 else 0]
    median = np.median(log_distances[log_distances <= replicated_level])
    is_high = log_distances > max(replicated_level, median + NOVELTY_MARGIN)
    high_counts = np.bincount(folds, is_high)[folds]
    is_state = high_counts >= max(2, MIN_NOVEL_FRACTION * len(folds))
    return is_high & (is_state | (log_distances > median + SINGLE_CLIP_MARGIN))


def compute_prediction_factor(score_count: int, false_alarms: float) -> float:
    """Return a one-sided Gaussian prediction bound, in sample standard deviations from the mean."""
    return float(stdtrit(score_count - 1, 1 - false_alarms) * np.sqrt(1 + 1 / score_count))


def compute_threshold(normal_scores: np.ndarray, false_alarms: float) -> float:
    """Estimate the score that a fraction ``false_alarms`` of new normal clips will exceed.

    Example:
        >>> compute_threshold(np.arange(1.0, 20), false_alarms=0.1)
        18.0
    """
    n = len(normal_scores)
    if false_alarms * (n + 1) >= 1:
        # A new score exceeds the k-th lowest of n others with probability 1 - k / (n + 1).
        return float(np.quantile(normal_scores, 1 - false_alarms, method="weibull"))
    # With too few scores for that quantile, use the prediction interval of a Gaussian.
    margin = compute_prediction_factor(n, false_alarms) * normal_scores.std(ddof=1)
    return float(max(normal_scores.mean() + margin, normal_scores.max()))


def apply_thresholds(
    scores: ArrayLike, units: Iterable[str], thresholds: Mapping[str, float]
) -> np.ndarray:
    """Return 1 where a score exceeds its unit's threshold, and otherwise 0.

    Example:
        >>> apply_thresholds([1.0, 3.0, 3.0], "aab", {"a": 2.0, "b": 3.0})
        array([0, 1, 0])
    """
    return (np.asarray(scores) > [thresholds[unit] for unit in units]).astype(int)


def compute_location_scale(normal_scores: np.ndarray) -> tuple[float, float]:
    """Compute the mean and the standard deviation after winsorising at ``WINSOR_LIMIT``.

    Otherwise one outlier would inflate the scale, and remove this detector's weight in a fusion.
    """
    median = np.median(normal_scores)
    limit = WINSOR_LIMIT * MAD_TO_STD * np.median(np.abs(normal_scores - median))
    if limit > TIE_TOLERANCE and len(normal_scores) >= 2 * N_FOLDS:
        normal_scores = np.minimum(normal_scores, median + limit)
    is_constant = np.ptp(normal_scores) <= TIE_TOLERANCE
    return normal_scores.mean(), 1.0 if is_constant else normal_scores.std(ddof=1)


def _assign_folds(recordings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fold of each clip of one unit, and whether it is in the single hold-out set."""
    n, index, sizes = len(recordings), np.arange(len(recordings)), np.bincount(recordings)
    # The hold-out set has ten clips, but at least a tenth and at most a third of the unit.
    hold_out_size = int(np.clip(max(n // 10, min(10, n // 3)), 2, MAX_HOLD_OUT_SIZE))
    midpoints = np.cumsum(sizes) - sizes / 2
    fold = pd.factorize((midpoints * N_FOLDS // n)[recordings])[0]
    # It has the earliest clips, so that under drift the model learns from the most recent ones.
    if len(sizes) < n:  # there are groups, so take the first fold that is nearest to that size
        counts = np.bincount(fold)
        size_error = np.where(counts > 1, np.abs(np.log(counts / hold_out_size)), np.inf)
        return fold, fold == size_error.argmin()
    if n < LARGE_UNIT_SIZE:
        return fold, index < hold_out_size
    in_hold_out = index * N_FOLDS % n < hold_out_size  # the start of each fifth
    return np.where(in_hold_out, 0, NO_FOLD), in_hold_out
