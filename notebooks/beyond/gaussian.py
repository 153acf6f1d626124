# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Gaussians on five views
#
# **Both reports score a clip frame by frame. How well can we do by summarising the whole clip
# first, and asking only whether that summary is unusual?**
#
# The detector `gaussian` summarises a clip in five ways. For each summary, it measures the distance
# to the nearest training clip, relative to how much normal clips vary. That amounts to placing a
# Gaussian distribution around each training clip, hence the name. The most unusual summary gives
# the score. There is no network, and fitting takes seconds. It is the detector that this book
# recommends, because [the slower alternative](ensemble.ipynb) is not significantly better.
#
# - **Goals:** choose summaries that reveal different faults; estimate a covariance from few clips,
#   some of them unusual; keep a change of gain or of clip length from raising an alarm.
# - **Prerequisites:** [the task](../zhang2020/task.ipynb), [domain
#   shift](../zhu2021/domain_shift.ipynb), and what a covariance matrix is.
# - **Time:** about 50 minutes, and 40 for the exercises.

# %% tags=["parameters"]
machine_type = "slider"  # which machine type to study
dataset = ""  # such as "dcase2020"; empty takes the first that fits
data_dir = ""  # a directory of recordings; empty uses the simulated machines
output_dir = ""  # a directory for the figures and tables; empty writes none
subset = 100  # at most this many clips of each unit, split, domain and label; None takes all
n_neighbours = 4  # the neighbours that set each width in the figure on local density

# %%
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf_shrinkage

from asdlib import plots
from asdlib.course.checks import beyond as check
from asdlib.data import read_clip
from asdlib.detectors import VIEW_OPTIONS, Neighbours, compute_residuals, compute_whitening, make
from asdlib.features import MODULATION_EDGES, VIEWS, clean, mel_frequencies
from asdlib.notebook import (
    ILLUSTRATION,
    Chapter,
    auc_table,
    caveat,
    figure,
    listen_and_look,
    say,
)
from asdlib.study import record, show_alarms, show_aucs, show_difference, show_variant_differences

chapter = Chapter("beyond", machine_type, dataset, data_dir, output_dir, subset)
chapter

# %% [markdown]
# ## Five views of a clip
#
# A single frame is mostly noise. *Pooling* the frames over time, for example by taking their mean,
# reduces the noise. But every kind of pooling misses something: a mean hardly changes for a single
# click. So we compute five summaries, all in decibels, and call them *views*.
#
# | View | What it measures | What it reveals |
# |---|---|---|
# | `level` | The mean of each {term}`log-mel` band | A change of timbre |
# | `peaks` | The mean of the loudest 0.5% of the frames in each band | Clicks and knocks |
# | `modulation` | How strongly each band's power fluctuates, at 12 rates | A rattle |
# | `tones` | How far each narrow band rises above the adjacent bands | A whine |
# | `rhythm` | `modulation`, averaged over the bands | A new beat, such as a misfire |
#
# The strength of fluctuation at each rate is called the {term}`modulation spectrum`. Averaging it
# over the bands reduces its noise, so `rhythm` can reveal a weak beat that all bands share.
#
# Listen first, and predict which view will tell these clips apart.

# %% tags=["slide-gaussian-sounds"]
unit = chapter.units[0]
sounds = {clip.label: read_clip(clip) for clip in map(chapter.example, ["normal", "anomaly"])}
listen_and_look(sounds, f"Test clips of {unit}.", chapter.dataset)

# %% [markdown]
# A sensitive detector also responds to the recorder, so we first remove three of its effects.
# `clean` trims digital silence from the ends of a clip, and subtracts any constant (DC) offset. The
# third effect is at the top of the spectrum, which converting the sample rate attenuates by an
# amount that depends on the software. So `level` and `tones` stop at 7 kHz, and `peaks` drops its
# top band. They can therefore miss a whine above 7 kHz.

# %%
unit_clips = chapter.train[chapter.train.unit == unit].head(60)
train_waveforms = [clean(read_clip(clip)) for clip in unit_clips.itertuples()]
train_views = {
    name: np.array([view(waveform) for waveform in train_waveforms]) for name, view in VIEWS.items()
}

