# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A learned embedding
#
# **We have no faults to train a classifier on. Can we train one on another task, so that it learns
# to respond to the machine and not to the factory?**
#
# The detector `embedding` trains a small network to tell machines apart, which needs only normal
# clips. The network maps each clip to a vector, its {term}`embedding`. A clip is flagged if its
# embedding is far from those of the training clips. Methods of this kind give many strong results
# on the challenge's data, such as those of {cite:t}`wilkinghoff2021`.
#
# - **Goals:** make a classification task from normal clips, even those of one machine; compute
#   mixup and an angular loss; turn a classifier into an anomaly detector.
# - **Prerequisites:** [Gaussians on five views](gaussian.ipynb), [the
#   autoencoder](../zhang2020/autoencoder.ipynb), and cross-entropy.
# - **Time:** about 40 minutes, and 35 for the exercises.

# %% tags=["parameters"]
machine_type = "slider"  # which machine type to study
dataset = ""  # such as "dcase2020"; empty takes the first that fits
data_dir = ""  # a directory of recordings; empty uses the simulated machines
profile = "quick"  # "quick" trains for 150 steps; "paper" trains for the default 750
output_dir = ""  # a directory for the figures and tables; empty writes none
subset = 100  # at most this many clips of each unit, split, domain and label; None takes all
shifts = [2, 5]  # copies are moved up and down by these numbers of mel bands; None for no shifts
speeds = [0.7, 1.4]  # copies are played at these speeds; None for no changes of speed
mixup = False  # whether to train on convex combinations of two examples
seed = 0  # for the initial weights and the crops

# %%
import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA

from asdlib import plots
from asdlib.course.checks import beyond as check
from asdlib.data import read_clip, select_official
from asdlib.detectors import LOGIT_SCALE, augment_crops, make
from asdlib.evaluation import per_domain, score_table
from asdlib.features import log_mel
from asdlib.notebook import Chapter, auc_table, caveat, compare, figure, listen_and_look, say
from asdlib.study import record, show_aucs, show_difference, show_variant_differences

chapter = Chapter("beyond", machine_type, dataset, data_dir, output_dir, subset)
chapter

# %% [markdown]
# ## A task that we have labels for
#
# An autoencoder must reconstruct everything in a clip, and much of a clip is factory noise. A
# classifier can be given a narrower task: *which {term}`unit`, or individual machine, is this?* The
# label is in the file's name. If the units have similar backgrounds, the background does not help,
# and the classifier must learn the fine detail of each machine's sound. We hope that a fault
# changes that same detail. A task that is solved only for the features that it teaches is called an
# {term}`auxiliary task`.
#
# Try the task yourself, on normal clips.

# %%
first_clips = chapter.train.groupby("unit").head(1).set_index("unit").sort_index()
listen_and_look(dict(first_clips.head(3).iterrows()), "A normal clip, by unit.", chapter.dataset)

# %% [markdown]
# ## More classes than machines
#
# With few units the task is too easy, and with one unit there is no task. So we make more classes
# from altered copies of each clip. A *frequency shift* moves the spectrogram up or down by a few
# bands, as if the machine had other resonances. A change of *speed* plays it faster or slower. The
# network trains on *crops*: two-second pieces, each from a random position in a clip.

# %% tags=["slide-embedding-classes"]
frames = torch.from_numpy(log_mel(read_clip(first_clips.iloc[0])))


def make_crop(shift, speed):
    """Make one training example, in which band b is the input's band b + shift."""
    torch.manual_seed(seed)  # so that all crops start at nearly the same time
    start, length = torch.tensor([[0]]), torch.tensor([[len(frames)]])
    return augment_crops(frames, start, length, torch.tensor([[shift]]), torch.tensor([[speed]]))[0]


copies = {
    "As recorded": make_crop(0, 1.0),
    "5 bands up": make_crop(-5, 1.0),
    "Speed 1.4": make_crop(0, 1.4),
}
copies["First two, mixed"] = 0.7 * copies["As recorded"] + 0.3 * copies["5 bands up"]
fig = plots.spectrograms({title: copy.numpy() for title, copy in copies.items()})
figure(fig, "Three classes made from one clip, and a mix of two of them.", chapter.provenance)

# %% [markdown]
# This resembles *data augmentation*, but has the opposite purpose. Augmentation gives an altered
# copy the original's label, and so teaches a network to *ignore* the alteration. Here every
# combination of unit, shift and speed is a **separate class**, so the network must *detect* the
# alteration. The copies have a flaw: a shift repeats the band at the edge of the spectrogram, and
# the network may recognise the shift from that edge alone.

