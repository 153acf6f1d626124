"""The slow imports that every chapter's kernel would otherwise repeat.

Kernels are forked from a process that has imported this module. It imports no asdlib module,
so that each kernel reads their current source.
"""

import gc
import importlib
import os
import signal
import threading

signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the build reports and stops the kernels

# One thread each, since as many chapters run at once as there are cores.
for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or importing the debugger prints a warning
os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"

gc.disable()  # imports create little garbage
for module in (
    "av",
    "bs4",
    "cyclopts",
    "librosa.filters",  # before ipykernel, or its tqdm warns that there are no widgets
    "ipykernel.debugger",
    "ipykernel.kernelapp",
    "fontTools.subset",
    "jinja2",
    "matplotlib.backends.backend_pdf",
    "natsort",
    "PIL.TiffImagePlugin",
    "pydantic.fields",
    "pydantic.type_adapter",
    "pylatexenc.latexencode",
    "scipy.signal",
    "seaborn",
    "sklearn.covariance",
    "sklearn.metrics",
    "sklearn.neighbors",
    "sklearn.svm",
    "soundfile",
    "soxr",
    "torch",
):
    importlib.import_module(module)

importlib.import_module("numba").njit(lambda: 0)()  # the first compiled call loads the compiler
importlib.import_module("pandas").set_option("display.max_columns", 20)  # as in any notebook
importlib.import_module("tqdm").tqdm.set_lock(threading.RLock())  # its default lock would leak
gc.freeze()  # the kernels' garbage collectors can then skip all these objects
gc.enable()
