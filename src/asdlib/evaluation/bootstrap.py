"""Confidence intervals for mean AUCs and for their differences. Chapter: uncertainty.

The bootstrap resamples whole recordings, since clips of one recording are not independent. It is
stratified by unit, domain and label. It is also paired: every detector and seed is evaluated on
the same samples. No interval covers other training clips or other machines.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from asdlib.data.clips import MACHINE_KEY
from asdlib.errors import InputError
from asdlib.evaluation import margins
from asdlib.evaluation.pairing import SIZE_COLUMNS, compute_sample_areas, select_detector_pair
from asdlib.evaluation.protocols import RUN_KEY, UNIT_KEY, compute_official_score, select_rule

N_DRAWS = 2000
MIN_RECORDINGS = 5  # of each label, for a row to get an interval
MIN_NORMAL_FOR_PAUC = 10  # recordings in each cell, for the row's pAUC to get one
AREA_COLUMNS = [f"{area}{suffix}" for area in ("auc", "pauc") for suffix in ("", "_low", "_high")]
SEED_COLUMNS = ["auc_sd", "pauc_sd", "n_seeds"]


class MeanAreas(NamedTuple):
    """One detector's mean AUC and pAUC over some cells, decomposed by unit and by seed."""

    terms: np.ndarray  #: (units, 2, 1 + draws): each unit's contribution to the mean
    weights: np.ndarray  #: (units,), summing to 1
    n_recordings: np.ndarray  #: (units, 2): the numbers of normal and of anomalous recordings
    min_sizes: np.ndarray  #: (units, 3): the minimum of ``SIZE_COLUMNS`` over a unit's cells
    by_seed: np.ndarray  #: (machine types, seeds, 2): the mean areas; NaN where a seed was not run


def intervals(
    scores: pd.DataFrame,
    by: Sequence[str] = tuple(MACHINE_KEY),
    rule: int | None = None,
    n_draws: int = N_DRAWS,
    random_state: int = 0,
) -> pd.DataFrame:
    """Compute each detector's mean AUC and pAUC, with 95% intervals over the test recordings.

    The bounds are NaN if the row has under five independent recordings of a label, or one of its
    cells has only one. pAUC also needs ten normal recordings in every cell.

    Args:
        scores: A scores table.
        by: Which of ``dataset``, ``machine_type``, ``unit`` and ``domain`` name a row. Machine
            types that share a row count equally.
        rule: As for ``metrics``.
        n_draws: The number of bootstrap samples.
        random_state: Their seed.

    Returns:
        The columns ``by``, ``detector``, ``auc``, ``auc_low``, ``auc_high``, the same three for
        ``pauc``, the standard deviations over seeds ``auc_sd`` and ``pauc_sd``, and ``n_seeds``.
        Areas are fractions, averaged over units, domains and seeds.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> intervals(make_example_scores())[["detector", "auc", "auc_low", "auc_high"]].round(1)
          detector  auc  auc_low  auc_high
        0    rough  0.8      0.3       1.0
        1    sharp  1.0      0.9       1.0
    """
    rows = []
    for key, runs in _bootstrap(scores, rule, n_draws, random_state).groupby([*by, "detector"]):
        mean = _average_runs(runs)
        observed = mean.terms[..., 0]
        unit_areas = observed / mean.weights[:, None]
        below, above = margins.widen_for_unseen_recording(
            _compute_sampling_margins(mean), unit_areas, mean.weights, mean.n_recordings
        )
        rows.append([*key, *_summarize_mean(mean, below, above, [0, margins.MIN_PAUC])])
    return pd.DataFrame(rows, columns=[*by, "detector", *AREA_COLUMNS, *SEED_COLUMNS])


def differences(
    scores: pd.DataFrame,
    first: str,
    second: str,
    by: Sequence[str] = tuple(MACHINE_KEY),
    rule: int | None = None,
    n_draws: int = N_DRAWS,
    random_state: int = 0,
    with_mean: bool = False,
) -> pd.DataFrame:
    """Compute detector ``first`` minus detector ``second``, with paired 95% intervals.

    The interval covers two sources of variance: the sample of test recordings, and the training
    seeds. Their margins are added in quadrature. With one seed it covers only the recordings.
    Clips are paired by name, so the two detectors may have read them from different directories.
    Machine types that only one of them scored are left out.

    Args:
        scores: A scores table with both detectors.
        first: A name in its ``detector`` column.
        second: Another.
        by: As for ``intervals``.
        rule: As for ``metrics``.
        n_draws: The number of bootstrap samples.
        random_state: Their seed.
        with_mean: If there are several rows, add a last one for them all. Its ``by`` is empty.

    Returns:
        The columns of ``intervals``, less ``detector``. ``n_seeds`` counts the seeds that both
        detectors ran everywhere. Pass a row to ``verdict`` or ``verdict_sentence``.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> differences(make_example_scores(), "sharp", "rough").auc.round(2).tolist()
        [0.25]
    """
    table = _bootstrap(select_detector_pair(scores, first, second), rule, n_draws, random_state)
    unpaired = table[table.groupby(UNIT_KEY).detector.transform("nunique") < len({first, second})]
    for row in unpaired.itertuples():
        raise InputError(
            f"Only {row.detector} scored {row.machine_type} {row.unit}. "
            "Compare detectors on the same units."
        )
    rows, groups = [], list(table.groupby(list(by))) if by else []
    if len(table) and (not by or (with_mean and len(groups) > 1)):
        groups.append(((None,) * len(by), table))
    for key, runs in groups:
        seeds = runs.seed.unique()
        a, b = (_average_runs(runs[runs.detector == name], seeds) for name in (first, second))
        difference = a._replace(terms=a.terms - b.terms, by_seed=a.by_seed - b.by_seed)
        seed_margin = margins.compute_seed_margin(a.by_seed, b.by_seed)
        below, above = np.hypot(_compute_sampling_margins(difference), seed_margin)
        rows.append([*key, *_summarize_mean(difference, below, above, [-1, -1])])
    return pd.DataFrame(rows, columns=[*by, *AREA_COLUMNS, *SEED_COLUMNS])


