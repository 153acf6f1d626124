# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # At official size
#
# **Do the verdicts from small excerpts hold with 1,000 training clips? And do our own detectors
# work on a machine that they were not tuned on?**
#
# The DCASE excerpts have at most 60 training clips per unit, and we used their test clips to
# develop our detectors. This chapter reads the {term}`record` of two complete official sets. One of
# them is a {term}`hold-out set`, on which no setting was tuned.
#
# - **Goals:** check a reimplementation against the original; tell a development result from a
#   hold-out result; see how a domain shift affects the ranking and the threshold.
# - **Prerequisites:** [domain shift](../zhu2021/domain_shift.ipynb), [selection
#   bias](selection.ipynb) and [the ensemble](ensemble.ipynb).
# - **Time:** about 25 minutes, and 10 for the exercises.

# %% tags=["parameters"]
output_dir = ""  # a directory for the figures and tables; empty writes none

# %%
import pandas as pd

from asdlib import plots
from asdlib.data import format_machines
from asdlib.detectors import NAMES
from asdlib.evaluation import alarm_rates, verdict_sentence
from asdlib.notebook import (
    caveat,
    check_parameters,
    figure,
    format_intervals,
    format_provenance,
    say,
    table,
)
from asdlib.study import complete, headline, record

check_parameters(output_dir)

# %% [markdown]
# ## Two complete sets
#
# Both are from DCASE 2023 {cite:p}`dohi2023`, and were recorded and labelled by the makers of MIMII
# DG {cite:p}`dohi2022`. We read them from [a third party's
# copy](https://github.com/MinchalaVenkatSunil/Dcase2023Dataset) (commit 369ff709), which we have
# not compared with the official archives. The fan is one of our
# {term}`development sets <development set>`. The bearing is the hold-out set.

# %% tags=["hide-input"]
clips = record.clips(record.COMPLETE).assign(machine=format_machines)
source = format_provenance(clips.dataset)
subsets = ("Test, " + clips.label).where(clips.split == "test", "Training")
sizes = pd.crosstab([clips.machine, clips.domain], subsets).iloc[:, ::-1]
table(sizes.rename_axis(["Machine", "Domain"]), "The number of clips in each set.", source)

# %% [markdown]
# This chapter uses the metrics of DCASE 2023, so that you can compare its results with that year's
# papers. They differ from those in the rest of the book:
#
# - The **AUC of a domain** compares that domain's normal clips with the faulty clips of *both*
#   domains. It is low if the domain's normal clips score as high as the other domain's faults.
# - The {term}`pAUC` is computed once, over both domains.
# - The {term}`official score` is the harmonic mean of these three.
#
# Every detector has its default settings and full training (`profile="paper"`). Each result is the
# mean of three {term}`seeds <seed>`. We did not run `pretrained` on these sets.

# %%
scores = record.load(record.COMPLETE)
scores = scores[scores.detector.isin(NAMES)]
results = complete.measure_official(scores)

# %% tags=["hide-input"]
METRIC_TITLES = {
    "source": "AUC, source",
    "target": "AUC, target",
    "pauc": "pAUC",
    "official": "Official score",
}


def format_metrics(rows, index):
    """Select the challenge's metrics in percent, indexed by the columns in `index`."""
    cells = 100 * rows.set_index(index)[list(METRIC_TITLES)]
    return cells.rename(columns=METRIC_TITLES).rename_axis([name.title() for name in index])


# %% [markdown]
# ## Is our baseline the real one?
#
# Many verdicts in this book compare a detector with our reimplementation of the
# {term}`baseline`. If ours were weaker than the original, every other detector would look too good.
# GitHub user Magedabouelnaga [ran the organisers'
# code](https://github.com/Magedabouelnaga/dcase2023_task2_baseline_ae-main) on the fan (commit
# d39ad2c2), and published the score of each clip.
#
# That code has two scores {cite:p}`harada2023`. The first is the mean squared error (MSE) of the
# reconstruction, which is our baseline's score. The second is a {term}`Mahalanobis distance` of the
# reconstruction error, with one covariance matrix for each domain.

