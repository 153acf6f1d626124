"""Hold-out validation on halves of one machine type's test recordings. Chapter: selection."""

import numpy as np
import pandas as pd

from asdlib.evaluation import per_domain
from asdlib.evaluation.pairing import compute_sample_areas, iter_units


def assign_strata(scores: pd.DataFrame) -> pd.Series:
    """Number the strata, one per unit, domain and label, indexed by ``unit`` and ``recording``."""
    by_unit = {key[2]: pd.Series(paired.strata) for key, paired in iter_units(scores)}
    strata = pd.concat(by_unit, names=["unit", "recording"])
    return strata.groupby(["unit", strata]).ngroup()


def split_halves(strata: pd.Series, n_splits: int, random_state: int = 0) -> pd.DataFrame:
    """Split each stratum from ``assign_strata`` into random halves, ``n_splits`` times.

    Returns:
        (recordings, splits): whether a recording is in the first half.
    """
    draws = np.random.default_rng(random_state).random((len(strata), n_splits))
    return pd.DataFrame(draws, strata.index).groupby(strata).rank() % 2 == 0


def compute_unit_aucs(scores: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """Compute each run's mean AUC over each unit's domains, for many samples of the test set.

    Args:
        scores: A scores table.
        counts: (recordings, samples), indexed like ``assign_strata``: each recording's count in
            each sample. Every sample needs a recording of each stratum.

    Returns:
        A column for each sample, and a row for each ``seed``, ``detector`` and ``unit``, sorted.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> scores = make_example_scores()
        >>> compute_unit_aucs(scores, split_halves(assign_strata(scores), n_splits=5)).shape
        (2, 5)
    """
    cells = compute_sample_areas(
        scores, per_domain.RULE, lambda key, _: counts.loc[key[2]].sort_index().to_numpy(int)
    )
    means = cells.groupby(["seed", "detector", "unit"]).areas.apply(
        lambda domains: np.mean(list(domains), axis=0)[0]
    )
    return pd.DataFrame(list(means), means.index, counts.columns)