def bootstrap_official_score(
    scores: pd.DataFrame, rule: int | None = None, n_draws: int = N_DRAWS, random_state: int = 0
) -> pd.DataFrame:
    """Bootstrap the challenge's official score over all machine types, to rank entries.

    Returns:
        (1 + draws, detectors), averaged over seeds. Row 0 is the observed test set. The other rows
        are paired, and shifted so that their mean is row 0, which removes the bootstrap's bias.
    """
    table, by_run = _bootstrap(scores, rule, n_draws, random_state), {}
    table["rule"] = [select_rule(dataset, rule) for dataset in table.dataset]
    for run, rows in table.groupby(RUN_KEY):
        draws = compute_official_score(rows, *np.stack(list(rows.areas), axis=1))
        by_run[run] = np.r_[draws[0], draws[1:] - draws[1:].mean() + draws[0]]
    return pd.DataFrame(by_run).T.groupby(level=0).mean().T


def draw_counts(strata: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draw stratified bootstrap samples.

    Args:
        strata: (items,): items with the same value are resampled among themselves.
        n_draws: The number of samples.
        rng: The random generator.

    Returns:
        (items, 1 + draws): how often each item is drawn. Column 0 is the observed test set.
    """
    counts = np.ones((len(strata), 1 + n_draws), dtype=np.int32)
    for stratum in np.unique(strata):
        in_stratum = strata == stratum
        n = in_stratum.sum()
        flat_indices = rng.integers(n, size=(n, n_draws)) * n_draws + np.arange(n_draws)
        counts[in_stratum, 1:] = np.bincount(flat_indices.ravel(), minlength=n * n_draws).reshape(
            n, -1
        )
    return counts


def _bootstrap(
    scores: pd.DataFrame, rule: int | None, n_draws: int, random_state: int
) -> pd.DataFrame:
    """Return ``compute_sample_areas`` for bootstrap samples, with integer group indices."""

    def draw_unit_counts(key: tuple, strata: np.ndarray) -> np.ndarray:
        # Seeded by name, so that a unit's draws do not depend on the table's other units.
        rng = np.random.default_rng([random_state, *" ".join(map(str, key)).encode()])
        return draw_counts(strata, n_draws, rng)

    table = compute_sample_areas(scores, rule, draw_unit_counts)
    levels = {"machine_id": MACHINE_KEY, "unit_id": UNIT_KEY, "cell_id": [*UNIT_KEY, "domain"]}
    return table.assign(**{name: table.groupby(keys).ngroup() for name, keys in levels.items()})


def _average_runs(runs: pd.DataFrame, seeds: np.ndarray | None = None) -> MeanAreas:
    """Average one detector's rows of ``_bootstrap``. Machine types have equal weight."""
    machine, unit, seed = (runs[name].to_numpy() for name in ("machine_id", "unit_id", "seed"))
    areas, sizes = np.stack(runs.areas.to_numpy()), runs[SIZE_COLUMNS].to_numpy()
    machines, index, n_rows = np.unique(machine, return_inverse=True, return_counts=True)
    in_unit = np.unique(unit)[:, None] == unit  # (units, rows)
    weights = in_unit / (n_rows[index] * len(machines))

    def average_rows(mask: np.ndarray) -> np.ndarray:
        return areas[mask, :, 0].mean(0) if mask.any() else np.full(2, np.nan)

    seeds = np.unique(seed) if seeds is None else seeds
    by_seed = [[average_rows((machine == m) & (seed == s)) for s in seeds] for m in machines]
    return MeanAreas(
        terms=np.tensordot(weights, areas, 1),
        weights=weights.sum(1),
        n_recordings=(in_unit & ~runs.cell_id.duplicated().to_numpy()) @ sizes[:, :2],
        min_sizes=np.array([sizes[mask].min(0) for mask in in_unit]),
        by_seed=np.array(by_seed),
    )


def _compute_sampling_margins(mean: MeanAreas) -> np.ndarray:
    """Compute the margins due to the sample of recordings, or NaN if there are too few."""
    if mean.min_sizes.min() < 2 or mean.n_recordings.sum(0).min() < MIN_RECORDINGS:
        return np.full((2, 2), np.nan)
    result = margins.compute_bootstrap_margins(mean.terms, mean.min_sizes.min(1))
    if mean.min_sizes[:, 2].min() < MIN_NORMAL_FOR_PAUC:
        result[:, 1] = np.nan
    return result


def _summarize_mean(mean: MeanAreas, below: np.ndarray, above: np.ndarray, minima: list) -> list:
    """Return ``AREA_COLUMNS`` clipped to [minima, 1], and ``SEED_COLUMNS`` of complete seeds."""
    estimate = mean.terms[..., 0].sum(0)
    bounds = np.clip([estimate - below, estimate + above], minima, 1)
    seed_means = mean.by_seed.mean(0)
    seed_means = seed_means[~np.isnan(seed_means[:, 0])]
    deviations = seed_means.std(0, ddof=1) if len(seed_means) > 1 else [np.nan, np.nan]
    return [*np.c_[estimate, bounds.T].ravel(), *deviations, len(seed_means)]
