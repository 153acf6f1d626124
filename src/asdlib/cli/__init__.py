"""The ``asdlib`` command. The subcommands import lazily, so that help is instant."""

import atexit
import gc
import io
import sys

from cyclopts import App, CycloptsError, Parameter

from asdlib import __version__
from asdlib.cli import course, data, experiments, models, study
from asdlib.detectors import imported_sources
from asdlib.errors import InputError

app = App(
    name="asdlib",
    help="Detect anomalous machine sounds, given only normal recordings for training.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), json_list=False),
)
for module in (experiments, models, data, study, course):
    for command in module.COMMANDS:
        app.command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Invalid input or an OS error prints one line to stderr and exits with 1."""
    if arguments is None:  # the console script; another caller keeps its normal exit
        atexit.register(_skip_final_collection)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name may not be encodable
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_value")
    except (InputError, CycloptsError, OSError) as error:
        sys.exit("asdlib: " + " ".join(str(error).splitlines()))


def _skip_final_collection() -> None:
    """Skip garbage collection at exit, which takes a second once torch is imported."""
    # A user's detector may rely on it to flush a file, and triton would report leaks without it.
    if not imported_sources and "triton" not in sys.modules:
        gc.freeze()
