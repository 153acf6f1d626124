"""Estimating the duration of runs, from the amount of audio and from finished runs."""

import heapq
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import humanize

from asdlib.study.runs import TIMING, ChapterRun

# Prior durations on one core: (seconds, further seconds per hour of audio), with the quick and
# then the paper profile. An official machine type has about 11 to 21 hours.
# They are for a processor without bfloat16. `benchmarks/official.py` prints each prior beside the
# measured time.
GUESSES = {
    "zhang2020/task": ((5, 14), (20, 100)),
    "zhang2020/frame_statistics": ((2, 1), (2, 1)),
    "zhang2020/dictionary_learning": ((4, 6), (4, 6)),
    "zhang2020/search": ((4, 4), (4, 17)),
    "zhang2020/autoencoder": ((2, 26), (6, 175)),
    "zhang2020/conclusion": ((12, 18), (12, 70)),
    "zhu2021/domain_shift": ((3, 25), (6, 140)),
    "zhu2021/attention": ((4, 2), (25, 2)),
    "zhu2021/ganomaly": ((11, 21), (50, 175)),
    "zhu2021/ablation": ((4, 14), (4, 14)),
    "beyond/findings": ((9, 0), (9, 0)),
    "beyond/embedding": ((6, 6), (30, 7)),
    "beyond/ensemble": ((6, 5), (30, 5)),
    "beyond/pretrained": ((4, 17), (4, 17)),
    "beyond/sweep": ((14, 12), (14, 12)),
}
DEFAULT_GUESS = ((4, 3), (4, 3))
MAX_SIZE_RATIO = 3  # a finished run predicts another with up to this many times more or less audio


def estimate_audio_hours(run: ChapterRun) -> float:
    """Estimate the hours of audio that a run uses, allowing for a chapter's ``subset``."""
    machine = run.machine
    if not machine:
        return 0.0
    # A subset takes that many training, normal and anomalous clips of each unit.
    n_selected = 3 * len(machine.n_train) * (run.subset or math.inf)
    return machine.hours * min(1, n_selected / machine.n_clips)


def get_prior_duration(run: ChapterRun) -> float:
    """Return a run's prior duration in seconds, which is independent of the hardware."""
    quick, paper = GUESSES.get(run.chapter.name, DEFAULT_GUESS)
    fixed, per_hour = paper if run.profile == "paper" else quick
    return fixed + per_hour * estimate_audio_hours(run)


def make_timing(run: ChapterRun, seconds: float, gigabytes: float) -> dict[str, Any]:
    """Return the content of a finished run's ``timing.json``, which ``Estimator`` reads."""
    return {
        "chapter": run.chapter.name,
        "profile": run.profile,
        "hours_of_audio": estimate_audio_hours(run),
        "guessed_seconds": get_prior_duration(run),
        "seconds": seconds,
        "gigabytes": gigabytes,
    }


class Estimator:
    """Scales the prior durations by the measured durations of the runs in a work directory."""

    def __init__(self, work_directory: Path) -> None:
        files = work_directory.glob(f"runs/**/{TIMING}")
        self.timings = [json.loads(file.read_bytes()) for file in files]

    def estimate_duration(self, run: ChapterRun) -> float:
        """Estimate the seconds that a run takes on this computer."""
        hours = estimate_audio_hours(run)
        similar = [
            timing
            for timing in self.timings
            if (timing["chapter"], timing["profile"]) == (run.chapter.name, run.profile)
            and hours / MAX_SIZE_RATIO <= timing["hours_of_audio"] <= hours * MAX_SIZE_RATIO
        ]
        # Other chapters show only the hardware's speed. Adding 60 s to both sums keeps a few
        # short runs from dominating the estimate of a long one.
        timings, smoothing = (similar, 0) if similar else (self.timings, 60)
        measured = smoothing + sum(timing["seconds"] for timing in timings)
        prior = smoothing + sum(timing["guessed_seconds"] for timing in timings)
        return get_prior_duration(run) * measured / prior

    def estimate_remaining(
        self, running: dict[ChapterRun, float], waiting: Iterable[ChapterRun], n_workers: int
    ) -> float:
        """Estimate the time to finish, by simulating the schedule.

        Args:
            running: The elapsed seconds of each current run.
            waiting: The other runs, in the order in which they will start.
            n_workers: The number of concurrent runs.
        """
        # An overdue run is assumed to need another quarter of its elapsed time.
        end_times = {
            run: max(self.estimate_duration(run) - elapsed, elapsed / 4)
            for run, elapsed in running.items()
        }
        idle_times = sorted([*end_times.values(), *[0.0] * (n_workers - len(end_times))])
        for run in waiting:
            start = max(
                [heapq.heappop(idle_times), *(end_times.get(other, 0.0) for other in run.upstream)]
            )
            end_times[run] = start + self.estimate_duration(run)
            heapq.heappush(idle_times, end_times[run])
        return max(idle_times)


def format_duration(seconds: float) -> str:
    """Format a duration, rounded to minutes if it is 100 seconds or more.

    Example:
        >>> format_duration(42.2), format_duration(20_000)
        ('42 seconds', '5 hours and 33 minutes')
    """
    return humanize.precisedelta(seconds, "seconds" if seconds < 100 else "minutes", format="%.0f")