# %% tags=["hide-input"]
external = complete.load_external_runs().set_index("detector", drop=False)
ours = results[results.machine.isin(external.machine) & (results.detector == "baseline")]
titles = {
    "baseline": "Our baseline",
    "MSE": "Organisers' code, MSE",
    "MAHALA": "Organisers' code, Mahalanobis",
}
runs = pd.concat([ours, external]).replace({"detector": titles})
cells = format_metrics(runs, ["detector"])
caption = (
    f"Our baseline and Magedabouelnaga's run of the organisers' code (one seed) on "
    f"{ours.machine.item()}, in percent."
)
table(cells, caption, source)

largest_difference = (cells.iloc[0].round(1) - cells.loc[titles["MSE"]].round(1)).abs().max()
say(
    f"Our baseline differs from the organisers' MSE score by at most {largest_difference:.1f} "
    f"points in any metric. Clip by clip, the two scores have a Pearson correlation of "
    f"{external.pearson['MSE']:.3f}, and a Spearman (rank) correlation of "
    f"{external.spearman['MSE']:.3f}."
)

# %% [markdown]
# The correlation is the stricter test, because two unrelated detectors can have the same AUC.
#
# ## The reports' methods on a later year's machines
#
# The reports were written for the data of 2020 and 2021. So these results test their methods, and
# cannot confirm or refute their tables. As in [the findings](findings.ipynb), we subtract the
# baseline's AUC on the same clips. Here that AUC is the mean of the two domains' AUCs.

# %%
others = [name for name in NAMES if name != "baseline" and name in set(scores.detector)]
differences = complete.compare_with_baseline(scores, others)


# %% tags=["hide-input"]
def show_results(is_selected, caption, note=""):
    """Show the metrics of the selected rows, and their differences from the baseline."""
    rows = results[is_selected].sort_values("detector", key=lambda names: names.map(NAMES.index))
    rows = rows.sort_values("machine", kind="stable")
    intervals = differences[["machine", "detector"]].assign(
        difference=format_intervals(differences, sign="+")
    )
    rows = rows.merge(intervals, how="left")
    if note == caveat.NOTE:
        rows["detector"] = rows.detector.map(caveat.add_dagger)
    cells = format_metrics(rows, ["machine", "detector"])
    cells["Mean AUC minus baseline's"] = rows.difference.to_numpy()
    table(cells, f"{caption} In percent, with 95% confidence intervals.", source, note=note)


is_ours = results.detector.isin(caveat.DEVELOPED)
show_results(~is_ours, "The baseline and the reports' methods.")
for machine, rows in differences.groupby("machine"):
    verdicts = rows.set_index("detector").verdict.filter(headline.REPORT_METHODS)
    verdicts = verdicts.rename(headline.REPORT_METHODS).to_dict()
    say(f"On {machine}, {headline.format_verdicts(verdicts, 'the baseline')}.")

# %% [markdown]
# Compare the two domains. An AUC below 50% in the target domain means that a healthy machine in new
# conditions usually scores higher than a faulty one. A network that minimises its mean error learns
# little from 10 target clips among 1,000.
#
# ## Our detectors on the development set
#
# A nearest-neighbour detector keeps those 10 clips, and compares each test clip with them directly.
# That helps `gaussian` in the target domain, but not `embedding`. We also chose our settings with
# the fan's test clips, so these results are optimistic. [The variants that we
# tried](#variants-tried) are listed below.

# %% tags=["hide-input"]
is_hold_out = caveat.is_hold_out(results)
is_compared = is_ours | (results.detector == "baseline")
show_results(is_compared & ~is_hold_out, "Our detectors on a development set.", caveat.NOTE)
official = 100 * results[results.machine.isin(external.machine)].set_index("detector").official
say(
    f"The official score of gaussian † is {official.gaussian:.1f}, and that of the ensemble † is "
    f"{official.ensemble:.1f}. The organisers' Mahalanobis score, the stronger of their two, has "
    f"{100 * external.official['MAHALA']:.1f}."
)

