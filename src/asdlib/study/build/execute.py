"""Executing one run with papermill. Local builds and Dask workers share this code."""

import copy
import json
import logging
import shutil
import sysconfig
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from papermill.exceptions import strip_color

from asdlib.data import spreadsheets
from asdlib.errors import InputError
from asdlib.study import sources
from asdlib.study.build import cache, estimate
from asdlib.study.build.kernel import ForkedKernel
from asdlib.study.build.redact import redact_notebook
from asdlib.study.parameters import substitute_values
from asdlib.study.runs import NOTEBOOK, OUTPUT, TIMING, ChapterRun
from asdlib.study.sources import get_tags

# These two cells are added to every chapter, and removed after it has run.
FIRST_CELL = "import os as _os; _os.chdir({!r})"
LAST_CELL = "from asdlib.study.build.kernel import print_usage as _print_usage; _print_usage()"
# Appended to FIRST_CELL for a run with with_pdf=False.
DISABLE_PDF = "; import asdlib.notebook.display as _display; _display.DOWNLOADS.with_pdf = False"

# Every kernel imports these modules, but they affect a chapter only through its parameters.
BUILD_MODULES = ("cli/*.py", "study/contents.py", "study/build/*.py", "study/site/*.py")


def execute_run(run: ChapterRun, work_directory: Path, cwd: Path) -> None:
    """Run a chapter with ``cwd`` as its working directory, and store it in the cache."""
    start_time, scratch = time.time(), work_directory / cache.SCRATCH / uuid.uuid4().hex
    directories = {"output_dir": scratch / OUTPUT, "results_dir": scratch / "results"}
    for directory in directories.values():
        directory.mkdir(parents=True)
    for name, file in run.list_upstream_scores().items():
        (directories["results_dir"] / name).parent.mkdir(parents=True)
        shutil.copyfile(file, directories["results_dir"] / name)
    parameters = run.parameters | {
        name: str(directory) for name, directory in directories.items() if name in run.parameters
    }

    notebook, usage = _run_papermill(run, parameters, cwd, scratch / "traceback.txt")
    redact_notebook(notebook, run, scratch, cwd)
    (scratch / NOTEBOOK).write_text(json.dumps(notebook))
    shutil.rmtree(directories["results_dir"])
    _add_training_columns(run, scratch / OUTPUT / "scores.csv")
    timing = estimate.make_timing(run, time.time() - start_time, usage["gigabytes"])
    (scratch / TIMING).write_text(json.dumps(timing))
    cache.store_run(
        run, scratch, _find_dependencies(run, list(map(Path, usage["modules"]))), start_time
    )


def _run_papermill(
    run: ChapterRun, parameters: dict, cwd: Path, log_path: Path
) -> tuple[NotebookNode, dict]:
    """Return the executed notebook, and what ``print_usage`` reported at its end."""
    notebook = copy.deepcopy(run.source)
    first = new_code_cell(FIRST_CELL.format(str(cwd)) + ("" if run.with_pdf else DISABLE_PDF))
    notebook.cells = [first, *notebook.cells, new_code_cell(LAST_CELL)]
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        notebook = papermill.execute_notebook(
            notebook, None, parameters, progress_bar=False, kernel_manager_class=ForkedKernel
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(_report_failure(run, error, log_path)) from None
    except DeadKernelError:
        raise InputError(f"{run} failed: its kernel died, possibly out of memory.") from None

    _, *cells, last = notebook.cells
    if not last.outputs:
        raise InputError(f"{run} failed: a cell exits the kernel before the last cell has run.")
    notebook.cells = [cell for cell in cells if "injected-parameters" not in get_tags(cell)]
    for cell in notebook.cells:
        if "parameters" in get_tags(cell):
            cell.source = substitute_values(cell.source, run.parameters)
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    stdout = "".join(output.text for output in last.outputs if output.get("name") == "stdout")
    return notebook, json.loads(stdout)


def _report_failure(
    run: ChapterRun, error: papermill.PapermillExecutionError, log_path: Path
) -> str:
    """Write the traceback to ``log_path``, and return one line that names the run and cell."""
    log_path.write_text(strip_color("\n".join([error.source, *error.traceback])))
    # Neither FIRST_CELL nor the cell that papermill injects is in the chapter's source.
    injected = any(
        "parameters" in get_tags(cell) for cell in run.source.cells[: error.cell_index - 1]
    )
    first_line = error.source.strip().partition("\n")[0]
    reason = " ".join(f"{error.ename}: {error.evalue}".split())
    index = error.cell_index - injected
    return f"{run} failed in cell {index} (`{first_line}`): {reason} See {log_path}"


def _add_training_columns(run: ChapterRun, scores: Path) -> None:
    """Add the columns ``profile`` and ``n_train`` to scores that ``Chapter.save`` did not write."""
    if run.machine and scores.is_file():
        table = spreadsheets.read_table(scores, "score")
        if "profile" in table:
            return
        overrides = [f", with {name}={value}" for name, value in run.settings.items()]
        table["profile"] = run.profile + "".join(overrides)
        if "unit" in table:
            table["n_train"] = table.unit.map(run.machine.n_train).astype("Int64")
        scores.write_bytes(spreadsheets.format_csv(table).encode())


def _find_dependencies(run: ChapterRun, modules: list[Path]) -> Iterator[Path]:
    """Yield the library and user modules in ``modules``, and the data files that they read."""
    package = sources.PACKAGE
    if run.chapter.reruns:  # in separate kernels, so assume that it imports the whole library
        modules = [*modules, *package.rglob("*.py")]
        yield sources.NOTEBOOKS / f"{run.chapter.reruns}.py"
    library = {path for path in modules if path.is_relative_to(package)}
    yield from (path for path in set(modules) - library if _is_user_module(path))
    library = {path for path in library if not any(map(path.match, BUILD_MODULES))}
    yield from library
    for directory in {path.parent for path in library}:
        yield from _list_package_data(directory)
    if package / "study" / "record.py" in modules:
        yield sources.BOOK / "results"


def _list_package_data(directory: Path) -> Iterator[Path]:
    """Yield a package's styles, scripts, templates and tables, without those of subpackages."""
    for path in directory.glob("[!._]*"):
        if path.is_dir() and not (path / "__init__.py").exists():
            yield from _list_package_data(path)
        elif path.is_file() and path.suffix != ".py":
            yield path


def _is_user_module(path: Path) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return path.is_file() and not (
        is_installed or path.is_relative_to(sysconfig.get_path("stdlib"))
    )
