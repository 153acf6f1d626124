import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
lazy from matplotlib import pyplot as plt
lazy from playwright.sync_api import expect, sync_playwright

import asdlib

# At the default threshold of 2,000, the collector keeps rescanning the imported libraries' objects.
gc.set_threshold(100_000)

# The headless shell has no user interface to render, so it loads a page in about half the time.
BROWSERS = ("chromium-headless-shell", "chromium")
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It closes with its module, since Playwright occupies the event loop."""
    if not (executable := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"none of {BROWSERS} is on PATH")
    expect.set_options(timeout=30_000)  # the default of 5 s is too short on a busy machine
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)


@pytest.fixture(scope="session")
def shared():
    """The directory of real recordings and reference outputs, which is outside the repository."""
    directory = Path(os.environ.get("ASDLIB_SHARED", Path(__file__).parents[2] / "shared"))
    if not directory.is_dir():
        pytest.skip(f"no reference material at {directory}; set ASDLIB_SHARED")
    return directory


@pytest.fixture
def skip_rendering(monkeypatch):
    """Close a chapter's figures without rendering them, for a test that reads only variables."""

    def close_figure(figure, *_):
        plt.close(figure)
        return b"", b""

    monkeypatch.setattr("asdlib.notebook.display.render_figure", close_figure)


def hum(seed, seconds=1.0, pitch=440, rattle=False, rate=16_000):
    """Make a tone in noise. ``rattle`` adds loud 3.1 kHz bursts, an easily detected anomaly."""
    t = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.01, len(t))
    waveform = 0.05 * np.sin(2 * np.pi * pitch * t) + noise
    return waveform + rattle * 0.3 * np.sin(2 * np.pi * 3100 * t) * (t % 0.1 < 0.03)


def save(path, waveform, rate=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, waveform, rate, **options)
    return path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A directory in the 2020 layout: two fans, each with 12 training and 4 + 4 test clips."""
    directory = tmp_path_factory.mktemp("tiny")
    for unit, pitch in enumerate([440, 700]):
        for i, kind in enumerate(["train/normal"] * 12 + ["test/normal", "test/anomaly"] * 4):
            waveform = hum(100 * unit + i, pitch=pitch, rattle="anomaly" in kind)
            save(directory / f"fan/{kind}_id_0{unit}_{i:08}.wav", waveform)
    return directory


@pytest.fixture(scope="session")
def tiny_clips(tiny):
    return asdlib.scan(tiny)


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    """A directory with a small Whisper whose weights are random, so that no test downloads one."""
    import torch

    transformers = pytest.importorskip("transformers")
    directory = tmp_path_factory.mktemp("whisper")
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()}
    torch.manual_seed(0)
    model = transformers.WhisperModel(transformers.WhisperConfig(d_model=16, **sizes))
    model.save_pretrained(directory)
    transformers.WhisperFeatureExtractor().save_pretrained(directory)
    return str(directory)