# %% tags=["hide-input", "slide-views"]
fig, axes = plots.panel_grid(VIEWS, 2, columns=2)
for name, view in VIEWS.items():
    ax, test_views = axes[name], [view(clean(waveform)) for waveform in sounds.values()]
    values = np.array([*train_views[name], *test_views]) - train_views[name].mean(0)
    if name == "modulation":  # plot the band in which the last clip deviates most
        values = values[..., np.abs(values[-1]).max(0).argmax()]
    if name in ("modulation", "rhythm"):
        x = np.sqrt(MODULATION_EDGES[1:] * MODULATION_EDGES[:-1])
        ax.set(xlabel="Modulation rate (Hz)", xscale="log")
    else:
        x = mel_frequencies({"level": 128, "peaks": 32, "tones": 512}[name])[: values.shape[1]]
        ax.set(xlabel="Frequency (Hz)")
    train_values, test_values = values[: len(train_waveforms)], values[len(train_waveforms) :]
    ax.fill_between(
        x, train_values.min(0), train_values.max(0), color="#DDDDDD", label="training clips"
    )
    for label, curve in zip(sounds, test_values, strict=True):
        linestyle = "-" if label == "anomaly" else "--"
        ax.plot(x, curve, linestyle, lw=0.9, color=plots.get_colour(label), label=label)
    ax.set(title=f"{name}: {test_views[0].size} values", ylabel="dB from the mean")
fig.legend(*ax.get_legend_handles_labels(), loc="center", bbox_to_anchor=(0.78, 0.18))
caption = (
    f"The five views, against the range of {len(train_waveforms)} training clips of {unit}. For "
    "modulation, only the band that deviates most is shown."
)
figure(fig, caption, chapter.provenance)

# %% [markdown]
# Each value of a view is a *feature*. A curve that leaves the grey range is unusual. A curve that
# stays inside may be unusual too, because the range treats each feature separately, and the
# features are correlated.
#
# ## Distance relative to normal variation
#
# When the factory gets louder, all bands rise together. That is a large change in decibels, but a
# common one. When one band rises alone, the change is small but rare. The
# {term}`Mahalanobis distance` allows for this. It measures the difference between two vectors in
# standard deviations of the normal clips, whose covariance matrix is $\Sigma$:
#
# $$\begin{aligned}
# d(x, y)^2 &= (x - y)^\top \Sigma^{-1} (x - y) \\
# &= \lVert W^\top (x - y) \rVert^2 .
# \end{aligned}$$
#
# The density of a Gaussian distribution depends only on this distance from its mean. $W$ is any
# matrix with $W W^\top = \Sigma^{-1}$, and multiplying by it is called {term}`whitening`. Whitened
# features are uncorrelated and have variance 1, so their Euclidean distance is the Mahalanobis
# distance.

# %%
rng = np.random.default_rng(0)
samples = rng.multivariate_normal([0, 0], [[4, 3.8], [3.8, 4]], 200)
probes = {"all louder": np.array([3.5, 3.5]), "one band louder": np.array([0, 2.5])}
transforms = {"Two bands, in dB": np.eye(2), "Whitened": compute_whitening(samples)}

# %% tags=["hide-input", "slide-mahalanobis"]
fig, axes = plots.panels(2, height=3.3)
for ax, (title, matrix) in zip(axes, transforms.items(), strict=True):
    ax.plot(*(samples @ matrix).T, ".", ms=3, color=plots.get_colour("normal"))
    for (name, probe), style in zip(probes.items(), ["ks", "C1^"], strict=True):
        ax.plot(*probe @ matrix, style, label=f"{name}: {np.linalg.norm(probe @ matrix):.1f}")
    ax.set(title=title, xlim=(-7, 7), ylim=(-7, 7), aspect="equal")
    ax.legend(loc="lower right")
figure(fig, "Synthetic clips, and two new ones with their distances from the mean.", ILLUSTRATION)

# %% [markdown]
# ## Which variation is normal?
#
# A change counts for little along a direction in which the training clips vary widely. That is a
# risk, because two things can inflate the *sample covariance*, the usual estimate of $\Sigma$:
#
# - **Another {term}`operating state`**, such as a second speed. The gap between the two states
#   counts as variation, although the machine never produces the sounds in between.
# - **An {term}`outlier`**, such as a clip in which a door slams. Variance is a mean of squares, so
#   one extreme clip can dominate it.
#
# A fault that changes the same bands then gets a small distance. So we estimate $\Sigma$ from
# {term}`residuals <residual>`: each clip's deviation from a typical clip of its *own* state.
#
# 1. From each clip, subtract the median of the training clips.
# 2. A clip that lies far from that median belongs to another state. For such a clip, subtract its
#    {term}`nearest neighbour`, the closest other clip, instead. "Far" means more than five times
#    the typical (median) distance from a clip to its nearest neighbour.
# 3. Find the median norm of the residuals, and scale every longer residual down to that norm.
#    Limiting extreme values in this way is called {term}`winsorising`.
#
# Here are the three steps for the `level` view.

