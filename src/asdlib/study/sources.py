"""The paths of the notebooks and the book's pages, in a checkout or an installed package."""

import copy
from functools import cache
from pathlib import Path

lazy import jupytext
lazy from nbformat import NotebookNode

from asdlib.errors import InputError
from asdlib.files import compute_digest

PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = PACKAGE / "_sources"  # a wheel has both directories here: see pyproject.toml
ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else PACKAGE.parents[1]

NOTEBOOKS = ROOT / "notebooks"
BOOK = ROOT / "book"
KERNEL = {"name": "python3", "language": "python", "display_name": "Python 3"}


def get_default_output() -> Path:
    """Locate ``book/_build``, in the checkout or, once installed, in the working directory."""
    return (Path.cwd() if ROOT == _IN_WHEEL else ROOT) / "book" / "_build"


def get_last_results() -> Path:
    """Locate the score files of the last build made without ``--out``."""
    return get_default_output() / "results"


def read_notebook(name: str) -> NotebookNode:
    """Read a chapter, such as ``"zhang2020/search"``, as a notebook without outputs."""
    path = NOTEBOOKS / f"{name}.py"
    if not path.is_file():
        raise InputError(f"{path} is missing: create it, or remove it from study/contents.py.")
    return parse_notebook(path.read_text())


def parse_notebook(script: str) -> NotebookNode:
    """Parse a script in the percent format as a notebook without outputs."""
    return copy.deepcopy(_parse_cached_notebook(script))


@cache  # a build reads each chapter several times
def _parse_cached_notebook(script: str) -> NotebookNode:
    notebook = jupytext.reads(script, fmt="py:percent")
    notebook.metadata = NotebookNode(kernelspec=NotebookNode(KERNEL))
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # deterministic, so that the notebook's hash is stable
    return notebook


def hash_source(file: Path) -> str:
    """Hash a source file so that Windows and Unix line endings give the same result."""
    return compute_digest(file.read_bytes().replace(b"\r\n", b"\n"))


def get_tags(cell: NotebookNode) -> list[str]:
    """List the tags of a cell."""
    return cell.metadata.get("tags", [])
