"""Each year's way of turning a scores table into metrics.

A cell is a set of test clips that gets one AUC. The years differ in how they form cells:

2020
    Each unit is one cell.
2021
    Each domain of each unit is one cell, made from that domain's clips alone.
2022 and later
    The cells are the same, but AUC compares a domain's normal clips with the anomalies of both
    domains, and pAUC pools both domains. Precision, recall and F1 still use one domain's clips.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from asdlib.data.clips import MACHINE_KEY
from asdlib.data.names import parse_year
from asdlib.errors import InputError
from asdlib.evaluation.roc import compute_areas

RUN_KEY = ["detector", "seed"]  # together, these name one run
UNIT_KEY = [*MACHINE_KEY, "unit"]
MEASURES = ["auc", "pauc", "precision", "recall", "f1"]  # the challenge's; higher is better
EPSILON = float(np.finfo(float).eps)  # the official evaluators substitute this for zero


def select_rule(dataset: str, rule: int | None = None) -> int:
    """Choose the rule, 2020, 2021 or 2022: by ``rule``, else by the data set's year, else 2021."""
    if rule is not None and not 2020 <= rule <= 2099:
        raise InputError(f"rule must be 2020, 2021, or 2022 for later years, got {rule}.")
    return int(np.clip(rule or parse_year(dataset) or 2021, 2020, 2022))