# %%
vectors = train_views["level"].astype(float)
residuals = vectors - np.median(vectors, axis=0)

pair_distances = cdist(vectors, vectors)
np.fill_diagonal(pair_distances, np.inf)
is_other_state = np.linalg.norm(residuals, axis=1) > 5 * np.median(pair_distances.min(1))
residuals[is_other_state] = (vectors - vectors[pair_distances.argmin(1)])[is_other_state]

norms = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
residuals *= np.minimum(1, np.median(norms) / norms)
np.testing.assert_allclose(residuals, compute_residuals(vectors), atol=1e-6)

# %% [markdown]
# To see the effect, we alter the training clips. For another state, we raise the upper half of the
# bands by 20 dB in a sixth of the clips. For an outlier, we raise them by 40 dB in one clip. We
# then imitate a fault by raising the same bands in a test clip, by up to 10 dB.

# %%
n_clips, n_bands = vectors.shape
is_upper_band = np.arange(n_bands) >= n_bands // 2
training_sets = {
    "as recorded": vectors,
    "with another state": vectors + 20 * np.outer(np.arange(n_clips) < n_clips / 6, is_upper_band),
    "with one outlier": vectors + 40 * np.outer(np.arange(n_clips) == 0, is_upper_band),
}
estimators = {
    "Sample covariance": lambda train: compute_whitening(train - train.mean(0)),
    "Within-state covariance": lambda train: compute_whitening(compute_residuals(train)),
}
test_vector = VIEWS["level"](clean(next(iter(sounds.values()))))
rises = np.linspace(0, 10, 21)
faulty_vectors = test_vector + np.outer(rises, is_upper_band)

# %% tags=["hide-input"]
fig, axes = plots.panels(2, height=2.9, sharey=True)
for ax, (title, estimate_whitening) in zip(axes, estimators.items(), strict=True):
    for (name, train), linestyle in zip(training_sets.items(), ["-", "--", ":"], strict=True):
        matrix = estimate_whitening(train)
        distances = cdist(faulty_vectors @ matrix, train @ matrix).min(1)
        ax.plot(rises, distances / distances[0], linestyle, label=name)
    ax.set(title=title, xlabel="Rise of the upper bands (dB)")
axes[0].set(ylabel="Relative distance", ylim=(0, None))
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
caption = (
    "The distance from a test clip to the nearest training clip, relative to its value with no "
    "rise, for three training sets. A flat curve means that the fault is missed."
)
figure(fig, caption, chapter.provenance, note="synthetic changes added")

# %% [markdown]
# With the sample covariance, a few altered training clips flatten the curve. With the within-state
# covariance, the distance keeps growing with the fault. It grows more slowly than without the
# altered clips, because a winsorised residual still adds some variance in its own direction.
#
# ## Fewer clips than features
#
# The residuals of $n$ clips span at most $n$ directions. With more features than that, the
# estimated covariance is *singular*: it has zero variance in the remaining directions, and no
# inverse. Every new clip would be infinitely far away.
#
# The remedy is {term}`shrinkage`. We divide each feature by its standard deviation, and move the
# resulting correlation matrix $R$ part of the way to the identity matrix $I$:
#
# $$R_\lambda = (1 - \lambda) R + \lambda I .$$
#
# No direction now has a variance below $\lambda$. {cite:t}`ledoit2004` give a formula for the
# $\lambda$ that minimises the expected squared error. It needs only the training clips, so there is
# no {term}`hyperparameter` to tune. We also give each standard deviation a lower limit, `min_std`.
# Otherwise an inaudible change would count as large in a feature that hardly varied in training.

# %%
min_std = VIEW_OPTIONS["level"]["min_std"]
std = np.hypot(residuals.std(0), min_std) + 1e-3
scaled = residuals / std
correlation = scaled.T @ scaled / n_clips
shrinkage = max(ledoit_wolf_shrinkage(scaled, assume_centered=True), 0.01)
shrunk = (1 - shrinkage) * correlation + shrinkage * np.eye(n_bands)
whitening = np.linalg.cholesky(np.linalg.inv(shrunk)) / std[:, None]

