"""Evaluate several runs, each one detector with one seed, on the same samples of recordings."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from asdlib.data.clips import MACHINE_KEY
from asdlib.errors import InputError
from asdlib.evaluation.matching import get_clip_names, index_rows, make_unique_names
from asdlib.evaluation.protocols import (
    RUN_KEY,
    UNIT_KEY,
    compute_cell_areas,
    iter_cells,
    select_rule,
)

SIZE_COLUMNS = ["n_normal", "n_anomaly", "n_normal_for_pauc"]  # of a cell, in recordings


class PairedScores(NamedTuple):
    """One unit's labelled clips, sorted by domain, label and name, with every run's scores."""

    is_anomaly: np.ndarray  #: (clips,)
    domains: np.ndarray  #: (clips,)
    recordings: np.ndarray  #: (clips,): an index that the clips of one ``group`` or file share
    strata: np.ndarray  #: (recordings,): an index that those of one domain and label share
    runs: dict[tuple, np.ndarray]  #: the scores, (clips,), by ``RUN_KEY``


def iter_units(scores: pd.DataFrame) -> Iterator[tuple[tuple, PairedScores]]:
    """Yield each unit's ``UNIT_KEY`` and its scores. Every run must have scored the same clips."""
    labelled = scores[scores.label.notna()].reset_index(drop=True)
    for column, default in {"start": 0.0, "group": ""}.items():
        labelled[column] = labelled[column].fillna(default) if column in labelled else default
    for key, rows in labelled.groupby(UNIT_KEY):
        domain, label, start, group = (
            rows[column].to_numpy() for column in ("domain", "label", "start", "group")
        )
        name = make_unique_names(rows).to_numpy()
        _, clip = index_rows(domain, label, name, start)
        first_rows, run = index_rows(*(rows[column] for column in RUN_KEY))
        values = np.full((len(first_rows), clip.max() + 1), np.nan)
        values[run, clip] = rows.score
        run_keys = list(zip(*(rows[column].iloc[first_rows] for column in RUN_KEY), strict=True))
        # Select one row for each clip, preferring a row whose group is not empty.
        order = np.lexsort([index_rows(group)[1], clip])
        index = order[np.cumsum(np.bincount(clip)) - 1]
        domain, label, name, group = domain[index], label[index], name[index], group[index]
        for run_index, clip_index in np.argwhere(np.isnan(values)):
            detector, seed = run_keys[run_index]
            raise InputError(
                f"The runs on {key[1]} {key[2]} scored different clips, so they cannot be "
                f"paired: {detector} (seed {seed}) has no score for {name[clip_index]}."
            )
        _, stratum = index_rows(domain, label)
        first_clips, recording = index_rows(stratum, group, np.where(group == "", name, ""))
        runs = dict(zip(run_keys, values, strict=True))
        yield key, PairedScores(label == "anomaly", domain, recording, stratum[first_clips], runs)


def compute_sample_areas(
    scores: pd.DataFrame, rule: int | None, get_counts: Callable[[tuple, np.ndarray], np.ndarray]
) -> pd.DataFrame:
    """Compute AUC and pAUC on many samples of the recordings at once.

    Args:
        scores: A scores table.
        rule: As for ``metrics``.
        get_counts: Maps a unit's key and strata to each recording's count, (recordings, samples).

    Returns:
        A row for each cell and run, with ``SIZE_COLUMNS`` and with ``areas`` as (2, samples).
    """
    rows = []
    for key, (is_anomaly, domains, recordings, strata, runs) in iter_units(scores):
        counts, year = get_counts(key, strata)[recordings], select_rule(key[0], rule)
        for domain, for_auc, for_pauc, _ in iter_cells(is_anomaly, domains, year):
            masks = for_auc & ~is_anomaly, for_auc & is_anomaly, for_pauc & ~is_anomaly
            sizes = [len(set(recordings[mask])) for mask in masks]
            for run, score in runs.items():
                areas = compute_cell_areas(is_anomaly, score, for_auc, for_pauc, counts)
                rows.append([*key, domain, *run, *sizes, areas])
    return pd.DataFrame(rows, columns=[*UNIT_KEY, "domain", *RUN_KEY, *SIZE_COLUMNS, "areas"])


def select_detector_pair(scores: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Select two detectors' rows, on the machine types that both scored."""
    pair = scores[scores.detector.isin([first, second])].reset_index(drop=True)
    # Data from 2023 on is inferred to be dcase2022 unless its directory name states the year.
    for _, rows in pair[pair.dataset.str.startswith("dcase202")].groupby("machine_type"):
        inferred = rows[rows.dataset == "dcase2022"]
        for dataset, stated in rows[rows.dataset > "dcase2022"].groupby("dataset"):
            same_clips = set(get_clip_names(inferred.path)) == set(get_clip_names(stated.path))
            if same_clips and set(inferred.detector).isdisjoint(stated.detector):
                pair.loc[inferred.index, "dataset"] = dataset
    return pair[pair.groupby(MACHINE_KEY).detector.transform("nunique") == len({first, second})]
