"""Sentences, figures and tables for a page. Each figure and table says where it comes from.

All text is escaped, so a file or machine name stays text. Markdown and TeX have no effect here.
"""

import base64
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from jinja2 import Environment
from markupsafe import Markup, escape
lazy from matplotlib.figure import Figure

from asdlib.data.clips import COLUMNS
from asdlib.detectors.naming import format_settings
from asdlib.files import atomic_write
from asdlib.reporting.export import (
    format_csv_table,
    make_data_uri,
    render_figure,
)
from asdlib.reporting.latex import format_latex_table
from asdlib.reporting.text import ILLUSTRATION, MEASURED, PUBLISHED, SIMULATED

# With pyarrow installed, a column of strings would lose the values of each FormattedNumber.
pd.set_option("mode.string_storage", "python")

REPORTS = {"zhang2020": "Zhang et al. (2020)", "zhu2021": "Zhu et al. (2021)"}
FORMATS = {
    "pdf": ("PDF", "application/pdf"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
}

TAG_CLASSES = {PUBLISHED: "published", SIMULATED: "simulated", MEASURED: "real", "partly": "mixed"}
RESULT_COLUMNS = "detector seed member clips mean deviation flagged percent rank clip margin fired"
HEADINGS = {
    name: name.replace("_", " ").capitalize() for name in [*COLUMNS, *RESULT_COLUMNS.split()]
}

# In a notebook, each output carries these. The book loads them once for all its pages.
STYLE = f"<style>{Path(__file__).with_name('kit.css').read_text()}</style>"
SCRIPT = f"<script>{Path(__file__).with_name('kit.js').read_text()}</script>"
#: The macros of ``kit.html``. Each escapes its arguments and returns ``Markup``.
MACROS: Any = (
    Environment(autoescape=True)
    .from_string(re.sub(r"\n *", "", Path(__file__).with_name("kit.html").read_text()))
    .make_module(
        {
            "style": Markup(STYLE),
            "tag_classes": TAG_CLASSES,
            "split_intervals": re.compile(r"(\([-+\d.]+ to [-+\d.]+\))").split,
        }
    )
)


@dataclass(frozen=True)
class Link:
    """A table cell that is a link. ``address`` is relative to the page: ``"results.html"``."""

    text: str
    address: str

    def __str__(self) -> str:
        return self.text


def say(text: str, link: tuple[str, str] | None = None) -> None:
    """Show a sentence whose numbers come from the run: ``say(f"The AUC is {auc:.1f}%.")``.

    Args:
        text: Plain text.
        link: The text and the address of a link that follows the text.
    """
    show_html(MACROS.paragraph(text, link and Link(*link)), text)


def figure(
    fig: Figure,
    caption: str,
    source: str,
    *,
    chosen: str = "",
    note: str = "",
    rebuilds: str = "",
) -> None:
    """Show a Matplotlib figure with its caption and a link to it as a PDF, and close it.

    Args:
        fig: The figure.
        caption: What it shows. This is also the alt text.
        source: ``chapter.provenance``, :func:`format_provenance` of the data sets, ``PUBLISHED``
            or ``ILLUSTRATION``.
        chosen: What test labels were used to choose, if anything: ``"the kernel"``.
        note: The text of an additional tag.
        rebuilds: The report's own name for it, such as ``"Figure 2"``. In the book it then has
            the anchor ``#report-figure-2``, and comes first in a search for that name.
    """
    show_matplotlib_figure(fig, caption, list_tags(source, chosen, note), rebuilds=rebuilds)


def show_matplotlib_figure(fig: Figure, caption: str, tags: list[str], **options: Any) -> None:
    """Render a Matplotlib figure, and pass it to ``show_figure`` with the other arguments."""
    png, pdf = render_figure(fig, caption if DOWNLOADS.with_pdf else "", "; ".join(tags))
    show_figure(png, pdf, caption, tags, **options)


def show_figure(
    png: bytes,
    pdf: bytes,
    caption: str,
    tags: list[str],
    interactive: Mapping[str, Any] | None = None,
    rebuilds: str = "",
) -> None:
    """Display an image, then its caption, with a link to ``pdf`` unless that is empty.

    ``interactive`` holds alternatives to the image by media type. A viewer that supports none
    falls back on ``png``. The book reads the metadata to number the figure.
    """
    number, downloads = DOWNLOADS.add("figure", {"pdf": pdf} if pdf else {})
    metadata = {"kind": "figure", "number": number, "caption": caption, "source": tags[0]}
    metadata["rebuilds"] = rebuilds
    display(
        {"image/png": base64.b64encode(png).decode(), "text/plain": caption, **(interactive or {})},
        metadata={"image/png": {"alt": caption}, "alt": caption, "asdlib": metadata},
        raw=True,
    )
    show_html(MACROS.caption(caption, tags, rebuilds, downloads), f"[{'; '.join(tags)}]")


def table(
    frame: pd.DataFrame,
    caption: str,
    source: str,
    *,
    chosen: str = "",
    note: str = "",
    rebuilds: str = "",
    digits: int = 1,
    missing: str = "–",
    folded: bool = False,
) -> None:
    """Show a table under its caption, with links to it as CSV and LaTeX.

    ``caption``, ``source``, ``chosen``, ``note`` and ``rebuilds`` are as for :func:`figure`.

    Args:
        frame: The table. Its index becomes the first columns, unless it only counts the rows.
            A cell may be a :class:`Link`.
        digits: The decimals shown of each float. The CSV file keeps them all.
        missing: The text of an empty cell.
        folded: Whether the rows stay hidden until the reader asks for them.
    """
    index_levels = frame.index.nlevels
    if any(frame.index.names):
        frame = frame.reset_index()
    elif not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[""] * index_levels, allow_duplicates=True)
    unnamed: list = [None] * frame.columns.nlevels
    frame = frame.rename_axis(columns=unnamed).rename(columns=HEADINGS).reset_index(drop=True)

    def format_value(value: Any) -> Any:
        if pd.isna(value):
            return missing
        return f"{value:.{digits}f}" if isinstance(value, float) else value

    cells, tags = frame.astype(object).map(format_value), list_tags(source, chosen, note)
    text = cells.map(str)
    full_caption = f"{caption} ({'; '.join(tags)})"
    if RUN.part in REPORTS and re.search(f"report|{PUBLISHED}", full_caption):
        full_caption += f" The report is {REPORTS[RUN.part]}."
    files = {
        "csv": format_csv_table(frame, "; ".join(tags)),
        "tex": format_latex_table(text, full_caption, index_levels),
    }
    number, downloads = DOWNLOADS.add("table", files)
    with pd.option_context("display.max_colwidth", None):
        escaped = cells.map(MACROS.cell).rename(columns=escape)
        html = escaped.to_html(index=False, border=0, escape=False)
        plain = f"{caption} [{'; '.join(tags)}]\n{text.to_string(index=False)}"
    show_html(
        MACROS.caption(caption, tags, rebuilds, downloads)
        + MACROS.table(html, index_levels, len(frame), folded),
        plain,
        {"asdlib": {"kind": "table", "number": number, "rebuilds": rebuilds}},
    )


