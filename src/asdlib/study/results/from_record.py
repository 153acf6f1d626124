"""Compare selected detectors of the record, in the chapters on the book's detectors.

Each function takes a scores table from ``record.load``, and reports the runs that it lacks.
"""

from collections.abc import Collection, Mapping

import pandas as pd

from asdlib.data.datasets import select_official
from asdlib.evaluation import alarm_rates, per_domain
from asdlib.notebook import caveat
from asdlib.notebook.display import say, show_commands, table
from asdlib.reporting.text import format_intervals, format_provenance
from asdlib.study.jobs import format_rerun_commands
from asdlib.study.results.measures import sort_machines
from asdlib.study.results.reports import compute_recorded_differences, describe_differences
from asdlib.study.results.scoreboard import RATE_TITLES


def show_aucs(scores: pd.DataFrame, detectors: Collection[str], caption: str) -> None:
    """Show the mean AUC of ``detectors`` on each machine, with its confidence interval.

    Args:
        scores: The record.
        detectors: Their names, or a mapping from each name to its row heading.
        caption: What the table compares.
    """
    rows, names = _select_runs(scores, detectors)
    if rows.empty:
        return
    aucs = sort_machines(per_domain.intervals(rows)).assign(text=format_intervals)
    cells = aucs.pivot(index="detector", columns="machine", values="text")
    cells = cells.reindex(index=names, columns=aucs.machine.unique())
    caption += " Mean AUC in percent over units, domains and seeds."
    if aucs.auc_low.notna().any():
        caption += " Brackets hold 95% intervals, where there are enough independent recordings."
    if isinstance(detectors, Mapping):
        cells = cells.rename(index=detectors)
    cells = cells.rename(index=caveat.add_dagger).rename_axis("Detector")
    note = caveat.note_for(rows)
    table(cells, caption, format_provenance(rows.dataset), note=note, missing="not run")
    show_commands(format_rerun_commands(names))


def show_alarms(scores: pd.DataFrame, headings: Mapping[str, str], caption: str) -> None:
    """Show the false-positive rate and the recall, with one row per machine and domain.

    Args:
        scores: The record.
        headings: For each detector to show, the heading of its two columns.
        caption: What the table compares.
    """
    rows, names = _select_runs(scores, headings)
    if rows.empty:
        return
    rates = sort_machines(alarm_rates(rows, by=["dataset", "machine_type", "domain"]))
    has_two_domains = rates.groupby("machine").domain.transform("nunique") > 1
    rates.index = rates.machine + (", " + rates.domain + " domain").where(has_two_domains, "")
    columns = {
        (headings[name], title): 100 * rates[rate][rates.detector == name]
        for name in names
        for rate, title in RATE_TITLES.items()
    }
    cells = pd.DataFrame(columns).reindex(rates.index.unique()).rename_axis("Machine")
    caption += " In percent of the normal and of the faulty test clips, averaged over seeds."
    source, note = format_provenance(rows.dataset), caveat.note_for(rows)
    table(cells, caption, source, note=note, digits=0, missing="not run")
    show_commands(format_rerun_commands(names))


def show_difference(scores: pd.DataFrame, first: str, second: str, names: tuple[str, str]) -> None:
    """State the verdict on ``first`` against ``second``, called by their lower-case ``names``."""
    say(describe_differences(compute_excerpt_differences(scores, first, second), *names))


def show_variant_differences(
    scores: pd.DataFrame, variants: Mapping[str, str], reference: str, caption: str
) -> None:
    """Show each variant's mean difference from ``reference`` on the DCASE excerpts.

    Args:
        scores: The record.
        variants: The row heading of each variant, by its name.
        reference: The detector that is subtracted.
        caption: What the table compares.
    """
    rows = {
        heading: compute_excerpt_differences(scores, name, reference).tail(1)
        for name, heading in variants.items()
    }
    means = pd.concat(rows).droplevel(1).rename_axis("Variant")
    if len(means):
        verdicts = means.verdict.replace("undecided", "not significant")
        cells = pd.DataFrame({"Difference": format_intervals(means, sign="+"), "Verdict": verdicts})
        caption += " Mean over the DCASE excerpts in AUC points, with its 95% confidence interval."
        table(cells, caption, format_provenance(select_official(scores).dataset), note=caveat.NOTE)


def compute_excerpt_differences(scores: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Apply ``compute_recorded_differences`` to the labelled rows of ``record.load``."""
    pair = scores[scores.detector.isin([first, second])].dropna(subset="label")
    # There is only one origin, so the columns that rank origins can be constant.
    pair = pair.assign(origin="", profile="paper", n_train=0)
    return compute_recorded_differences(pair, first, second)


def _select_runs(scores: pd.DataFrame, names: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the labelled rows of the detectors ``names``, and the names that have any."""
    rows = scores[scores.detector.isin(list(names))].dropna(subset="label")
    present = set(rows.detector)
    if missing := [f"“{name}”" for name in names if name not in present]:
        say(f"The record holds no run of {', '.join(missing)}.")
    return rows, [name for name in names if name in present]