# %% tags=["hide-input", "slide-shrinkage"]
fig, ax = plots.panels(height=2.5)
for name, matrix, linestyle in [("as estimated", correlation, "--"), ("shrunk", shrunk, "-")]:
    variances = np.linalg.eigvalsh(matrix)[::-1].clip(1e-5)
    ax.plot(np.arange(1, len(variances) + 1), variances, linestyle, label=name)
ax.set(xlabel="Direction, by variance", ylabel="Variance", yscale="log", ylim=(1e-4, None))
ax.legend()
caption = (
    f"The eigenvalues of R for the level view of {n_clips} clips, before and after shrinkage "
    f"with λ = {shrinkage:.2f}."
)
figure(fig, caption, chapter.provenance)

# %% [markdown]
# The library combines the residuals of all of a machine type's {term}`units <unit>`, so its one
# covariance matrix is estimated from more clips.
#
# ## A Gaussian around every clip
#
# Normal clips seldom form one cluster. A machine has several operating states, and a
# {term}`target domain` may have three training clips beside a thousand from the source domain. A
# single Gaussian would treat those three as anomalies. So we centre a Gaussian on *every* training
# clip $x_i$, give it a width $w_i$, and score a new clip $x$ by the closest one:
#
# $$s(x) = \log \min_i \frac{d(x, x_i)}{w_i} .$$
#
# The logarithm makes the scores of normal clips more nearly symmetric. `gaussian` sets every width
# $w_i$ to 1, so the score depends only on the distance to the nearest neighbour. (For `rhythm`,
# whose 12 features give a noisy distance, it takes the root mean square over the five nearest.)
#
# Equal widths favour dense regions, where a neighbour is always close.
# {term}`Local-density normalisation <local-density normalisation>` instead sets $w_i$ to the mean
# distance from $x_i$ to its own $k$ nearest neighbours, so that an isolated clip covers a wider
# region {cite:p}`wilkinghoff2025`. The figure compares the three scores.


# %%
def sample_domains(n_source, n_target):
    """Sample synthetic normal clips from the source and target domains."""
    return rng.normal([0, 0], 1, (n_source, 2)), rng.normal([7, 4], 1, (n_target, 2))


train_points = np.vstack(sample_domains(150, 3))
test_source, test_target = sample_domains(300, 300)
units = np.full(len(train_points), "one")
equal_widths = Neighbours(train_points, units, None)
local_density = Neighbours(train_points, units, n_neighbours)
mean = train_points.mean(0)
sample_whitening = compute_whitening(train_points - mean)
rules = {
    "One Gaussian": lambda x: np.linalg.norm((x - mean) @ sample_whitening),
    "Equal widths": lambda x: equal_widths.score(x, "one"),
    "Local density": lambda x: local_density.score(x, "one"),
}

# %% tags=["hide-input"]
grid = np.stack(np.meshgrid(np.linspace(-4, 12, 70), np.linspace(-4, 9, 55)), axis=-1)
fig, axes = plots.panels(3, height=2.5)
for ax, (name, rule) in zip(axes, rules.items(), strict=True):
    threshold = np.quantile([rule(x) for x in test_source], 0.9)
    flagged_fraction = np.mean([rule(x) > threshold for x in test_target])
    margins = np.apply_along_axis(rule, 2, grid) - threshold
    ax.contourf(grid[..., 0], grid[..., 1], margins, levels=[-99, 0], colors=["#CFE6F5"])
    ax.plot(*train_points[:-3].T, ".", ms=2, color=plots.get_colour("normal"))
    ax.plot(*train_points[-3:].T, "ks", ms=4)
    ax.set(title=name, xlabel=f"{flagged_fraction:.0%} of normal target\nclips are flagged")
    ax.set(xticks=[], yticks=[])
caption = (
    "The shaded region counts as normal, with a threshold that flags 10% of normal source clips. "
    "The squares are the target domain's three training clips."
)
figure(fig, caption, ILLUSTRATION)

