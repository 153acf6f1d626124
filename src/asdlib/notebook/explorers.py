"""Interactive figures. Each is two Vega-Lite panels and a slider.

JupyterLab draws Vega-Lite itself, and the book carries one copy of its script. Anywhere else, the
reader sees an image of the figure's initial state.
"""

import json
from typing import Any

import numpy as np
import pandas as pd
lazy import vl_convert
lazy from contourpy import contour_generator
lazy from sklearn.metrics import roc_curve
lazy from sklearn.svm import OneClassSVM

from asdlib.notebook.display import DOWNLOADS, list_tags, say, show_figure
lazy from asdlib.sparse import omp

VEGA_LITE = "5.21"  # JupyterLab 4 draws version 5
MEDIA_TYPE = "application/vnd.vegalite.v5+json"
WIDTH, HEIGHT = 245, 200  # pixels of one panel; book.js reduces the width on a narrow screen
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"

Spec = dict[str, Any]


def threshold_explorer(
    scores: pd.DataFrame, caption: str, source: str, threshold: float | None = None
) -> None:
    """Show a threshold to drag across the scores, with the ROC point that it gives.

    Args:
        scores: Rows of a scores table, for one detector and one unit.
        caption: As for ``figure``.
        source: As for ``figure``.
        threshold: Where the threshold starts; by default, at the median score.
    """
    scores = scores.dropna(subset="label")
    if scores.label.nunique() < 2:
        say("There is no ROC curve to explore: it needs normal and anomalous test labels.")
        return
    faulty, values = (scores.label == "anomaly").to_numpy(bool), scores.score.to_numpy(float)
    plotted_values = values if threshold is None else np.append(values, threshold)
    value_range = np.ptp(plotted_values) or 1
    decimals = max(0, 2 - int(np.floor(np.log10(value_range))))  # 100 slider steps or more
    low, high = np.round(
        [plotted_values.min() - value_range / 25, plotted_values.max() + value_range / 25], decimals
    )
    start = float(np.median(values).round(decimals) if threshold is None else threshold)

    jittered_labels = faulty + np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    clips = _make_data(score=values, faulty=faulty.astype(int), height=jittered_labels.round(2))
    count_flagged = [
        {"calculate": "datum.score > threshold ? 1 : 0", "as": "flagged"},
        {"pivot": "faulty", "value": "flagged"},  # gives the sums datum[0] and datum[1]
        {"calculate": f"datum[0] / {np.sum(~faulty)}", "as": "fpr"},
        {"calculate": f"datum[1] / {np.sum(faulty)}", "as": "tpr"},
    ]
    at_threshold = [{"calculate": "threshold", "as": "score"}]
    x = _make_axis("score", "Anomaly score", [low, high])
    label_axis = {
        "values": [0, 1],
        "labelExpr": "datum.value ? 'faulty' : 'normal'",
        "labelAngle": -90,
    }
    score_panel = [
        _make_layer(
            clips,
            {"type": "circle", "size": 45 if len(values) < 200 else 14},
            x=x,
            y=_make_axis(
                "height", None, [-0.5, 1.5], labelAlign="center", labelPadding=10, **label_axis
            ),
            color=_make_condition("datum.faulty", ORANGE, BLUE),
            opacity=_make_condition("datum.score > threshold", 0.95, 0.3),
        ),
        _make_layer(_make_data(one=[1]), {"type": "rule", "size": 3}, at_threshold, x=x),
        _make_heading(clips, f"'Recall: ' + datum[1] + ' of {np.sum(faulty)}'", count_flagged),
        _make_layer(_make_data(one=[1]), {"type": "rect", "opacity": 0, "cursor": "ew-resize"})
        | {"name": "drag"},
    ]
    fpr, tpr, _ = roc_curve(faulty, values)
    rates: Spec = {
        "x": _make_axis("fpr", "False-positive rate", [0, 1], format="%"),
        "y": _make_axis("tpr", "Recall", [0, 1], format="%"),
    }
    curve = _make_data(fpr=fpr.round(4), tpr=tpr.round(4), order=range(len(fpr)))
    roc_panel = [
        _make_layer(curve, {"type": "line", "color": "#777777"}, order={"field": "order"}, **rates),
        _make_layer(
            clips, {"type": "circle", "size": 140, "color": "black"}, count_flagged, **rates
        ),
        _make_heading(
            clips, f"'False positives: ' + datum[0] + ' of {np.sum(~faulty)}'", count_flagged
        ),
    ]
    events = [
        # A tap also emits mousedown, but a touch that scrolls the page does not.
        "@drag_marks:mousedown",
        "[@drag_marks:mousedown, window:mouseup] > window:mousemove",
        "@drag_marks:pointermove[event.pointerType == 'touch']"
        "[abs(event.movementX) > 2 * abs(event.movementY)]",
    ]
    pointer = f"clamp(invert('concat_0_x', x()), {low}, {high})"
    drag = {
        "events": ", ".join(events),
        "update": f"round({pointer} * 1e{decimals}) / 1e{decimals}",
    }
    slider = _make_slider("threshold", "Threshold", start, low, high, 10.0**-decimals)
    _show_chart(slider | {"on": [drag]}, [score_panel, roc_panel], caption, source)


