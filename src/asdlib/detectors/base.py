"""What all detectors share: the path from clips to scores, and from scores to decisions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from asdlib.data import checks
from asdlib.data.audio import read_clip
from asdlib.data.layouts import DEFAULT_UNIT
from asdlib.detectors import calibration, screening
from asdlib.detectors.inputs import Clips, convert_to_table
from asdlib.detectors.settings import Share, annotate_overrides, ensure_dataclass, validate_settings
from asdlib.errors import InputError
from asdlib.files import compute_digest
from asdlib.parallel import map_in_threads
lazy from asdlib.detectors.adaptation import raise_thresholds_for_target_domain
lazy from asdlib.detectors.auxiliary import apply_auxiliaries, fit_auxiliaries

LONG_FILE_QUANTILE = 0.75  # the maximum would flag nearly every long normal file


@dataclass(kw_only=True, eq=False, repr=False)
class Detector(BaseEstimator, ABC):
    """The base of every detector. A subclass defines ``describe``, ``learn`` and ``score_clip``.

    Args:
        false_alarms: The false-positive rate that the thresholds aim at.
        random_state: The seed.
        keep_outliers: Train even on corrupt clips, such as silent or overloaded ones.
        allow_format_change: Score clips even if no training clip has their format.

    Attributes:
        held_out_: ``path``, ``start``, ``unit`` and out-of-fold ``score`` of training clips.
            ``is_novel`` marks those of an operating state that most folds lack, and
            ``capped_score`` is what each clip contributes to its threshold.
        set_aside_: ``path``, ``start``, ``unit`` and ``reason`` of clips that did not train.
        thresholds_: The threshold of each unit.
        scales_: The mean and the standard deviation of each unit's out-of-fold scores.
        auxiliaries_: By name, the detectors of the other channels and the high frequencies.
    """

    false_alarms: Share = 0.1
    random_state: Annotated[int, Field(ge=0, lt=2**32)] = 0
    keep_outliers: bool = False
    allow_format_change: bool = False

    QUICK: ClassVar[dict[str, Any]] = {}  #: the settings of the ``quick`` profile
    CROSS_FIT: ClassVar[bool] = True  #: whether ``learn`` is fast enough to cross-validate
    LOG_DISTANCE: ClassVar[bool] = False  #: whether scores are, so that novel clips can be found
    MIN_SCALE: ClassVar[float] = 0  #: the lower limit of the standard deviations in ``scales_``

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        annotate_overrides(cls)

    def __new__(cls, *_: Any, **__: Any) -> Self:
        ensure_dataclass(cls)  # not earlier, because a decorator runs after __init_subclass__
        return super().__new__(cls)

    @abstractmethod
    def describe(self, waveform: np.ndarray) -> Any:
        """Compute the features of one clip, from (samples,) at 16 kHz. Nothing is learned here."""

    @abstractmethod
    def learn(self, features: list[Any], units: np.ndarray) -> None:
        """Learn what is normal from the features and the unit of each training clip."""

    @abstractmethod
    def score_clip(self, features: Any, unit: str) -> float:
        """Compute how anomalous one clip is."""

    def fit(self, clips: Clips, y: None = None) -> Self:
        """Learn from normal clips of one machine type, and set thresholds on held-out ones.

        Args:
            clips: Rows of a clips table, a list of paths, or waveforms at 16 kHz as
                (clips, samples) or as a list of arrays. Give the last two in order of time.
            y: Ignored, as in scikit-learn's other outlier detectors.

        Example:
            >>> from asdlib.detectors import make
            >>> noise = np.random.default_rng(0).normal(0, 0.1, (21, 16_000))
            >>> whine = 0.1 * np.sin(2 * np.pi * 3000 * np.arange(16_000) / 16_000)
            >>> make("gaussian").fit(noise[:20]).predict([noise[20], noise[20] + whine])
            array([0, 1])
        """
        table, features = self.describe_training(clips)
        self.auxiliaries_ = fit_auxiliaries(table, self.false_alarms)
        self.fit_described(table, features)
        raise_thresholds_for_target_domain(self, table, features)
        if hasattr(self, "_features"):
            self._features: list[Any] | None = features
        return self

    def fit_and_get_features(self, clips: Clips) -> list[Any] | None:
        """Call ``fit``, and return its features so that ``measure_sensitivity`` can reuse them.

        Returns:
            None if a subclass's ``fit`` does not call this class's.
        """
        self._features = None
        try:
            self.fit(clips)
            return self._features
        finally:
            del self._features  # they are large, and must not be stored with the model

    def describe_training(self, clips: Clips) -> tuple[pd.DataFrame, list[Any]]:
        """Validate the training clips, and return the rows to train on and their features."""
        self.check_settings()
        table = convert_to_table(clips, [DEFAULT_UNIT])
        checks.check_training(table)
        self.formats_ = checks.read_unit_formats(table)

        def describe_clip(clip: Any) -> tuple[Any, str, screening.ClipStatistics]:
            waveform = read_clip(clip)
            statistics = screening.measure_clip(waveform)
            # The spectrum depends on the samples in between, and hashing them all is slow.
            digest = compute_digest(waveform[::16].tobytes() + statistics.spectrum.tobytes())
            return self.describe(waveform), digest, statistics

        features, digests, statistics = zip(*map_clips(describe_clip, table), strict=True)
        self.set_aside_ = screening.select_excluded_clips(
            table, digests, None if self.keep_outliers else statistics
        )
        calibration.warn_of_single_recordings(table)
        kept = table.drop(self.set_aside_.index)
        return kept.reset_index(drop=True), [features[i] for i in kept.index]

    def fit_described(self, table: pd.DataFrame, features: list[Any]) -> Self:
        """Cross-validate, learn and calibrate, given the features of each row of ``table``."""
        units, scores = table.unit.to_numpy(), np.full(len(table), np.nan)
        folds = np.full(len(table), calibration.NO_FOLD)
        for fold, is_held_out in enumerate(calibration.split_hold_out(table, self.CROSS_FIT)):
            model = clone(self) if self.CROSS_FIT else self
            model.learn([features[i] for i in np.flatnonzero(~is_held_out)], units[~is_held_out])
            for i in np.flatnonzero(is_held_out):
                scores[i], folds[i] = model.score_clip(features[i], units[i]), fold
        if self.CROSS_FIT:
            self.learn(features, units)
        rows = table.filter(["path", "start", "end", "group", "channel", "unit", "waveform"])
        return self.calibrate(rows.assign(score=scores, fold=folds)[folds != calibration.NO_FOLD])

    def calibrate(self, held_out: pd.DataFrame, capped_scores: np.ndarray | None = None) -> Self:
        """Set the thresholds from the scores of normal clips that the model has not seen.

        Args:
            held_out: Rows with ``unit`` and ``score``, and with ``fold`` if ``LOG_DISTANCE``.
            capped_scores: Replaces ``score`` in the thresholds. A fusion passes these.
        """
        if held_out.empty or not np.isfinite(held_out.score).all():
            raise InputError(f"{self} gives scores that are not finite. Change its settings.")
        scores = np.array(held_out.score if capped_scores is None else capped_scores, float)
        is_novel = scores < held_out.score.to_numpy()
        self.thresholds_: dict[Any, float] = {}
        self.scales_: dict[Any, tuple[float, float]] = {}
        for unit, index in held_out.groupby("unit").indices.items():
            unit_scores, unit_is_novel = scores[index], np.zeros(len(index), bool)
            if self.LOG_DISTANCE:
                folds = held_out.fold.to_numpy()[index]
                unit_is_novel = is_novel[index] = calibration.detect_novel_clips(unit_scores, folds)
            mean, scale = calibration.compute_location_scale(unit_scores[~unit_is_novel])
            self.scales_[unit] = mean, max(scale, self.MIN_SCALE)
            cap = np.dot(self.scales_[unit], [1, calibration.MAX_NOVEL_Z])
            scores[index] = np.where(unit_is_novel, np.minimum(unit_scores, cap), unit_scores)
            self.thresholds_[unit] = calibration.compute_threshold(scores[index], self.false_alarms)
        self.held_out_ = held_out.assign(capped_score=scores, is_novel=is_novel)
        return self

    def decision_function(self, clips: Clips) -> np.ndarray:
        """Compute the anomaly score of each clip. Higher is more anomalous.

        Args:
            clips: As for ``fit``. The path of a file over 30 s gets the upper quartile of its
                clips' scores; pass the rows from ``scan`` to get a score for each clip.

        Returns:
            (clips,).
        """
        table = self._validate_test_clips(clips)
        features = map_clips(lambda clip: self.describe(read_clip(clip)), table)
        scores = np.array(list(map(self.score_clip, features, table.unit, strict=True)), float)
        if getattr(self, "auxiliaries_", None):
            scores = apply_auxiliaries(self, table, scores)
        by_input = pd.Series(scores).groupby(table.input_index)
        return by_input.quantile(LONG_FILE_QUANTILE).to_numpy(copy=True)

    def predict(self, clips: Clips) -> np.ndarray:
        """Decide on each clip: (clips,), with 1 for anomalous and 0 for normal."""
        clips = clips if isinstance(clips, pd.DataFrame | str | os.PathLike) else list(clips)
        units = self._validate_test_clips(clips).groupby("input_index").unit.first()
        return self.decide(self.decision_function(clips), units)

    def decide(self, scores: np.ndarray, units: Iterable[str]) -> np.ndarray:
        """Return 1 where a score is above its unit's threshold (Eq. 3 of Zhang et al.)."""
        return calibration.apply_thresholds(scores, units, self.thresholds_)

    def standardise(self, scores: np.ndarray, units: Iterable[str]) -> np.ndarray:
        """Convert scores to z-scores, by the mean and scale of each unit's out-of-fold scores."""
        mean, scale = np.reshape([self.scales_[unit] for unit in units], (-1, 2)).T
        return (np.asarray(scores) - mean) / scale

    def check_settings(self) -> None:
        """Raise ``InputError`` for an invalid setting, before any audio is read."""
        self.set_params(**validate_settings(self))

    def _validate_test_clips(self, clips: Clips) -> pd.DataFrame:
        check_is_fitted(self, "thresholds_")
        table = convert_to_table(clips, list(self.thresholds_))
        checks.check_units(table, self.thresholds_)
        if not self.allow_format_change:
            checks.check_formats(table, getattr(self, "formats_", {}))
        return table


def map_clips[Result](compute: Callable[[Any], Result], table: pd.DataFrame) -> Iterator[Result]:
    """Apply ``compute`` to each row of ``table`` in threads, with a progress bar."""
    results = map_in_threads(compute, list(table.itertuples()))
    yield from tqdm(results, "clips", len(table), leave=False, disable=None, delay=1)
