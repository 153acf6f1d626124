"""Adapting a fitted detector to new conditions, given a few healthy clips and no training audio.

A nearest-neighbour model adds the clips as neighbours, and keeps its covariance. Every detector
then takes its thresholds from the out-of-fold scores of those clips alone.
"""

import copy
from typing import Any

import numpy as np
import pandas as pd

from asdlib.data.checks import MIN_CLIPS_PER_UNIT, check_units
from asdlib.detectors import auxiliary, calibration
from asdlib.detectors.base import Detector
from asdlib.detectors.fusion import Fusion
from asdlib.detectors.neighbours import EPSILON, Neighbours, SummaryModel, find_neighbours
from asdlib.errors import InputError

MIN_HEALTHY_CLIPS = 10  # of a unit; fewer have no 0.9 quantile
MAX_LEAVE_ONE_OUT = 100  # clips of a unit; more are cross-validated in five folds
MIN_TAIL_COUNT = 5  # scores above a quantile that make it a stable threshold
DUPLICATE_DISTANCE = 0.01  # the whitened distance below which two clips are the same


def adapt_detector[Fitted: Detector](
    detector: Fitted, healthy: pd.DataFrame, features: list[Any]
) -> Fitted:
    """Return a copy of ``detector`` that accepts ``healthy`` as normal. No audio is read.

    Args:
        detector: A fitted detector. It is not modified.
        healthy: Rows of a clips table, at least 10 for each unit in it. Other units are unchanged.
        features: ``detector.describe`` of each row.

    Example:
        >>> from asdlib.detectors import make
        >>> noise = np.random.default_rng(0).normal(0, 0.1, (41, 16_000))
        >>> whine = noise[20:] + 0.1 * np.sin(np.arange(16_000))
        >>> detector = make("gaussian").fit(noise[:20])
        >>> healthy = pd.DataFrame({"path": list("abcdefghijklmnopqrst"), "unit": "id_00"})
        >>> adapted = adapt_detector(detector, healthy, list(map(detector.describe, whine[:20])))
        >>> detector.predict(whine[20:]), adapted.predict(whine[20:])
        (array([1]), array([0]))
    """
    check_healthy_clips(healthy, detector)
    if len(features) != len(healthy):
        raise InputError(f"features must have {len(healthy)} items, got {len(features)}.")
    return _adapt_copy(detector, healthy, features)


def raise_thresholds_for_target_domain(
    detector: Detector, train: pd.DataFrame, features: list[Any]
) -> None:
    """Raise, in place, each threshold to that of the unit's target domain if that is higher.

    The target-domain rows of ``train`` are too few to hold out, but a nearest-neighbour model can
    score each of them without itself. A unit needs 5 such rows, and other models are unchanged.
    ``features`` has an item for each row of ``train``.
    """
    if "domain" not in train or not can_add_neighbours(detector):
        return
    target = train.reset_index(drop=True).query("domain == 'target'")
    target = target[target.groupby("unit").unit.transform("size") >= MIN_CLIPS_PER_UNIT]
    if len(target):
        features = [features[i] for i in target.index]
        for unit, threshold in _adapt_copy(detector, target, features).thresholds_.items():
            detector.thresholds_[unit] = max(detector.thresholds_[unit], threshold)


def adapt_auxiliaries(detector: Detector, healthy: pd.DataFrame) -> None:
    """Adapt, in place, the detectors of the other channels and of the high frequencies.

    A channel or a band that only ``healthy`` has gets a new detector.
    """
    new_members = auxiliary.fit_auxiliaries(healthy, detector.false_alarms)
    for name, member in detector.auxiliaries_.items():
        rows = auxiliary.select_auxiliary_rows(name, healthy)
        rows = rows[rows.unit.isin(list(member.thresholds_))]
        rows = rows[rows.groupby("unit").path.transform("size") >= MIN_HEALTHY_CLIPS]
        if rows.empty:
            continue
        if isinstance(member, auxiliary.HighBand):
            for attribute in ("levels_", "thresholds_", "scales_"):
                getattr(member, attribute).update(getattr(new_members[name], attribute))
        else:
            features = auxiliary.describe_auxiliary(name, member, rows)
            detector.auxiliaries_[name] = adapt_detector(member, rows, features)
    detector.auxiliaries_ = new_members | detector.auxiliaries_


def check_healthy_clips(healthy: pd.DataFrame, detector: Detector) -> None:
    """Raise ``InputError`` for an anomaly, an unknown unit, or a unit with too few clips."""
    if "label" in healthy and (anomalous := healthy.path[healthy.label == "anomaly"]).size:
        raise InputError(f"{anomalous.iloc[0]} is labelled as an anomaly. Pass only healthy clips.")
    check_units(healthy, detector.thresholds_)
    for unit, clip_count in (healthy.unit.value_counts().to_dict() or {"any": 0}).items():
        if clip_count < MIN_HEALTHY_CLIPS:
            raise InputError(
                f"An update needs at least {MIN_HEALTHY_CLIPS} distinct healthy clips of a unit, "
                f"got {clip_count} of {unit}. Add recordings; 20 clips or more are best."
            )


