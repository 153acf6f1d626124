"""Commands that fit a model once, and then score, report on and adapt to new recordings."""

import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
lazy from tqdm import tqdm

from asdlib.cli.options import DEFAULTS, DETECTOR_HELP, DetectorName, FitOptions, require_extra
from asdlib.detectors import format_detector_name
from asdlib.errors import InputError
lazy from asdlib.experiments.model_file import check_model_path, load_model, save_model
lazy from asdlib.experiments.models import fit_model, update_model
lazy from asdlib.experiments.recordings import assign_recordings
lazy from asdlib.reporting import html_report, model_report, monitoring

EXIT_CODES = {"no change": 0, "changed": 3, "inconclusive": 4}
REPORT_DETECTOR_HELP = f"{DETECTOR_HELP} Default: gaussian. With --model: your detector's source."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options of every command that applies a model to recordings.

    Args:
        machine: The machine type to use, if the model has several and the paths do not name it.
        unit: The unit of files whose paths name none, if the machine type has several.
        channel: The channel to read, counted from 1. Default: that of the training clips.
        detector: For a model of your own detector, its source file, such as mine.py.
    """

    machine: str | None = None
    unit: str | None = None
    channel: int | None = None
    detector: str | None = None


MODEL_DEFAULTS = ModelOptions()


def fit(
    detector: DetectorName,
    directory: Path,
    /,
    *,
    out: Path,
    seed: int = 0,
    options: FitOptions = DEFAULTS,
) -> None:
    """Fit a detector to the training split of each machine type, and save one model file.

    Args:
        directory: The recordings, with normal ones in train.
        out: The model file, such as lathe.asd.
        seed: The random seed.
    """
    estimator = options.make_detector(detector, seed)
    check_model_path(out)
    model = fit_model(
        estimator,
        directory,
        machines=options.machines,
        clip_seconds=options.clip_seconds,
        channel=options.channel,
    )
    save_model(model, out)
    print(*map(monitoring.format_fit, model.machines), f"The model is in {out}.", sep="\n")


def score(
    model: Path,
    /,
    *recordings: Path,
    out: Path,
    exit_code: bool = False,
    allow_format_change: bool = False,
    options: ModelOptions = MODEL_DEFAULTS,
) -> None:
    """Score recordings with a model, add them to the earlier results, and give a verdict.

    Args:
        model: A file from `asdlib fit` or `asdlib update`.
        recordings: Audio files, or directories in any layout.
        out: The results directory, for scores.csv and status.json.
        exit_code: Exit with 3 if a change is found, and with 4 if the result is inconclusive.
        allow_format_change: Score files even if no training file has their rate or codec.
    """
    tqdm.set_lock(threading.RLock())  # its default lock starts a helper process
    loaded, statuses = load_model(model, options.detector), []
    assigned = assign_recordings(loaded, recordings, options.machine, options.unit, options.channel)
    for machine, clips in assigned:
        verdict, scores = monitoring.score_into_directory(machine, clips, out, allow_format_change)
        print(monitoring.format_verdict(machine, verdict, scores))
        statuses.append(verdict.status)
    if exit_code and (code := EXIT_CODES[monitoring.combine_statuses(statuses)]):
        sys.exit(code)


def update(
    model: Path, /, *recordings: Path, out: Path, options: ModelOptions = MODEL_DEFAULTS
) -> None:
    """Adapt a model to healthy recordings of the current conditions. No training audio is needed.

    Args:
        model: A file from `asdlib fit` or `asdlib update`.
        recordings: Audio files or directories, all healthy. A unit needs at least 10 clips.
        out: The new model file.
    """
    old = load_model(model, options.detector)
    check_model_path(out)
    new = update_model(
        old, recordings, machine=options.machine, unit=options.unit, channel=options.channel
    )
    save_model(new, out)
    summaries = map(monitoring.format_update, old.machines, new.machines, strict=True)
    print(*summaries, f"The model is in {out}.", sep="\n")


def report(
    directory: Path,
    /,
    *,
    out: Path,
    model: Path | None = None,
    detector: Annotated[str | None, Parameter(help=REPORT_DETECTOR_HELP)] = None,
    unit: str | None = None,
    seed: int = 0,
    options: FitOptions = DEFAULTS,
) -> None:
    """Report whether a machine's sound has changed, as one HTML file with a timeline and audio.

    Args:
        directory: The recordings: normal ones in train, and those to be scored in test. With
            --model: recordings in any layout, or the results of `asdlib score`, for all days.
        out: The output file, such as report.html. It contains excerpts of the audio.
        model: A file from `asdlib fit`, to use in place of fitting.
        unit: With --model, the unit of files whose paths name none.
        seed: The random seed.
    """
    require_extra("notebook", "IPython", "matplotlib")
    if model is None:
        if unit is not None:
            raise InputError(f"--unit needs --model, got --unit {unit} without it.")
        estimator = options.make_detector(detector or "gaussian", seed)
        settings = [f"profile {options.profile}", f"seed {seed}"]
        name, clips = format_detector_name(estimator), options.load_clips(directory)
        html_report.write_report(estimator, clips, name, settings, out)
    elif seed or options.settings or options.clip_seconds or options.profile != DEFAULTS.profile:
        raise InputError("--model fixes --seed, --set, --profile and --clip-seconds. Omit them.")
    else:
        model_report.write_model_report(
            load_model(model, detector),
            directory,
            out,
            machines=options.machines,
            unit=unit,
            channel=options.channel,
            allow_format_change=options.allow_format_change,
        )


COMMANDS = [fit, score, update, report]