def omp_explorer(signal: np.ndarray, atoms: np.ndarray, caption: str, source: str) -> None:
    """Show OMP adding one atom at a time, and how it picks the next.

    Args:
        signal: (dimensions,), the statistics of one frame.
        atoms: (atoms, dimensions), each row of unit norm.
        caption: As for ``figure``.
        source: As for ``figure``.
    """
    max_atoms = min(atoms.shape)
    codes = [omp(signal, atoms, n_nonzero=k)[0] for k in range(1, max_atoms + 1)]
    fits = np.array([np.zeros(len(atoms)), *codes]) @ atoms
    errors = np.sum((signal - fits) ** 2, axis=1)
    is_exact = errors <= 1e-20 * errors[0]  # only floating-point error remains
    inner_products = np.abs((signal - fits) @ atoms.T) * ~is_exact[:, None]
    largest = inner_products.max(axis=1)
    best = np.where(largest > 0, inner_products.argmax(axis=1) + 1, 0)
    # The inner products shrink by orders of magnitude, so each step is scaled to its largest.
    ratios = inner_products / np.where(largest > 0, largest, 1)[:, None]
    formats = np.where(is_exact | (errors >= 0.01), ".2f", ".1e")
    steps = _make_data(k=range(max_atoms + 1), error=errors, format=formats, best=best)
    step_filter = [{"filter": "datum.k == steps"}]

    components = _make_data(i=range(1, len(signal) + 1), value=signal.round(3), fit=fits.T.round(3))
    x = {
        "field": "i",
        "title": "Statistic",
        "axis": {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 8},
    }
    heights = np.append(fits, signal)
    y = _make_axis("value", "Frame (bars) and fit (dots)", [heights.min(), heights.max()])
    select_fit = [{"calculate": "datum.fit[steps]", "as": "value"}]
    fit_panel = [
        _make_layer(components, {"type": "bar", "color": GREY}, x=x, y=y),
        _make_layer(
            components, {"type": "circle", "color": BLUE, "size": 55}, select_fit, x=x, y=y
        ),
        _make_heading(steps, "'Squared error: ' + format(datum.error, datum.format)", step_filter),
    ]
    atom_panel = [
        _make_layer(
            _make_data(i=range(1, len(atoms) + 1), ratios=ratios.T.round(3)),
            {"type": "bar"},
            [{"calculate": "datum.ratios[steps]", "as": "ratio"}],
            x=x | {"title": "Atom"},
            y=_make_axis("ratio", "|Inner product| / largest", [0, 1]),
            color=_make_condition(f"datum.i == {best.tolist()}[steps]", ORANGE, GREY),
        ),
        _make_heading(
            steps, "datum.best ? 'Next: atom ' + datum.best : 'Nothing is left to fit'", step_filter
        ),
    ]
    _show_chart(
        _make_slider("steps", "Atoms", 1, 0, max_atoms, 1), [fit_panel, atom_panel], caption, source
    )