def can_add_neighbours(detector: Detector) -> bool:
    """Return whether an update changes the model of ``detector``, and not only its thresholds."""
    if isinstance(detector, Fusion):
        return any(map(can_add_neighbours, detector.members_.values()))
    return bool(_list_neighbour_models(detector, next(iter(detector.thresholds_))))


def _adapt_copy[Fitted: Detector](
    detector: Fitted, healthy: pd.DataFrame, features: list[Any]
) -> Fitted:
    rows = healthy.filter(["path", "start", "end", "group", "channel", "unit", "waveform"])
    # Negative indices cannot collide with the training rows in any member's held_out_.
    stop = min(0, detector.held_out_.index.min())
    rows = rows.set_axis(pd.RangeIndex(stop - len(rows), stop)).assign(fold=0)
    for _, unit_rows in rows.groupby("unit"):
        rows.loc[unit_rows.index, "fold"] = _assign_folds(unit_rows)
    adapted = copy.deepcopy(detector)
    _adapt_in_place(adapted, rows, features)
    adapted.thresholds_ = detector.thresholds_ | {
        unit: _compute_threshold(adapted, unit) for unit in rows.unit.unique()
    }
    return adapted


def _assign_folds(unit_rows: pd.DataFrame) -> np.ndarray:
    """Leave one clip out, or use the folds of training for clips that were recorded together."""
    has_groups = "group" in unit_rows and unit_rows.group.fillna("").ne("").any()
    if has_groups or len(unit_rows) > MAX_LEAVE_ONE_OUT:
        masks = np.array(calibration.split_hold_out(unit_rows, cross_validate=True))
        return np.where(masks.any(0), masks.argmax(0), calibration.NO_FOLD)
    return np.arange(len(unit_rows))


def _compute_threshold(detector: Detector, unit: str) -> float:
    """Use a Gaussian prediction bound for few scores, since their quantile rests on only two."""
    scores = detector.held_out_.capped_score[detector.held_out_.unit == unit].to_numpy()
    n, (mean, std) = len(scores), calibration.compute_location_scale(scores)
    if not 1 <= detector.false_alarms * (n + 1) < MIN_TAIL_COUNT or np.ptp(scores) < EPSILON * std:
        return detector.thresholds_[unit]
    return float(mean + calibration.compute_prediction_factor(n, detector.false_alarms) * std)


def _adapt_in_place(detector: Detector, rows: pd.DataFrame, features: list[Any]) -> None:
    if isinstance(detector, Fusion):
        for name, member in detector.members_.items():
            scales = member.scales_  # from the training clips; a few clips would add noise
            _adapt_in_place(member, rows, [clip[name] for clip in features])
            member.scales_ = scales
        detector.fuse(detector.members_)
        return
    scores = np.empty(len(rows))
    for unit, index in rows.groupby("unit").indices.items():
        unit_features, folds = [features[i] for i in index], rows.fold.to_numpy()[index]
        scores[index] = _add_and_score(detector, str(unit), unit_features, folds)
    unchanged = detector.held_out_[~detector.held_out_.unit.isin(rows.unit)]
    held_out = rows.assign(score=scores)[rows.fold != calibration.NO_FOLD]
    detector.calibrate(pd.concat([unchanged, held_out]))


def _add_and_score(
    detector: Detector, unit: str, features: list[Any], folds: np.ndarray
) -> np.ndarray:
    """Add one unit's clips as neighbours, and return the score of each without its own fold."""
    additions = []
    for model, vectors in zip(
        _list_neighbour_models(detector, unit),
        _compute_vectors(detector, unit, features),
        strict=False,
    ):
        old, new = model.centres[unit], vectors @ model.whitening
        # A clip that the model already has would be its own neighbour, and lower the threshold.
        for centre in new:
            old = old[np.linalg.norm(old - centre, axis=1) > DUPLICATE_DISTANCE]
        additions.append((model, old, new))

    def set_centres(is_included: np.ndarray) -> None:
        for model, old, new in additions:
            centres = model.centres[unit] = np.concatenate([old, new[is_included]])
            model.widths[unit] = np.ones(len(centres))
            if n_neighbours := getattr(detector, "n_neighbours", None):
                model.widths[unit] = find_neighbours(centres, n_neighbours)[0].mean(1) + EPSILON

    scores = np.full(len(features), np.nan)
    for fold in set(folds) - {calibration.NO_FOLD}:
        set_centres(folds != fold)
        for index in np.flatnonzero(folds == fold):
            scores[index] = detector.score_clip(features[index], unit)
    set_centres(np.ones(len(features), bool))
    return scores


def _list_neighbour_models(detector: Any, unit: str) -> list[Neighbours]:
    """List the nearest-neighbour models that score ``unit``. ``Embedding`` has one per network."""
    if isinstance(getattr(detector, "model_", None), SummaryModel):
        return [detector.model_.neighbours]
    is_embedding = hasattr(detector, "normalise_gain")  # isinstance would import torch
    return [model.neighbours for model in detector.models_[unit]] if is_embedding else []


def _compute_vectors(detector: Any, unit: str, features: list[Any]) -> np.ndarray:
    """Compute the input of each of ``_list_neighbour_models``, as (models, clips, features)."""
    if hasattr(detector, "normalise_gain"):
        return np.stack([detector.embed(detector.normalise_gain(x, unit)) for x in features], 1)
    return np.array([[getattr(summary, "vector", 0) for summary in features]])