# %% [markdown]
# ## The hold-out test
#
# No setting was tuned on the bearing. We scored it once, with the final detectors. It is not a
# perfect hold-out set: two ideas, widths that only grow and modulation in sub-bands, were screened
# on data that included it. Neither is in use.

# %% tags=["hide-input"]
show_results(is_compared & is_hold_out, "Our detectors on the hold-out set.", caveat.HOLD_OUT_NOTE)

# %% tags=["hide-input", "slide-hold-out"]
is_hold_out_difference = caveat.is_hold_out(differences)
panels = {
    f"{rows.machine.iloc[0]}: {role}": rows.set_index("detector")
    for role, rows in [
        ("development set †", differences[~is_hold_out_difference]),
        ("hold-out set", differences[is_hold_out_difference]),
    ]
}
fig, _ = plots.interval_grid(panels, others, columns=2, label="", reference=0)
fig.supxlabel("Mean AUC minus the baseline's (points)", size="medium")
caption = (
    "Each detector against the baseline, with 95% confidence intervals. To the right of zero, it "
    "is better than the baseline."
)
figure(fig, caption, source, note=caveat.NOTE)

# %% [markdown]
# The two panels differ in the machine as well as in the tuning. So the lack of a lead on the
# hold-out set can come from {term}`selection bias`, or from a harder machine. One hold-out set
# cannot separate the two.
#
# ## Do the thresholds hold?
#
# Each threshold aims at a {term}`false-positive rate` of 10%, and is set from training clips alone.
# The reports' methods and the baseline set it on held-out clips of the source domain. Our detectors
# also score each target-domain training clip against all the other training clips, which is
# leave-one-out {term}`cross-validation`. That gives a second threshold, and they use the higher of
# the two.

# %% tags=["hide-input"]
rates = alarm_rates(scores, by=["dataset", "machine_type", "domain"])
rates = rates[rates.detector.isin(headline.FEATURED_DETECTORS)].assign(machine=format_machines)
cells = 100 * rates.set_index(["machine", "detector", "domain"])[["false_alarms", "recall"]]
cells = cells.sort_index().set_axis(["False-positive rate", "Recall"], axis=1)
caption = "The percentage of normal and of faulty test clips that are flagged."
note = "gaussian was developed using the fan's test clips"
table(cells.rename_axis(["Machine", "Detector", "Domain"]), caption, source, note=note, digits=0)

