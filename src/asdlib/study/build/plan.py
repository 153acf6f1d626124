"""Planning which chapter runs for which machine, and with which parameters."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy from nbformat import NotebookNode

from asdlib.detectors import PROFILES
from asdlib.files import compute_digest, get_file_signature
from asdlib.study import sources
from asdlib.study.contents import ChapterEntry, list_chapters
from asdlib.study.machines import Machine, select_machines
from asdlib.study.parameters import check_choice, parse_settings, read_parameters
from asdlib.study.runs import ChapterRun, format_run_name
lazy from asdlib.study.build.user_detectors import load_detectors

# Another version of one of these can change a score or a figure.
PACKAGES = "librosa matplotlib numba numpy pandas scikit-learn scipy seaborn soundfile soxr torch"


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the numerical and plotting packages."""
    return {"python": sys.version.split()[0]} | {name: version(name) for name in PACKAGES.split()}


def resolve_profile(profile: str | None, data: str | None) -> str:
    """Return ``profile``, which defaults to ``"paper"`` for official data, else to ``"quick"``."""
    return profile or ("paper" if data == "official" else "quick")


class Study:
    """The chapters' current sources, and the validated options of one build."""

    def __init__(
        self, profile: str, settings: Sequence[str] = (), detectors: Sequence[str] = ()
    ) -> None:
        check_choice("profile", profile, PROFILES)
        self.profile, self.chapters = profile, list_chapters()
        self.notebooks = {entry.name: sources.read_notebook(entry.name) for entry in self.chapters}
        defaults = {
            name: read_parameters(name, notebook) for name, notebook in self.notebooks.items()
        }
        self.detectors = load_detectors(detectors, profile)
        defaults |= {detector.chapter.name: detector.defaults for detector in self.detectors}
        self.settings = parse_settings(list(settings), defaults)
        for detector in self.detectors:
            name = detector.chapter.name
            self.chapters.append(detector.chapter)
            self.notebooks[name] = detector.make_notebook(self.settings[name])

    def plan(
        self,
        work_directory: Path,
        data_directory: Path | None,
        machines: list[Machine],
        finished: Sequence[ChapterRun] = (),
        every_type: bool = True,
    ) -> list[ChapterRun]:
        """List the runs of every chapter, with each chapter's featured run first.

        Args:
            work_directory: The directory that caches the runs.
            data_directory: The recordings, or None for the simulated machines.
            machines: The machines to run for.
            finished: Runs from bundles, whose scores the results chapters also read.
            every_type: If false, a ``costly`` chapter runs for the featured machine types alone,
                and only their figures get a PDF.
        """
        runs = []
        for chapter in self.chapters:
            source, settings = self.notebooks[chapter.name], self.settings[chapter.name]
            defaults = read_parameters(chapter.name, source)
            selected = select_machines(chapter, machines)
            if chapter.costly and not every_type:
                selected = [machine for machine in selected if machine.is_featured]
            # A chapter that runs once may show any machine, and a sweep may run any chapter.
            other_inputs = [
                machines if "data_dir" in defaults and not chapter.each else [],
                [self.notebooks.get(str(value)) for value in settings.values()],
            ]
            runs += [
                plan_run(
                    chapter,
                    source,
                    machine,
                    self.profile,
                    settings,
                    work_directory,
                    data_directory,
                    other_inputs,
                    with_pdf=every_type or not machine or machine.is_featured,
                )
                for machine in (selected if "machine_type" in defaults else [None])
            ]
        producers = [run for run in [*finished, *runs] if run.chapter.shares_scores]
        for run in runs:
            run.upstream = [
                other for other in producers if fnmatchcase(other.chapter.name, run.chapter.reads)
            ]
        # A part's results chapter is omitted if no chapter of that part had recordings.
        return [run for run in runs if run.upstream or not (run.chapter.reads and run.chapter.part)]


def plan_run(
    chapter: ChapterEntry,
    source: NotebookNode,
    machine: Machine | None,
    profile: str,
    settings: dict[str, Any],
    work_directory: Path,
    data_directory: Path | None,
    other_inputs: Any = None,
    with_pdf: bool = True,
) -> ChapterRun:
    """Plan one run, in a directory named by a hash of its inputs and of ``other_inputs``."""
    defaults = read_parameters(chapter.name, source)
    values: dict[str, Any] = {"data_dir": str(data_directory or ""), "profile": profile} | settings
    values |= {"output_dir": "", "results_dir": ""}  # `execute_run` sets these for each attempt
    if machine:
        values |= {"machine_type": machine.name, "dataset": machine.dataset}
    parameters = {name: value for name, value in values.items() if name in defaults}
    signatures = [
        _list_file_signatures(text) for text in settings.values() if isinstance(text, str)
    ]
    software = [get_versions(), str(sources.PACKAGE)]
    inputs = [
        chapter.reruns,
        source,
        profile,
        parameters,
        software,
        machine,
        signatures,
        other_inputs,
        with_pdf,
    ]
    name = f"{format_run_name(chapter, machine)}.{compute_digest(repr(inputs))}"
    run = ChapterRun(chapter, machine, profile, work_directory / "runs" / name)
    run.data_directory, run.source, run.parameters = data_directory, source, parameters
    run.settings, run.subset = settings, (defaults | settings).get("subset")
    run.with_pdf = with_pdf
    return run


def _list_file_signatures(setting: str) -> list[str]:
    """List the signatures of the files at or under the path ``setting``, if it is a path."""
    path = Path(setting).expanduser().absolute()
    files = [path, *sorted(path.rglob("*"))] if setting else []
    return [get_file_signature(file) for file in files if file.is_file()]