# %%
detector = make("embedding", profile, shifts=shifts, speeds=speeds, mixup=mixup, random_state=seed)
all_shifts, all_speeds = detector.list_augmentations()
n_copies = len(all_shifts) * len(all_speeds)
say(
    f"Units × shifts × speeds = {len(first_clips)} × {len(all_shifts)} × {len(all_speeds)}, so "
    f"the network has {len(first_clips) * n_copies} classes to learn."
)

# %% [markdown]
# The figure's last panel shows {term}`mixup` {cite:p}`zhang2018`, which many systems of this kind
# add. It takes a weighted average of two examples $x_a$ and $x_b$, with a random weight $\lambda$
# between 0 and 1. It averages their labels in the same way. A label $y$ is *one-hot*: a vector with
# 1 for the example's class and 0 for every other.
#
# $$\begin{aligned}
# \tilde x &= \lambda x_a + (1 - \lambda) x_b, \\
# \tilde y &= \lambda y_a + (1 - \lambda) y_b .
# \end{aligned}$$
#
# With mixup, the network must estimate *how much* of each class is present. That should discourage
# it from mapping every clip of a unit to the same point, faulty clips included. It did not help on
# average over our development sets, so `embedding` **does not use it by default**, and $\tilde y$
# below is then just $y$.
#
# ## Embeddings on a sphere
#
# The network has four convolutional layers. Their filters slide along time, and each filter spans
# all the bands. They do not slide along frequency, because the same tone in another band is a
# different sound. The mean and the maximum over time, followed by a linear layer, reduce a crop to
# one vector. That vector is scaled to {term}`unit norm`, a Euclidean norm of 1, and is the
# embedding $e$.
#
# Each class $j$ has a learned centre $c_j$, also of unit norm. The {term}`inner product`
# $e \cdot c_j$ is therefore the cosine of the angle between the two. A softmax turns the cosines
# into class probabilities $p_j$, and the {term}`angular loss` is their cross-entropy:
#
# $$\begin{aligned}
# p_j &= \frac{\exp(s \, e \cdot c_j)}{\sum_k \exp(s \, e \cdot c_k)}, \\
# \mathcal L &= -\sum_j \tilde y_j \ln p_j .
# \end{aligned}$$
#
# The constant $s$ is the *logit scale*. Cosines lie between −1 and 1, so without it no probability
# could come close to 1. An ordinary classifier can reduce its loss by increasing the norm of its
# vectors. This one can only rotate them toward the correct centre, so similar sounds get nearby
# embeddings.

# %%
history = detector.fit(chapter.train).history_
network = detector.networks_[0]

fig, ax = plots.panels(height=2.4)
plots.loss_curves(
    ax, {"embedding": history.loss.rolling(10, min_periods=1).mean()}, "Training step"
)
ax.axhline(np.log(len(network.centres)), color=plots.GREY, ls=":", label="guessing the class")
ax.set(yscale="linear", ylim=(0, None))
ax.legend()
figure(
    fig, f"The angular loss, averaged over 10 steps, with s = {LOGIT_SCALE}.", chapter.provenance
)

# %% [markdown]
# The dotted line is the loss of giving every class the same probability, which is the logarithm of
# the number of classes.
#
# To check that the network has learned its task, we classify the test clips. A clip's embedding is
# the mean over its overlapping crops, and its predicted class is that of the nearest centre. The
# correct class is the clip's own unit, with no shift and no change of speed.


# %%
def embed_clips(clips):
    """Compute each clip's embedding, as (clips, width)."""
    features = (detector.describe(read_clip(clip)) for clip in clips.itertuples())
    return np.array([detector.embed(clip)[0] for clip in features])


test = chapter.test.fillna({"label": "unlabelled"})
test_embeddings = embed_clips(test)
centres = torch.nn.functional.normalize(network.centres).detach().numpy()
# Copy 0 is the unaltered one.
unit_index, copy_index = np.divmod((test_embeddings @ centres.T).argmax(1), n_copies)
predictions = test.assign(
    is_correct=first_clips.index[unit_index] == test.unit, is_unaltered=copy_index == 0
)
for label, rows in predictions.groupby("label"):
    say(
        f"Of {len(rows)} {label.replace('anomaly', 'faulty')} test clips, the network assigns "
        f"{rows.is_correct.sum()} to their own unit, and "
        f"{(rows.is_correct & rows.is_unaltered).sum()} of those to the class with no alteration."
    )