def iter_cells(
    is_anomaly: np.ndarray, domains: np.ndarray, rule: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a unit's cells that hold both labels: domain, and masks for AUC, pAUC and decisions."""
    names, all_clips = sorted(set(domains)), np.ones(len(domains), bool)
    for domain in ["both"] if rule == 2020 and len(names) > 1 else names:
        mask = all_clips if domain == "both" else domains == domain
        for_auc, for_pauc = (mask | is_anomaly, all_clips) if rule == 2022 else (mask, mask)
        if 0 < is_anomaly[for_auc].mean() < 1:
            yield domain, for_auc, for_pauc, mask


def compute_cell_areas(
    is_anomaly: np.ndarray,
    scores: np.ndarray,
    for_auc: np.ndarray,
    for_pauc: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Return ``compute_areas`` of one unit's clips, with the masks of one of its ``iter_cells``."""
    areas = compute_areas(is_anomaly[for_auc], scores[for_auc], counts[for_auc])
    if (for_auc != for_pauc).any():
        areas[1] = compute_areas(is_anomaly[for_pauc], scores[for_pauc], counts[for_pauc])[1]
    return areas


def metrics(scores: pd.DataFrame, rule: int | None = None) -> pd.DataFrame:
    """Compute the metrics of each cell, for each detector and seed.

    Unlabelled clips are left out, and so are cells that lack normal or anomalous clips.
    ``alarm_rates`` covers those cells too.

    Args:
        scores: A scores table.
        rule: The year whose rule to apply. By default, each data set's year.

    Returns:
        A row for each cell and run, with ``auc``, ``pauc``, ``precision``, ``recall``, ``f1``
        and ``false_alarms`` (the false-positive rate), all as fractions. The last four are NaN
        if the table has no decisions.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> metrics(make_example_scores())[["detector", "auc", "recall", "false_alarms"]]
          detector   auc    recall  false_alarms
        0    rough  0.75  0.666667      0.333333
        1    sharp  1.00  1.000000      0.000000
    """
    keys, labelled, rows = [*MACHINE_KEY, *RUN_KEY, "unit"], scores[scores.label.notna()], []
    columns = labelled.label == "anomaly", labelled.domain, labelled.score
    arrays = [*(column.to_numpy() for column in columns), _get_decisions(labelled)]
    for key, index in sorted(labelled.groupby(keys).indices.items()):
        y_true, domains, score, decision = (array[index] for array in arrays)
        year, counts = select_rule(key[0], rule), np.ones((len(index), 1), int)
        for domain, for_auc, for_pauc, mask in iter_cells(y_true, domains, year):
            areas = compute_cell_areas(y_true, score, for_auc, for_pauc, counts)[:, 0]
            rates = _compute_decision_metrics(y_true[mask], decision[mask])
            rows.append([*key, domain, year, *areas, *rates])
    return pd.DataFrame(rows, columns=[*keys, "domain", "rule", *MEASURES, "false_alarms"])


def summary(cell_metrics: pd.DataFrame, by: list[str] | None = None) -> pd.DataFrame:
    """Compute the means of the metrics over cells, and average them over seeds.

    Args:
        cell_metrics: What ``metrics`` returns.
        by: The columns that name a row, beside ``detector``. By default data set and machine type.

    Returns:
        Arithmetic means under the metrics' names, and harmonic means as ``auc_harmonic`` and
        so on (``false_alarms`` has none). ``official`` is the challenge's single score: from 2021
        on, the harmonic mean of every AUC and pAUC. 2020 had none, and gets their arithmetic mean.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> summary(metrics(make_example_scores())).official.round(2).tolist()
        [0.74, 1.0]
    """
    keys, rows = [*(MACHINE_KEY if by is None else by), "detector"], []
    for key, group in cell_metrics.groupby([*keys, "seed"]):
        values = group[MEASURES].to_numpy(float)
        official = compute_official_score(group, group.auc.to_numpy(), group.pauc.to_numpy())
        means = [*values.mean(0), *compute_harmonic_mean(values)]
        rows.append([*key[:-1], *means, official, group.false_alarms.mean()])
    columns = [*MEASURES, *(f"{name}_harmonic" for name in MEASURES), "official", "false_alarms"]
    return pd.DataFrame(rows, columns=keys + columns).groupby(keys, as_index=False).mean()


def alarm_rates(scores: pd.DataFrame, by: Sequence[str] = tuple(MACHINE_KEY)) -> pd.DataFrame:
    """Compute each detector's false-positive rate and recall.

    Clips are pooled within a row, and seeds are averaged. Unlike an AUC, a rate needs clips of only
    one label.

    Args:
        scores: A scores table.
        by: The columns that name a row, beside ``detector``.

    Returns:
        The columns ``by``, ``detector``, ``false_alarms`` (the fraction of normal clips flagged),
        ``recall`` (the fraction of anomalous clips flagged), and the numbers of clips ``n_normal``
        and ``n_anomaly``. A rate is missing where there are no such clips, or no decisions.

    Example:
        >>> from asdlib.evaluation.scores import make_example_scores
        >>> alarm_rates(make_example_scores().query("label == 'normal'"), by=[])
          detector  false_alarms  recall  n_normal  n_anomaly
        0    rough      0.333333     NaN         6          0
        1    sharp      0.000000     NaN         6          0
    """
    labelled, rows = scores[scores.label.notna()], []
    for key, clips in labelled.assign(decision=_get_decisions(labelled)).groupby([*by, "detector"]):
        # A row counts less if its machine type ran more seeds, so that each clip counts once.
        weight = 1 / clips.groupby(UNIT_KEY).seed.transform("nunique").to_numpy()
        label_masks = [(clips.label == label).to_numpy() for label in ("normal", "anomaly")]
        flagged = weight * clips.decision.to_numpy()
        rates = [_divide_or_nan(flagged[mask].sum(), weight[mask].sum()) for mask in label_masks]
        rows.append([*key, *rates, *(round(weight[mask].sum()) for mask in label_masks)])
    columns = [*by, "detector", "false_alarms", "recall", "n_normal", "n_anomaly"]
    return pd.DataFrame(rows, columns=columns)


def compute_official_score(rows: pd.DataFrame, aucs: np.ndarray, paucs: np.ndarray) -> np.ndarray:
    """Combine the AUCs and pAUCs, each (cells, ...), of the cells that ``rows`` describes."""
    repeated = (rows.rule == 2022) & rows.duplicated(UNIT_KEY)  # one pAUC for each unit
    values = np.concatenate([aucs, paucs[~repeated.to_numpy()]])
    return values.mean(0) if (rows.rule == 2020).all() else compute_harmonic_mean(values)


def compute_harmonic_mean(values: np.ndarray) -> np.ndarray:
    """Compute the harmonic mean along the first axis."""
    return 1 / np.mean(1 / np.maximum(values, EPSILON), axis=0)


def _get_decisions(scores: pd.DataFrame) -> np.ndarray:
    """Return the decisions as floats, with NaN where there is none."""
    return scores.get("decision", scores.score * np.nan).to_numpy(float, na_value=np.nan)


def _compute_decision_metrics(y_true: np.ndarray, decision: np.ndarray) -> list[float]:
    """Compute precision, recall, F1 and the false-positive rate."""
    true_positives = decision[y_true].sum()
    precision = true_positives / np.maximum(decision.sum(), EPSILON)
    recall = _divide_or_nan(true_positives, y_true.sum())
    f1 = 2 * precision * recall / np.maximum(precision + recall, EPSILON)
    return [precision, recall, f1, decision[~y_true].mean()]


def _divide_or_nan(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else np.nan