# %% [markdown]
# The middle panel is the default. It accepts only the target clips that lie close to one of the
# three training clips, so most of a widely spread target domain is still flagged. Local density, on
# the right, accepts more of that domain. But it also accepts any fault in the wider region, and a
# single outlier in training creates such a region. Without labelled faults we would never notice
# those misses, so local density is **off by default**. Instead, if the target domain has at least
# five training clips, the detector computes [a second
# threshold](transfer.ipynb#a-shift-on-real-recordings) from them, and uses the higher of the two.
#
# ## A change of gain
#
# Moving the microphone, or adjusting its amplifier, multiplies the waveform by a constant, the
# *gain*. In decibels, that adds the same number $g$ to every feature of `level` and `peaks`. (The
# other three views measure differences, so they do not change.) If the training clips all had the
# same gain, even a small $g$ gives a large distance.
#
# Ignoring the gain altogether would hide a fault that makes the whole machine louder. So the
# detector has a *gain tolerance*: before it measures each distance, it subtracts the gain that
# makes the distance smallest, up to ±3.5 dB. With $\mathbf 1$ for a vector of ones,
#
# $$d_i = \min_{|g| \le 3.5} d(x - g \mathbf 1, \, x_i) .$$
#
# The best $g$ is a least-squares fit of one coefficient, limited to that range. This completes the
# distance for one view, so we check our steps against the library's class `Neighbours`.


# %%
def compute_distance(vector, gain_tolerance):
    """Compute the distance to the nearest training clip, after removing the best allowed gain."""
    differences = (vector - vectors) @ whitening
    direction = np.ones(n_bands) @ whitening  # the whitened effect of adding 1 dB
    best_gains = differences @ direction / (direction @ direction)
    allowed_gains = best_gains.clip(-gain_tolerance, gain_tolerance)
    return np.linalg.norm(differences - np.outer(allowed_gains, direction), axis=1).min()


gain_tolerance, gains = VIEW_OPTIONS["level"]["gain_tolerance"], np.linspace(-12, 12, 97)
with_tolerance = [compute_distance(test_vector + gain, gain_tolerance) for gain in gains]
without_tolerance = [compute_distance(test_vector + gain, 0) for gain in gains]

neighbours = Neighbours(vectors, np.full(n_clips, unit), None, **VIEW_OPTIONS["level"])
library_distances = [neighbours.compute_distances(test_vector + gain, unit).min() for gain in gains]
np.testing.assert_allclose(with_tolerance, library_distances, rtol=1e-5, atol=1e-4)

# %% tags=["hide-input"]
fig, ax = plots.panels(height=2.5)
ax.axvspan(-gain_tolerance, gain_tolerance, color=plots.GREY, alpha=0.15, lw=0)
ax.plot(gains, without_tolerance, "--", label="without tolerance")
ax.plot(gains, with_tolerance, label="with tolerance")
ax.set(xlabel="Gain applied to the test clip (dB)", ylabel="Distance")
ax.legend(loc="upper center")
caption = f"One test clip's distance in the level view. The shaded range is ±{gain_tolerance} dB."
figure(fig, caption, chapter.provenance)

# %% [markdown]
# The tolerance has a cost: a fault whose only effect is to make the machine up to 3.5 dB louder or
# quieter is missed.
#
# ## The most unusual view
#
# We now have five scores, each on its own scale. We convert each to a {term}`z-score`: the number
# of standard deviations by which it exceeds the mean score of normal clips. The mean and the
# standard deviation come from the training clips' {term}`out-of-fold` scores. The standard
# deviation has a lower limit of 0.05, which on this logarithmic scale is a 5% change in distance.
#
# A fault often shows in only one view, and averaging would dilute it. So we take the **largest**
# z-score.
#
# The five z-scores are correlated on normal clips, because an unusual background noise raises them
# all. The `level` view responds most to the background, so we subtract a quarter of its z-score,
# if that is positive:
#
# $$S = \max_v z_v - 0.25 \max(z_\text{level}, 0) .$$
#
# This is the *background correction*. A knock that shows only in `peaks` keeps its full score, and
# a clip with a noisy background loses up to a quarter of its score. The cost is that a fault that
# shows only in `level` loses a quarter too.

# %%
detector = make("gaussian").fit(chapter.train)
test = chapter.test.assign(seed=0)
test_features = [detector.describe(read_clip(clip)) for clip in test.itertuples()]


def score_test_clips(model, features):
    """Compute the score of each test clip from its features."""
    return np.array([model.score_clip(*pair) for pair in zip(features, test.unit, strict=True)])