# %% [markdown]
# ## From classifier to detector
#
# We could flag every clip that is misclassified, but a faulty unit may still sound more like itself
# than like any other unit. So we discard the centres and keep the embedding. A clip is anomalous if
# its embedding is far from those of its unit's training clips.

# %% tags=["hide-input", "slide-embedding-space"]
sample = chapter.train.groupby(["unit", "domain"]).head(40)
train_embeddings, unit = embed_clips(sample), chapter.units[0]
train_mask, test_mask = (sample.unit == unit).to_numpy(), (test.unit == unit).to_numpy()

fig, (left, right) = plots.panels(2, height=3.3)
projected = PCA(2, random_state=0).fit_transform(train_embeddings)
for index, name in enumerate(first_clips.index):
    colour = ["#009E73", "#E69F00", plots.GREY, "black"][index % 4]
    left.plot(
        *projected[sample.unit == name].T, "osDv<>"[index % 6], color=colour, ms=3, label=name
    )
unit_pca = PCA(2, random_state=0).fit(
    np.vstack([train_embeddings[train_mask], test_embeddings[test_mask]])
)
right.plot(
    *unit_pca.transform(train_embeddings[train_mask]).T, "+", color=plots.GREY, label="training"
)
for label, rows in test[test_mask].groupby("label"):
    style = {"color": plots.get_colour(label), "ms": 4, "label": label}
    right.plot(*unit_pca.transform(test_embeddings[rows.index]).T, plots.MARKERS[label], **style)
for ax, title in {left: "Training clips", right: f"Close-up of {unit}"}.items():
    ax.set(title=title, xlabel="First component", ylabel="Second component")
    ax.legend(frameon=True)
caption = "Embeddings, projected on the first two principal components of each panel's points."
note = caveat.note_for(test.assign(detector="embedding"))
figure(fig, caption, chapter.provenance, note=note)

# %% [markdown]
# The figure shows only the first two {term}`principal components <PCA>`, the directions in which
# the points vary most, but the score uses every dimension. It is the score of [the last
# chapter](gaussian.ipynb), with the embedding as the view: the logarithm of the
# {term}`Mahalanobis distance` to the nearest training clip. There are two differences:
#
# - Each unit has its own covariance matrix.
# - The gain tolerance is applied before the network. A clip's mean level is moved toward the median
#   of its unit's training clips, by at most 3.5 dB.
#
# `gaussian` sets its thresholds by five-fold {term}`cross-validation`, which here would mean
# training five more networks. So we use {term}`hold-out validation`: one subset of the training
# clips is excluded from training, and its scores set the thresholds. That subset consists of whole
# recordings, or of consecutive clips.

# %%
scores = score_table(detector, chapter.test)

fig, (left, right) = plots.panels(2, width_ratios=[3, 2])
plots.score_distributions(left, scores, detector.thresholds_)
plots.roc_curves(right, scores)
caption = "The score of each test clip with its unit's threshold, and the ROC curve."
figure(fig, caption, chapter.provenance, note=note)

# %% [markdown]
# ## Does learning help?
#
# We compare the embedding with two detectors that use the same distance on fixed features: the mean
# spectrum alone, which is the `level` view, and the whole of `gaussian`.

# %%
gaussian = make("gaussian").fit(chapter.train)
references = {"gaussian: level alone": gaussian.members_["level"], "gaussian": gaussian}
tables = [score_table(reference, chapter.test, name) for name, reference in references.items()]
results = pd.concat([scores, *tables], ignore_index=True)

caption = f"Fixed features, and features learned in {len(history):,} steps ({profile} profile)."
auc_table(results, caption, note=note)
compare(results, "embedding", "gaussian: level alone", ("the embedding", "the mean spectrum"))
compare(results, "embedding", "gaussian", ("the embedding", "the gaussian detector"))

# %% [markdown]
# Learned features can help where a changing background hides the fault, and can do worse where a
# fixed view already shows it. This result is for one machine and one {term}`seed`, and the `quick`
# profile trains only briefly.
#
# The {term}`record` has fully trained networks on real recordings. Its {term}`ablation` changes one
# part at a time.

# %%
record_scores = record.load()
changes = ["no shifts", "no speeds", "with mixup", "two networks"]
headings = {f"embedding: {change}": change for change in changes}
caption = "The ablation on real recordings."
show_aucs(select_official(record_scores), ["gaussian", "embedding", *headings], caption)
caption = "Each variant minus the default embedding."
show_variant_differences(record_scores, headings, "embedding", caption)