def svm_explorer(
    points: np.ndarray,
    caption: str,
    source: str,
    gamma: float = 0.5,
    axes: tuple[str, str] = ("x", "y"),
) -> None:
    """Show the boundary of an RBF one-class SVM as ν changes, and the two fractions that ν bounds.

    Args:
        points: (points, 2), standardised. A few hundred are enough.
        caption: As for ``figure``.
        source: As for ``figure``.
        gamma: The kernel's γ.
        axes: The titles of the two coordinates.
    """
    nus = np.arange(1, 20) / 20
    limits = np.array([points.min(axis=0) - 0.7, points.max(axis=0) + 0.7]).T
    grid = np.stack(np.meshgrid(*(np.linspace(a, b, 60) for a, b in limits)), axis=-1)
    boundaries, outside, support = [], [], []
    for step, nu in enumerate(nus):
        svm = OneClassSVM(nu=nu, gamma=gamma, tol=1e-6).fit(points)
        g = svm.decision_function(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        for contour, line in enumerate(contour_generator(grid[..., 0], grid[..., 1], g).lines(0)):
            x, y = np.asarray(line).round(3).T
            boundaries.append({"step": step, "contour": contour, "x": x.tolist(), "y": y.tolist()})
        # Points on the boundary have g = 0 only up to the solver's tolerance. They are not outside.
        outside.append(svm.decision_function(points) < -1e-4)
        support.append(len(svm.support_) / len(points))

    step_index = "round(20 * nu) - 1"
    step_filter = [{"filter": f"datum.step == {step_index}"}]
    fractions = _make_data(
        step=range(len(nus)), nu=nus, outside=np.mean(outside, axis=1), support=support
    )
    position: Spec = {
        "x": _make_axis("x", axes[0], limits[0]),
        "y": _make_axis("y", axes[1], limits[1]),
    }
    rejected = f"datum.outside[{step_index}]"
    boundary_panel = [
        _make_layer(
            _make_data(
                x=points[:, 0].round(3), y=points[:, 1].round(3), outside=np.array(outside).T
            ),
            {"type": "point", "size": 22, "filled": True},
            color=_make_condition(rejected, ORANGE, BLUE),
            shape=_make_condition(rejected, "cross", "circle"),
            **position,
        ),
        _make_layer(
            {"values": boundaries},
            {"type": "line", "color": "black", "size": 1.5, "order": False},
            [*step_filter, {"flatten": ["x", "y"]}],
            detail={"field": "contour"},
            **position,
        ),
        _make_heading(fractions, "'Outliers: ' + format(datum.outside, '.1%')", step_filter),
    ]
    x = _make_axis("nu", "ν", [0, 1])
    title = "Outliers (orange), support vectors (grey)"
    marks: list[tuple[Spec, list]] = [
        ({"type": "line"}, []),
        ({"type": "circle", "size": 90}, step_filter),
    ]
    bounds_panel = [
        _make_layer(
            fractions,
            mark | {"color": colour},
            transform,
            x=x,
            y=_make_axis(name, title, [0, 1], format="%"),
        )
        for name, colour in [("outside", ORANGE), ("support", "#777777")]
        for mark, transform in marks
    ]
    diagonal = {"type": "line", "color": "black", "size": 1, "strokeDash": [4, 3]}
    y = _make_axis("nu", title, [0, 1], format="%")
    bounds_panel.append(_make_layer(_make_data(nu=[0, 1]), diagonal, x=x, y=y))
    bounds_panel.append(
        _make_heading(fractions, "'Support vectors: ' + format(datum.support, '.1%')", step_filter)
    )
    _show_chart(
        _make_slider("nu", "ν", 0.1, 0.05, 0.95, 0.05),
        [boundary_panel, bounds_panel],
        caption,
        source,
    )


def bundle_vega_script() -> bytes:
    """Bundle Vega-Lite as one script that needs no network. It defines ``vegaEmbed``."""
    script = vl_convert.javascript_bundle(vl_version=VEGA_LITE)  # type: ignore[call-arg]
    # In a function, its short names cannot clash with those of the page's other scripts.
    return f"(() => {{{script}\n}})();".encode()


def _make_data(**columns: Any) -> Spec:
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return {"values": [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]}


def _make_layer(
    data: Spec, mark: Spec, transform: list[Any] | None = None, **encoding: Any
) -> Spec:
    return {"data": data, "mark": mark, "transform": transform or [], "encoding": encoding}


def _make_axis(field: str, title: str | None, domain: Any, **axis: Any) -> Spec:
    scale = {"domain": list(map(float, domain)), "nice": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def _make_condition(test: str, if_true: Any, if_false: Any) -> Spec:
    return {"condition": {"test": test, "value": if_true}, "value": if_false}


def _make_heading(data: Spec, expression: str, transform: list[Any]) -> Spec:
    """Make a line of text above a panel, which changes with the slider."""
    mark = {"type": "text", "y": -16, "fontSize": 14, "fontWeight": "bold"}
    text = {"calculate": expression, "as": "heading"}
    return _make_layer(data, mark, [*transform, text], text={"field": "heading"})


def _make_slider(name: str, title: str, start: float, low: float, high: float, step: float) -> Spec:
    control = {"input": "range", "name": f"{title} ", "min": low, "max": high, "step": step}
    return {"name": name, "value": start, "bind": control}


def _show_chart(slider: Spec, panels: list[list[Spec]], caption: str, source: str) -> None:
    axis = {"grid": False, "labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"}
    spec = {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        "description": caption,
        "params": [slider],
        "concat": [{"width": WIDTH, "height": HEIGHT, "layer": layers} for layers in panels],
        "config": {"axis": axis | {"tickCount": 5}, "circle": {"opacity": 1}},
    }
    text = json.dumps(spec)
    png = vl_convert.vegalite_to_png(text, vl_version=VEGA_LITE, ppi=144)
    tags = list_tags(source)
    tag_line = {"text": "; ".join(tags), "orient": "bottom", "fontSize": 9, "fontWeight": "normal"}
    pdf_spec = json.dumps(spec | {"title": tag_line})
    pdf = vl_convert.vegalite_to_pdf(pdf_spec, vl_version=VEGA_LITE) if DOWNLOADS.with_pdf else b""
    show_figure(png, pdf, caption, tags, {MEDIA_TYPE: json.loads(text)})