z = {
    view: member.standardise(
        score_test_clips(member, [clip[view] for clip in test_features]), test.unit
    )
    for view, member in detector.members_.items()
}
background = detector.background_weight * np.maximum(z["level"], 0)
scores = test.assign(detector="gaussian", score=np.max(list(z.values()), axis=0) - background)
library_scores = score_test_clips(detector, test_features)
np.testing.assert_allclose(scores.score, library_scores)

# %% tags=["hide-input", "slide-view-scores"]
by_view = pd.concat([test.assign(view=view, score=z[view]) for view in z], ignore_index=True)
fig, (left, right) = plots.panels(2, height=3.1, sharey=True)
plots.score_distributions(left, by_view, by="view")
plots.score_distributions(right, scores, detector.thresholds_)
left.set(ylabel="z-score")
left.tick_params(axis="x", rotation=30)
right.set(ylabel="")
caption = "Left: each test clip's z-score in each view. Right: its score S, by unit."
figure(fig, caption, chapter.provenance, note=caveat.note_for(scores))

# %% [markdown]
# ## Clips that are shorter than usual
#
# The variance of a mean over $T$ frames is proportional to $1 / T$. So a short clip's summary lies
# further from every training clip, even when the machine is healthy. We can measure this effect on
# the training clips. For each one, take the squared distance between its summary and that of its
# first half. Let $h$ be the 0.9 quantile of these values, or three times their median if that is
# smaller. It estimates how much halving a clip adds to a squared distance.
#
# If the training clips have $T_0$ frames, shortening a clip to $T$ frames adds about
# $h (T_0 / T - 1)$, which is $h$ for half a clip. We subtract this correction $c$, but keep at
# least a tenth of each squared distance:
#
# $$\begin{aligned}
# c &= h \max(0, \; T_0 / T - 1), \\
# \tilde d_i^2 &= \max(d_i^2 - c, \; d_i^2 / 10) .
# \end{aligned}$$
#
# The score uses $\tilde d_i$ in place of $d_i$. For a clip of the usual length or longer, $c = 0$
# and nothing changes. To test the correction, we cut some test clips in half.