def show_commands(commands: Mapping[str, str]) -> None:
    """Show the shell command that reruns each variant, given the commands by variant name."""
    if commands:
        text = "\n".join(f"{name}: {command}" for name, command in commands.items())
        show_html(MACROS.commands(commands), text)


def wrap_html(html: str) -> str:
    """Wrap HTML so that the kit's style applies to it and MathJax leaves it alone."""
    return f'<div class="asd tex2jax_ignore mathjax_ignore">{html}</div>'


def show_html(html: str, text: str, metadata: Mapping[str, Any] | None = None) -> None:
    """Display HTML that is already escaped, with ``text`` for viewers that show no HTML."""
    display({"text/html": wrap_html(html), "text/plain": text}, metadata=metadata, raw=True)


def list_tags(source: str, chosen: str = "", note: str = "") -> list[str]:
    """List the tags of a figure or table: its source, the run's settings, and its caveats."""
    selection = chosen and f"test labels were used to choose {chosen}"
    return [source, *filter(None, [RUN.format_tag(source), selection, note])]


@dataclass
class RunSettings:
    """The parameters of the running chapter, which label its scores, figures and tables."""

    part: str = ""
    profile: str = ""  # empty if the chapter has no such parameter
    changed: dict[str, Any] = field(default_factory=dict)  # those that differ from their defaults
    is_interactive: bool = False  # the defaults may have been edited, so `changed` is unknown
    sources: tuple[str, ...] = ()  # the provenance of the chapter's own clips, if it has any

    def format_tag(self, source: str) -> str:
        """Describe the settings behind an output. Published and recorded values have none."""
        is_computed = source in self.sources if self.sources else source != PUBLISHED
        parts = []
        if self.profile and is_computed and source != ILLUSTRATION:
            parts.append(f"profile {self.profile}")
        if self.changed and (is_computed or source == ILLUSTRATION):
            parts.append(f"with {format_settings(self.changed)}")
        return ", ".join(parts)


@dataclass
class Downloads:
    """Numbers the figures and tables of a chapter, and writes their files to its ``output_dir``."""

    output_directory: str = ""  # if empty, no file is written
    with_pdf: bool = True  # whether figures get a PDF, which doubles the time that they take
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, files: Mapping[str, bytes]) -> tuple[int, list[tuple[str, ...]]]:
        """Add a ``"figure"`` or ``"table"``, given its files by suffix.

        Returns:
            Its number within the chapter, and each file's name, format title and data URI.
        """
        self.counts[kind] += 1
        downloads: list[tuple[str, ...]] = []
        for suffix, content in files.items():
            name = f"{kind}-{self.counts[kind]}.{suffix}"
            if self.output_directory:
                with atomic_write(Path(self.output_directory, name).expanduser()) as temporary:
                    temporary.write_bytes(content)
            title, media_type = FORMATS[suffix]
            downloads.append((name, title, make_data_uri(content, media_type)))
        return self.counts[kind], downloads


RUN, DOWNLOADS = RunSettings(), Downloads()  # a kernel runs one chapter
