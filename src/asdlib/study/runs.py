"""One execution of one chapter, and the files that it produces."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy from nbformat import NotebookNode, from_dict

from asdlib.detectors.naming import format_settings
from asdlib.study.contents import ChapterEntry
from asdlib.study.machines import Machine

# The entries of a finished run's directory.
NOTEBOOK = "notebook.ipynb"  # the executed notebook, without local paths
OUTPUT = "output"  # what the chapter wrote to its output_dir
TIMING = "timing.json"  # its duration and peak memory
INPUTS = "inputs.json"  # the hashes of its dependencies


@dataclass(eq=False)
class ChapterRun:
    """A chapter for one machine type, either planned or finished."""

    chapter: ChapterEntry
    machine: Machine | None  # None for a chapter that has no `machine_type` parameter
    profile: str
    directory: Path  # exists once the run has finished

    # Only a run that is to be executed needs the rest.
    data_directory: Path | None = None  # None for simulated machines
    source: Any = None  # a NotebookNode; with that annotation, @dataclass would load nbformat
    parameters: dict[str, Any] = field(default_factory=dict)  # the values that papermill injects
    settings: dict[str, Any] = field(default_factory=dict)  # the overrides of --set or of a sweep
    subset: int | None = None  # the value of its `subset` parameter, if it has one
    with_pdf: bool = True  # whether its figures get a PDF
    upstream: list[ChapterRun] = field(default_factory=list)  # the runs whose scores it reads

    @property
    def name(self) -> str:
        """The run's name in paths, such as ``zhang2020/search.fan.dcase2020``."""
        return format_run_name(self.chapter, self.machine)

    def __str__(self) -> str:
        machine = f" for {self.machine}" if self.machine else ""
        settings = f" with {format_settings(self.settings)}" if self.settings else ""
        return self.chapter.name + machine + settings

    def read_notebook(self) -> NotebookNode:
        """Read the executed notebook. Its ``parameters`` cell shows the values that were used."""
        return from_dict(json.loads((self.directory / NOTEBOOK).read_bytes()))

    def read_timing(self) -> dict[str, Any]:
        """Read the run's duration and peak memory."""
        return json.loads((self.directory / TIMING).read_bytes())

    def list_outputs(self) -> dict[str, Path]:
        """List the files in the run's ``output_dir``, by their names in a results directory.

        Subdirectories are excluded, so the trials of a sweep do not become results of the book.
        """
        files = [file for file in sorted(self.directory.glob(f"{OUTPUT}/*")) if file.is_file()]
        if not self.chapter.shares_scores:
            files = [file for file in files if file.name != "scores.csv"]
        return {f"{self.name}/{file.name}": file for file in files}

    def list_upstream_scores(self) -> dict[str, Path]:
        """List the score files that this run reads, by their names in its ``results_dir``."""
        files = {name: file for run in self.upstream for name, file in run.list_outputs().items()}
        return {name: file for name, file in files.items() if file.name == "scores.csv"}


def format_run_name(chapter: ChapterEntry, machine: Machine | None) -> str:
    """Return the path-safe name of the run of ``chapter`` on ``machine``."""
    return chapter.name + (f".{machine.slug}" if machine else "")
