"""Audio players that are part of the page, so that they work offline and without a server."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
lazy from matplotlib.image import imsave

from asdlib.data import catalogue
from asdlib.data.audio import SAMPLE_RATE, read, read_clip
from asdlib.data.clips import CLIP_KEY
from asdlib.data.datasets import is_simulated
from asdlib.data.names import parse_year
from asdlib.notebook.display import (
    MACROS,
    SCRIPT,
    Link,
    list_tags,
    show_html,
    show_matplotlib_figure,
    wrap_html,
)
from asdlib.reporting.export import (
    MAX_AUDIO_SECONDS,
    make_data_uri,
    render_audio_players,
)
from asdlib.reporting.text import format_provenance
lazy from asdlib import plots
lazy from asdlib.data import simulate
lazy from asdlib.features import log_mel

# A row of the clips table, a file, or a waveform.
type Sound = pd.Series | str | Path | np.ndarray


def listen(
    sounds: Mapping[str, Sound], dataset: str, *, same_gain_as: pd.DataFrame | None = None
) -> None:
    """Show a player for each sound. They share one gain, so a louder clip stays louder.

    Args:
        sounds: For each title, a row of the clips table, a file, or a waveform at 16 kHz.
        dataset: ``chapter.dataset``, which decides the credit and licence under the players.
        same_gain_as: Rows of the clips table that another call plays. Two calls apply the same
            gain if each is given the other's clips.
    """
    audio = _render_audio(list(sounds.values()), same_gain_as)
    players = map(MACROS.player, sounds, audio, strict=True)
    show_html(_render_grid(players, dataset), f"Audio: {'; '.join(sounds)}")


def listen_and_look(sounds: Mapping[str, Sound], caption: str, dataset: str) -> None:
    """Show a figure of log-mel spectrograms, each with a player and a playhead that follows it.

    ``sounds`` and ``dataset`` are as for :func:`listen`. All share one colour scale.
    """
    waveforms = _load_waveforms(sounds.values())
    log_mels = dict(zip(sounds, map(log_mel, waveforms), strict=True))
    level_range = plots.compute_level_range(log_mels.values())
    images = [
        _render_spectrogram(title, log_mels[title], level_range, len(waveform) / SAMPLE_RATE)
        for title, waveform in zip(sounds, waveforms, strict=True)
    ]
    players = map(MACROS.player, sounds, render_audio_players(waveforms), images, strict=True)
    html = wrap_html(_render_grid(players, dataset))
    tags = list_tags(format_provenance(dataset))
    show_matplotlib_figure(
        plots.spectrograms(log_mels), caption, tags, interactive={"text/html": html}
    )


def listening_test(
    clips: pd.DataFrame,
    verdicts: pd.DataFrame,
    seed: int = 0,
    *,
    same_gain_as: pd.DataFrame | None = None,
) -> None:
    """Play clips in a shuffled order, mark the reader's guesses, and keep a tally.

    Args:
        clips: Rows of the clips table. A ``fault`` column, if there is one, names each fault.
            Simulated faults are described without it.
        verdicts: A scores table that holds these clips, for any number of detectors.
        seed: Seeds the shuffle.
        same_gain_as: The reference clips, as for :func:`listen`.
    """
    rows = [clip for _, clip in clips.sample(frac=1, random_state=seed).iterrows()]
    questions = []
    for index, audio in enumerate(_render_audio(rows, same_gain_as)):
        clip = rows[index]
        decisions = verdicts[(verdicts[CLIP_KEY] == clip[CLIP_KEY]).all(axis=1)]
        fault = _describe_fault(clip)
        questions.append(MACROS.question(index + 1, audio, clip.label, fault, decisions))
    html = _render_grid(questions, clips.dataset.iloc[0], tally=True)
    show_html(html, f"A listening test of {len(clips)} clips")


def _describe_fault(clip: pd.Series) -> str:
    """Describe a clip's fault in a sentence, which is empty for a normal or unlabelled clip."""
    if isinstance(description := clip.get("fault"), str) and description:
        return f"The fault: {description}"
    if fault := simulate.fault_of(clip.path):
        return (
            f"{fault.replace('_', ' ').capitalize()}: {simulate.faults(clip.machine_type)[fault]}"
        )
    return "The recording does not say what the fault is." if str(clip.label) == "anomaly" else ""


def _load_waveforms(sounds: Iterable[Sound]) -> list[np.ndarray]:
    def load_waveform(sound: Sound) -> np.ndarray:
        if isinstance(sound, np.ndarray):
            return sound
        return read(sound) if isinstance(sound, str | Path) else read_clip(sound)

    return [load_waveform(sound)[: MAX_AUDIO_SECONDS * SAMPLE_RATE] for sound in sounds]


def _render_audio(sounds: Sequence[Sound], same_gain_as: pd.DataFrame | None) -> list[str]:
    """Render an audio element for each of ``sounds``, with a gain that also fits other clips."""
    other_clips = [] if same_gain_as is None else [clip for _, clip in same_gain_as.iterrows()]
    return render_audio_players(_load_waveforms([*sounds, *other_clips]))[: len(sounds)]


def _render_spectrogram(
    title: str, log_mel: np.ndarray, level_range: tuple[float, float], duration: float
) -> str:
    """Render HTML for an image with one pixel per frame and band."""
    png, band_count = io.BytesIO(), log_mel.shape[1]
    imsave(png, log_mel.T, *level_range, cmap="magma", format="png", origin="lower")
    uri = make_data_uri(png.getvalue(), "image/png")
    ticks = plots.compute_frequency_ticks(band_count)
    return MACROS.spectrogram(title, uri, ticks, band_count, duration)


def _render_grid(items: Iterable[str], dataset: str, tally: bool = False) -> str:
    """Render HTML for a grid of players, above the credit and licence of ``dataset``."""
    credit, licence = "Real recordings, from this chapter's data_dir.", None
    if is_simulated(dataset):
        credit = "Simulated sound."
    elif year := parse_year(dataset):
        credit = f"Real recordings: {catalogue.get_credit(year)}. Compressed and changed in level."
        licence = Link(catalogue.LICENCE, catalogue.LICENCE_URL)
    return str(MACROS.audio_grid(list(items), credit, licence, tally)) + SCRIPT
