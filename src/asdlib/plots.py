"""The book's plots. Colours are from the Okabe-Ito and Tol sets, which suit colour-blind readers.

Importing this module sets the style. Functions draw on the axes that they are given::

    fig, (left, right) = plots.panels(2)
    plots.score_distributions(left, scores)
    plots.roc_curves(right, scores)

Text is never read as TeX, so that any machine name can be drawn. Write symbols in Unicode: ν, β.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike
lazy from sklearn.metrics import roc_curve

lazy from asdlib.data.audio import SAMPLE_RATE
lazy from asdlib.detectors.naming import get_method_name
lazy from asdlib.features import mel_frequencies
lazy from asdlib.features.framing import HOP

GREY = "#777777"
COLOURS = {
    "baseline": "#555555",
    "dictionary": "#E69F00",
    "autoencoder": "#56B4E9",
    "mixture": "#009E73",
    "ganomaly": "#CC79A7",
    "gaussian": "#999933",
    "embedding": "#882255",
    "ensemble": "#332288",
    "pretrained": "#44AA99",
    "normal": "#0072B2",
    "anomaly": "#D55E00",
}
MARKERS = {"normal": "o", "anomaly": "^", "unlabelled": "s"}
DASHES = ["-", "--", ":", "-."]
WIDTH = 7.5  # inches: the width of the book's text

plt.style.use(
    {
        "axes.prop_cycle": "cycler(color=['#0072B2', '#D55E00', '#009E73', '#CC79A7', '#E69F00'])",
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "axes.titley": 1.0,  # finding it would measure every tick label again
        "figure.constrained_layout.use": True,
        "figure.figsize": (WIDTH, 2.8),
        "font.size": 9.5,
        "image.cmap": "cividis",
        "legend.fontsize": 8.5,
        "legend.frameon": False,
        "text.hinting": "no_hinting",  # at 150 dpi it looks the same, and text is drawn faster
        "text.parse_math": False,
    }
)


def get_colour(name: str) -> str:
    """Look up the fixed colour of a method or label. A variant has its method's colour.

    Example:
        >>> get_colour("dictionary: sparse") == get_colour("dictionary(nu=0.2)") != GREY
        True
    """
    return COLOURS.get(get_method_name(name), GREY)


def panels(columns: int = 1, rows: int = 1, height: float = 2.8, **options: Any) -> tuple[Any, Any]:
    """Make a figure as wide as the page and ``height`` inches high, as ``plt.subplots`` does."""
    return plt.subplots(rows, columns, figsize=(WIDTH, height), **options)


def panel_grid(
    titles: Iterable[str], row_height: float, columns: int = 3, **options: Any
) -> tuple[Figure, dict[str, Axes]]:
    """Make a figure with one panel for each distinct title, in rows of ``row_height`` inches."""
    titles = list(dict.fromkeys(titles))
    rows = -(-len(titles) // columns)
    fig, axes = panels(min(columns, len(titles)), rows, row_height * rows, squeeze=False, **options)
    for ax in axes.flat[len(titles) :]:
        ax.remove()
    for ax, title in zip(axes.flat, titles, strict=False):
        ax.set_title(title)
        ax.tick_params(labelbottom=True)
    return fig, dict(zip(titles, axes.flat, strict=False))


def compute_frequency_ticks(bands: int) -> dict[int, float]:
    """Map tick frequencies in Hz to fractional indices among ``bands`` mel bands."""
    centres = mel_frequencies(bands)
    ticks = [hertz for hertz in (250, 1000, 2000, 4000, 7000) if centres[0] <= hertz <= centres[-1]]
    return dict(zip(ticks, np.interp(ticks, centres, range(bands)), strict=True))


def compute_level_range(log_mels: Iterable[np.ndarray]) -> tuple[float, float]:
    """Compute the limits, in dB, of one colour scale for several spectrograms."""
    low, high = np.percentile(np.concatenate([log_mel.ravel() for log_mel in log_mels]), [1, 99.9])
    return low, high


def spectrogram(
    ax: Axes, log_mel: np.ndarray, title: str = "", hop: int = HOP, **options: Any
) -> AxesImage:
    """Draw (frames, bands) values against seconds and Hz. ``options`` go to ``imshow``.

    ``hop`` is the number of samples from one frame to the next.

    Returns:
        The image, for ``fig.colorbar(image, label="dB")``.
    """
    frames, bands = log_mel.shape
    extent = (0, frames * hop / SAMPLE_RATE, -0.5, bands - 0.5)
    options = {"cmap": "magma", "interpolation": "none", **options}
    image = ax.imshow(log_mel.T, origin="lower", aspect="auto", extent=extent, **options)
    ticks = compute_frequency_ticks(bands)
    ax.set_yticks(list(ticks.values()), map(str, ticks))
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", title=title)
    return image


def spectrograms(log_mels: Mapping[str, np.ndarray], height: float = 2.6, hop: int = HOP) -> Figure:
    """Draw titled spectrograms on one decibel scale, up to four in a row of ``height`` inches."""
    columns = len(log_mels) if len(log_mels) <= 4 else 3
    fig, axes = panel_grid(log_mels, height, columns, sharey=True)
    low, high = compute_level_range(log_mels.values())
    for title, ax in axes.items():
        image = spectrogram(ax, log_mels[title], title, hop, vmin=low, vmax=high)
        ax.label_outer()
    fig.colorbar(image, ax=list(axes.values()), label="Level (dB)", pad=0.02)
    return fig


def score_distributions(
    ax: Axes,
    scores: pd.DataFrame,
    thresholds: Mapping[str, float] | None = None,
    by: str = "unit",
) -> None:
    """Draw one detector's score for every clip, by label, in a column for each value of ``by``.

    ``thresholds`` (``detector.thresholds_``) adds a line across each column. The more clips there
    are, the smaller their markers, so that the density still shows.
    """
    groups = sorted(set(scores[by]))
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(scores))
    x = np.searchsorted(groups, scores[by]) + jitter
    size = np.clip(60 / np.sqrt(len(scores)), 1.2, 4)
    labels = scores.label.fillna("unlabelled").to_numpy()
    for label, shift in {"normal": -0.2, "anomaly": 0.2, "unlabelled": 0}.items():
        if (rows := labels == label).any():
            style: dict[str, Any] = {"color": get_colour(label), "ms": size, "mew": 0}
            points = x[rows] + shift, scores.score[rows]
            ax.plot(*points, MARKERS[label], label=label, alpha=0.75, **style)
    if thresholds is not None:
        positions = np.arange(len(groups))
        levels = [thresholds[group] for group in groups]
        ax.hlines(
            levels, positions - 0.42, positions + 0.42, color="black", lw=1, label="threshold"
        )
    ax.set_xticks(range(len(groups)), groups, rotation=30 if len(groups) > 5 else 0)
    ax.set(xlabel=by.capitalize(), ylabel="Anomaly score")
    spacing = {"columnspacing": 0.8, "handletextpad": 0.3, "markerscale": 4 / size}
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, **spacing)


def roc_curves(ax: Axes, scores: pd.DataFrame) -> None:
    """Draw each detector's ROC curve, averaged over units and domains, with the pAUC range shaded.

    Units are averaged and not pooled, as their scores need not share a scale.
    """
    fpr_grid = np.linspace(0, 1, 201)
    used_colours: list[str] = []
    for name, rows in scores.dropna(subset="label").groupby("detector", sort=False):
        curves = [
            np.interp(fpr_grid, *roc_curve(cell.label == "anomaly", cell.score)[:2])
            for _, cell in rows.groupby(["dataset", "machine_type", "unit", "domain", "seed"])
            if cell.label.nunique() == 2
        ]
        if curves:
            colour = get_colour(str(name))
            line_style = DASHES[used_colours.count(colour) % len(DASHES)]
            ax.plot(
                [0, *fpr_grid], [0, *np.mean(curves, axis=0)], line_style, color=colour, label=name
            )
            used_colours.append(colour)
    ax.axvspan(0, 0.1, color=GREY, alpha=0.15, lw=0)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6)
    ax.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(0, 1), ylim=(0, 1.02))
    if used_colours:
        ax.legend(loc="lower right", frameon=True, edgecolor="none")
    else:
        ax.text(0.5, 0.6, "needs normal and\nanomalous test labels", ha="center")


def intervals(
    ax: Axes,
    names: Sequence[str] | pd.Series | pd.Index,
    values: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    label: str = "AUC (%)",
    reference: float | None = 50,
) -> None:
    """Draw a dot and an interval for each method, top to bottom, and a line at ``reference``."""
    rows, colours = np.arange(len(names)), [get_colour(name) for name in names]
    ax.hlines(rows, low, high, color=colours, lw=2)
    ax.scatter(values, rows, color=colours, zorder=3)
    if reference is not None:
        ax.axvline(reference, color=GREY, lw=0.8, ls=":")
    ax.set_yticks(rows, list(names))
    ax.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))


def interval_grid(
    tables: Mapping[str, pd.DataFrame], names: Sequence[str], columns: int = 3, **options: Any
) -> tuple[Figure, dict[str, Axes]]:
    """Draw ``intervals`` in percent, in a titled panel for each table.

    Args:
        tables: By title, fractions in ``auc``, ``auc_low`` and ``auc_high``, indexed by name.
        names: The rows of every panel, from top to bottom.
        columns: Panels in a row.
        options: ``label`` and ``reference``, as for ``intervals``.
    """
    fig, axes = panel_grid(tables, 0.9 + 0.23 * len(names), columns, sharex=True, sharey=True)
    for title, ax in axes.items():
        rows = tables[title].reindex(index=names, columns=["auc", "auc_low", "auc_high"])
        intervals(ax, names, *(100 * rows.to_numpy(float).T), **options)
    return fig, axes


def loss_curves(ax: Axes, losses: Mapping[str, ArrayLike], step: str = "Epoch") -> None:
    """Draw series of losses on a log scale. A series named for a method gets its colour."""
    for index, (name, series) in enumerate(losses.items()):
        values = np.asarray(series)
        ax.plot(
            np.arange(1, len(values) + 1),
            values,
            DASHES[index % len(DASHES)],
            color=COLOURS.get(get_method_name(name)),
            marker="." if len(values) < 30 else "",
            label=name,
        )
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlabel=step, ylabel="Loss", yscale="log")
    ax.legend()


def diagram(
    boxes: Mapping[str, tuple[float, float]],
    arrows: Sequence[tuple[str, str]] | None = None,
    learned: Sequence[str] = (),
) -> Figure:
    """Draw boxes at (column, row) positions, row 0 on top, joined by arrows.

    Without ``arrows``, each box leads to the next. The boxes named in ``learned`` are shaded.
    Break long names with a newline; up to six columns fit.
    """
    columns, rows = np.max(list(boxes.values()), axis=0) + 1
    fig, ax = panels(height=0.95 * rows)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.set_axis_off()
    patches = {}
    for name, (x, y) in boxes.items():
        box = {"boxstyle": "round,pad=0.45", "fc": "#CFE6F5" if name in learned else "white"}
        patches[name] = ax.text(x, y, name, ha="center", va="center", bbox=box).get_bbox_patch()
    for start, end in arrows or list(zip(boxes, list(boxes)[1:], strict=False)):
        arrow = {"arrowstyle": "-|>", "fc": "k", "patchA": patches[start], "patchB": patches[end]}
        ax.annotate("", boxes[end], boxes[start], arrowprops=arrow)
    return fig
