"""The detectors: one file for each method, on one shared base.

To add one, write ``detectors/name.py``, import its class here and add it to ``CLASSES``. The
imports are lazy, since torch takes seconds to load.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from asdlib.detectors.naming import (
    PROFILES,
    format_detector_name,
    get_method_name,
    parse_detector_name,
)
from asdlib.errors import InputError
from asdlib.files import compute_digest
lazy from asdlib.detectors.adaptation import adapt_detector
lazy from asdlib.detectors.autoencoder import Autoencoder
lazy from asdlib.detectors.base import Detector
lazy from asdlib.detectors.baseline import Baseline
lazy from asdlib.detectors.calibration import MAX_NOVEL_Z, compute_threshold, detect_novel_clips
lazy from asdlib.detectors.dictionary import (
    MIN_FRAMES,
    Dictionary,
    compute_continuous_score,
    compute_percentage_score,
)
lazy from asdlib.detectors.embedding import Embedding
lazy from asdlib.detectors.embedding_network import LOGIT_SCALE, augment_crops
lazy from asdlib.detectors.ensemble import Ensemble
lazy from asdlib.detectors.ganomaly import Ganomaly
lazy from asdlib.detectors.ganomaly_network import (
    N_FRAMES,
    Discriminator,
    Generator,
    compute_losses,
)
lazy from asdlib.detectors.gaussian import VIEW_OPTIONS, Gaussian
lazy from asdlib.detectors.loudness import Loudness
lazy from asdlib.detectors.mixture import Mixture
lazy from asdlib.detectors.neighbours import Neighbours, compute_residuals, compute_whitening
lazy from asdlib.detectors.pretrained import Pretrained, is_model_cached
lazy from asdlib.detectors.search import score_grid, score_without_threshold
lazy from asdlib.detectors.sensitivity import measure_sensitivity
lazy from asdlib.detectors.svm import compute_decision_values, compute_degenerate_nu
lazy from asdlib.detectors.training import view_windows

#: The class that each detector name stands for.
CLASSES = {
    "baseline": "Baseline",
    "dictionary": "Dictionary",
    "autoencoder": "Autoencoder",
    "mixture": "Mixture",
    "ganomaly": "Ganomaly",
    "gaussian": "Gaussian",
    "embedding": "Embedding",
    "ensemble": "Ensemble",
    "pretrained": "Pretrained",
}
NAMES = tuple(CLASSES)
imported_sources: set[str] = set()  # the users' files and modules that this process has imported


def make(name: str, profile: str = "paper", **settings: Any) -> Detector:
    """Build a detector from its name.

    Args:
        name: One of ``NAMES``, or your own subclass of ``Detector`` as ``mine.py:Knn`` or
            ``package.module:Knn``. Settings may follow as literals: ``mine.py:Knn(k=3)``. They
            override the other arguments, and ``profile`` may be one of them.
        profile: ``paper`` is each class's defaults. ``quick`` is the same code with less training.
        settings: Hyperparameters, which override the profile's.

    Example:
        >>> make("dictionary", "quick", nu=0.2)
        Dictionary(n_iter=5, nu=0.2)
        >>> make("dictionary(nu=0.2, profile='quick')")
        Dictionary(n_iter=5, nu=0.2)
    """
    name, named_settings = parse_detector_name(name)
    settings |= named_settings
    base_profile, profile = profile, settings.pop("profile", profile)
    if unknown := [value for value in (base_profile, profile) if value not in PROFILES]:
        raise InputError(f"Profile {unknown[0]!r} is unknown. Use one of: {', '.join(PROFILES)}.")
    detector_class = load_detector_class(name)
    detector = detector_class(**(detector_class.QUICK if profile == "quick" else {}))
    parameters = detector.get_params()
    for setting in settings:
        if setting not in parameters:
            raise InputError(
                f"{name} has no parameter {setting!r}. It has: {', '.join(parameters)}."
            )
    detector.set_params(**settings).check_settings()
    detector.__dict__.update(_name_and_profile=(format_detector_name(name), base_profile))
    return detector


def load_detector_class(name: str) -> type[Detector]:
    """Import the class that a name stands for. See ``make``."""
    name, _ = parse_detector_name(name)
    if name in CLASSES:
        return getattr(sys.modules[__name__], CLASSES[name])
    source, _, class_name = name.rpartition(":")
    if not source:
        raise InputError(
            f"Detector {name!r} is unknown. Use one of: {', '.join(NAMES)}; "
            "or name your own as mine.py:Knn."
        )
    imported_sources.add(source)
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else import_module(source)
    except (ImportError, SyntaxError, FileNotFoundError) as error:
        raise InputError(f"Cannot import {source}: {error}.") from None
    detector_class = getattr(module, class_name, None)
    if not (isinstance(detector_class, type) and issubclass(detector_class, Detector)):
        raise InputError(f"{source} has no subclass of asdlib's Detector called {class_name!r}.")
    if missing := sorted(detector_class.__abstractmethods__):
        raise InputError(f"{name} must define the methods {', '.join(missing)}.")
    return detector_class


def _import_file(path: Path) -> ModuleType:
    """Import a Python file as running it would, so that it finds the modules beside it."""
    path = path.expanduser().resolve(strict=True)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Under its own name a pickled detector finds it again. That name must not hide another module.
    spec = find_spec(path.stem) if path.stem.isidentifier() else None
    if spec and spec.origin == str(path):
        return import_module(path.stem)
    name = f"asdlib_user_{compute_digest(str(path))}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