# %%
sample = test[test.domain == "source"].groupby(["unit", "label"], dropna=False).head(15)
decisions = []
for clip in sample.itertuples():
    full_length, waveform = test_features[clip.Index], read_clip(clip)
    half = detector.describe(waveform[: len(waveform) // 2])
    # Giving a half clip the full length turns the correction off.
    uncorrected = {view: half[view]._replace(length=full_length[view].length) for view in half}
    threshold = detector.thresholds_[clip.unit]
    decisions.append(
        [detector.score_clip(x, clip.unit) > threshold for x in (full_length, uncorrected, half)]
    )

labels = sample.label.fillna("unlabelled")
for label, flags in reversed(list(pd.DataFrame(decisions, sample.index).groupby(labels))):
    say(
        f"At full length, the detector flags {flags[0].sum()} of {len(flags)} "
        f"{label.replace('anomaly', 'faulty')} clips. When they are cut in half, it flags "
        f"{flags[1].sum()} without the correction and {flags[2].sum()} with it."
    )

# %% [markdown]
# The correction is larger than most clips need, so it can also hide a faint fault in a short clip.
# Where you can, make the test clips as long as the training clips.
#
# ## Does each part help?
#
# An {term}`ablation` removes or replaces one part of a method, to measure what that part
# contributes. We begin with each view alone, on this machine.

# %%
variants = {f"gaussian: {view} alone": z[view] for view in z}
tables = [test.assign(detector=name, score=values) for name, values in variants.items()]
results = pd.concat([scores, *tables], ignore_index=True)
auc_table(results, "The detector, and each view alone.", note=caveat.note_for(results))

# %% [markdown]
# One machine cannot justify five views. The {term}`record`, the book's saved scores on real
# recordings, has the same ablation and two more. Look for a view that is best on one machine and
# poor on another. Without labelled faults, we could not know which view to choose.

# %%
record_scores, with_density = record.load(), "gaussian: local density"
names = [*variants, "gaussian: no background correction", with_density]
show_aucs(record_scores, ["gaussian", *names], "The detector and its variants on real recordings.")
headings = {name: name.removeprefix("gaussian: ") for name in names}
caption = "Each variant minus the default detector."
show_variant_differences(record_scores, headings, "gaussian", caption)

# %% [markdown]
# An AUC does not depend on the threshold. So we also compare the two kinds of width by their
# {term}`false-positive rate`, the fraction of normal clips flagged, and their {term}`recall`, the
# fraction of faulty clips flagged.

# %%
headings = {"gaussian": "Equal widths (default) †", with_density: "Local density †"}
caption = "Each kind of width, with thresholds set for a false-positive rate of 10%."
show_alarms(record_scores, headings, caption)

# %% [markdown]
# ## What we found
#
# Summaries of whole clips make a complete detector: five views, a covariance of the variation
# within an operating state, and the distance to the nearest training clip. Here is how it compares
# with the challenge's {term}`baseline`, an autoencoder that scores frame by frame.

# %% tags=["hide-input"]
show_aucs(record_scores, ["gaussian", "baseline"], "Clip summaries against frame-by-frame scores.")
show_difference(record_scores, "gaussian", "baseline", ("the gaussian detector", "the baseline"))
say(caveat.CAVEAT)

# %% [markdown]
# On a machine that it was not tuned on, `gaussian` is not significantly different from the
# baseline. [A later chapter](hold_out.ipynb) reports that test, and lists the variants that we
# tried.
#
# `gaussian` responds to *any* change that its views can show, including a new noise in the factory.
# [The next chapter](embedding.ipynb) tries to train a network that responds to the machine alone.
#
# ## Exercises
#
# ### 1. The cost of five views (pencil)
#
# Suppose that the five z-scores of a normal clip are independent, each with a standard Gaussian
# distribution. Each exceeds 1.28 with probability 0.1. How often does their maximum exceed 1.28?
# What must the detector do about it?

# %% [markdown] tags=["solution"]
# With probability $1 - 0.9^5 = 0.41$. The maximum needs a threshold of its own. Here that is 2.04,
# because each z-score stays below 2.04 with probability $0.9^{1/5}$. Real views are correlated, so
# the library estimates the threshold from the maxima of held-out clips. Every added view raises it,
# so a fault that shows in only one view must be stronger to be flagged.

# %% [markdown]
# ### 2. A shrunk distance (code)
#
# The features are already divided by their standard deviations, and `x` is measured from the mean.
# Shrink `correlation` with $\lambda$ equal to `share`, and return the Mahalanobis distance of `x`
# from zero.


# %% tags=["exercise"]
def shrunk_distance(x, correlation, share):
    """Compute the Mahalanobis distance of `x` from zero, under the shrunk matrix."""
    raise NotImplementedError("Write shrunk_distance, then run the check.")


# %% [markdown] tags=["solution"]
# ```python
# def shrunk_distance(x, correlation, share):
#     shrunk = (1 - share) * correlation + share * np.eye(len(x))
#     return np.sqrt(x @ np.linalg.solve(shrunk, x))
# ```

# %% tags=["remove-output"]
check.shrunk_distance(shrunk_distance)

# %% [markdown]
# ### 3. Widths by density (code)
#
# `clips` holds whitened training vectors, one in each row. Return $\min_i d(x, x_i) / w_i$, where
# $w_i$ is the mean distance from $x_i$ to the `k` nearest *other* training clips.


# %% tags=["exercise"]
def density_distance(x, clips, k):
    """Compute the minimum over training clips of the distance to `x` divided by the width."""
    raise NotImplementedError("Write density_distance, then run the check.")


# %% [markdown] tags=["solution"]
# ```python
# def density_distance(x, clips, k):
#     between = np.linalg.norm(clips[:, None] - clips, axis=2)
#     widths = np.sort(between, axis=1)[:, 1 : k + 1].mean(1)  # column 0 is the clip itself
#     return np.min(np.linalg.norm(clips - x, axis=1) / widths)
# ```

# %% tags=["remove-output"]
check.density_distance(density_distance)

# %% [markdown]
# ### 4. Another machine (experiment)
#
# Predict which view will do best on a valve, which clicks, and on a fan, which hums. Then run both.
# May you keep the best view for each machine, and report its AUC?
#
# ```sh
# papermill notebooks/beyond/gaussian.ipynb out.ipynb -p machine_type valve
# ```

# %% [markdown] tags=["solution"]
# The physics suggests `peaks` or `modulation` for the valve, and `tones` or `level` for the fan.
# But a view must reveal the *fault*, which need not sound like the machine: a valve can leak with a
# steady hiss, and a fan can knock. Keeping the best view uses test labels, which a new machine does
# not have, and [inflates the result](selection.ipynb). The maximum over views needs no such choice.