# %% [markdown]
# A difference is not {term}`statistically significant` if its 95% {term}`confidence interval`
# includes zero. In that case these clips do not show that the part matters, however plausible the
# argument for it.
#
# A mean can also hide opposite effects. Here are the last two variants on one more machine, a fan
# with 1,000 training clips. The variant "two networks" averages the scores of two networks, and so
# needs twice the processor time.

# %%
fan_scores = record.load(record.COMPLETE).query("machine_type == 'fan'")
variants = ["embedding", "embedding: with mixup", "embedding: two networks"]
show_aucs(fan_scores, variants, "Two variants on a complete development set.")
seed_aucs = 100 * per_domain.metrics(fan_scores).groupby(["detector", "seed"]).auc.mean()
low, high = seed_aucs["embedding"].agg(["min", "max"])
say(f"The AUC of the default embedding ranges from {low:.1f} to {high:.1f} between its seeds.")

# %% [markdown]
# Mixup raises the mean AUC on this fan, and lowers it by more on the valve above. A second network
# changes little on any machine. The intervals in both AUC tables cover only the sampling of test
# clips, so weigh each difference against that range between seeds too. [A later
# chapter](hold_out.ipynb#variants-tried) lists all the variants that were tried on these
# recordings.
#
# ## What we found
#
# Normal clips are enough to train a classifier, and distances between its embeddings serve as
# anomaly scores. On real recordings, this is how they compare with frame-by-frame reconstruction
# and with fixed features:

# %% tags=["hide-input"]
show_difference(record_scores, "embedding", "baseline", ("the embedding", "the baseline"))
show_difference(record_scores, "embedding", "gaussian", ("the embedding", "the gaussian detector"))
say(caveat.CAVEAT)

# %% [markdown]
# For a machine that it was not tuned on, see [the hold-out test](hold_out.ipynb#the-hold-out-test).
#
# The network keeps the features that separate its classes, and may discard all others. That may let
# it ignore the factory, but it may discard the signs of a fault too. [The next
# chapter](ensemble.ipynb) tests whether combining it with `gaussian` does better than either.
#
# ## Exercises
#
# ### 1. A shortcut (pencil)
#
# You record four pumps, each in its own room with its own microphone. The network tells them apart
# perfectly within a few training steps. Why is that a bad sign? Do the shifted copies solve the
# problem?

# %% [markdown] tags=["solution"]
# The room identifies the unit, so the network need not use the pump's sound. It may then flag a
# change in the room and miss one in the pump. The copies make the task harder, but they shift the
# room's sound too, so a steady hum in the room can reveal the shift. The solution is to record
# differently, with backgrounds that vary within each unit and are shared between units.

# %% [markdown]
# ### 2. The angular loss (code)
#
# Compute $\mathcal L$ for one example in NumPy. `point` is a vector, and `centres` has a row for
# each class. Neither has been scaled to unit norm yet. `target` is the label $\tilde y$, which may
# be mixed, and `sharpness` is the logit scale $s$.


# %% tags=["exercise"]
def angular_loss(point, centres, target, sharpness):
    """Compute the angular loss of one embedding, given its mixed label."""
    raise NotImplementedError("Write angular_loss, then run the check.")


# %% [markdown] tags=["solution"]
# ```python
# def angular_loss(point, centres, target, sharpness):
#     cosines = centres @ point / (np.linalg.norm(centres, axis=1) * np.linalg.norm(point))
#     weights = np.exp(sharpness * cosines)
#     return -target @ np.log(weights / weights.sum())
# ```

# %% tags=["remove-output"]
check.angular_loss(angular_loss)

# %% [markdown]
# ### 3. An easier task (experiment)
#
# Train on the units alone, without altered copies. Predict the final loss, the number of clips
# assigned to their own unit, and the AUC. Which of them can tell you that the detector is good?
#
# ```sh
# papermill notebooks/beyond/embedding.ipynb out.ipynb -p shifts None -p speeds None
# ```

# %% [markdown] tags=["solution"]
# With few classes, expect a loss near zero, and most normal clips assigned to their
# own unit. Neither says anything about faults: an easy task can be solved with one or two features,
# and the embedding need keep no others. Only the AUC measures detection, and it may rise or fall.
# Compare its change with the confidence interval, and with the effect of another `seed`. With a
# single unit there is only one class, so `fit` raises an error.