# %% [markdown]
# One threshold serves both domains, so raising it for the target domain also lowers the
# {term}`recall` in the source domain. And 10 clips show only part of a domain's variation. If the
# false-positive rate is too high on your machine, [add healthy clips](transfer.ipynb) from the new
# conditions.
#
# ## Variants tried
#
# To judge a development result, you need to know how many alternatives were tried. We compared
# about 550 combinations of the choices below, by their test AUC and their alarm rates. The choice
# in use is in bold.
#
# | Choice | Tried |
# |---|---|
# | Summary of each band | **Mean**; maximum; spread; spread of differences |
# | From sorted frames | Mean of the loudest, or of the quietest quarter; loudest minus median |
# | With 16 ms frames | Spread of differences; **loudest frames**; loudest minus median |
# | Modulation spectrum | **For each band**, and **averaged over bands**; in four sub-bands |
# | Narrow lines | On a linear spectrum; **on a mel spectrum** |
# | Other summaries | Medians over 2 s segments; sixteen more, of which the best added 0.3 points |
# | Highest frequency | **7.0 kHz**, which resampling leaves alone; 7.2 to 8 kHz |
# | Top band of `peaks` | Kept; relative to its mean; **dropped** |
# | Distance | One Gaussian for each unit; **the nearest whitened clip**; the maximum norm |
# | Nearest clips in `rhythm` | 1 to 6; **5** |
# | Density normalisation | **None**; 4 or 16 neighbours; widths that only grow |
# | Covariance | Sample; within recordings; **within states, winsorised** |
# | Covariance of several units | **Separate** in `embedding`; **shared** in `gaussian` |
# | Floor on standard deviations | 0 to 0.5 dB; **0.15**, and **0.5** in `rhythm` |
# | Floor on the scale of a z-score | None; 0.03 to 0.2; **0.05** |
# | Gain tolerance | None; 3, **3.5** or 4 dB; level removed |
# | Background | Ignored; distance to other units subtracted; **part of `level` subtracted** |
# | Part of `level` subtracted | 0.15 to 0.5; **0.25**; by the correlation on held-out clips |
# | Scale of the distance | Raw; square root; **logarithm** |
# | Quantile of the short-clip correction | 0.5; 0.75; **0.9** |
# | Limits for corrupt training clips | Two sets |
# | High held-out scores | Kept; dropped; re-centred; **capped if novel**, at z = 2 to 3.5 |
# | Convolutions | 2-D, with and without pooling over frequency; **1-D over time** |
# | Stride of the first convolution | 1; **2** |
# | Crop length | 1 or **2 s** |
# | Mixup | Of every example; of half of them; **none** |
# | Classes | Units alone; 5 copies of each; **15 copies of each** |
# | Networks × steps | 1 to 3 × 400 to 1,500; 4 × 375; **1 × 750**; fewer steps on small sets |
# | Batch size, and learning rate | 32, 48 or **64**; 0.003 or **0.007** |
# | Network input | **Log-mel**; with modulation features |
# | What is embedded | The whole clip; **the mean of crops**; **all bands**, or all but the edges |
# | Layer that is compared | The pooled feature maps; **the embedding** |
# | Distance between embeddings | Cosine; **whitened** |
# | Reference clips of `embedding` | **Those that trained the network**; the held-out ones too |
# | Clips held out by the networks | The latest; **the earliest** |
# | Fusion of the views | Mean; soft maximum; norm; **maximum**; weighted; decorrelated |
# | Threshold | From the source domain; **the higher of the two domains'** |
# | Fusion of the two detectors | Mean; maximum; **soft maximum**, in five scalings |
# | Weights of the two detectors | **1:1**; 1:2; 1:3 |
# | Loudness as a third member | **None**; distance from the mean; from the three nearest levels |
#
# We also compared the layers and the pooling of [`pretrained`](pretrained.ipynb). One setting
# serves all machines, which limits how closely it can fit any one of them.
#
# ## What we found

# %% tags=["hide-input"]
say(headline.describe_complete_reports(differences))
for row in differences[differences.detector == "gaussian"].itertuples():
    role = "hold-out" if (row.dataset, row.machine_type) == caveat.HOLD_OUT else "development"
    where = f"On the {role} set ({row.machine})"
    say(verdict_sentence(row, "gaussian", "the baseline", where))
lowest, highest = 100 * results.auc[is_hold_out].agg(["min", "max"])
say(f"On the hold-out set, every detector's mean AUC is between {lowest:.0f} and {highest:.0f}.")

# %% [markdown]
# For a new machine, expect the hold-out result rather than the development result. It is still only
# one machine, so measure your own before you rely on any detector.
#
# ## Exercises
#
# ### 1. A second look (pencil)
#
# After reading the hold-out table, you change one setting of `gaussian`. Its official score on the
# bearing rises by 4 points. May you report the new score as a hold-out result?

# %% [markdown] tags=["solution"]
# No. You kept the change because of that score, so the bearing is now one of your development sets.
# Report it as such, and test the change on a machine that you have not yet scored.

# %% [markdown]
# ### 2. The harmonic mean (pencil)
#
# One detector has AUCs of 90% and 35% in the two domains, and a pAUC of 55%. Another has 60%, 60%
# and 55%. Rank them by the arithmetic mean of the three metrics, and by the official score. Which
# would you install on a machine whose operating conditions change?

# %% [markdown] tags=["solution"]
# The arithmetic means are 60.0 and 58.3, so the first wins. The official scores are
# $3 / (1/90 + 1/35 + 1/55) = 51.8$ and $3 / (2/60 + 1/55) = 58.2$, so the second wins. The harmonic
# mean is dominated by the lowest value. Install the second: in new conditions, the first ranks
# healthy clips above faulty ones.
