"""The jobs of the record: every detector, its ablations, and the learning curves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from asdlib.data.datasets import ALL_YEARS
from asdlib.data.names import parse_year
from asdlib.detectors import NAMES, calibration
from asdlib.detectors.adaptation import raise_thresholds_for_target_domain
from asdlib.detectors.base import Detector
from asdlib.detectors.fusion import FusionOfDetectors
from asdlib.detectors.naming import format_variant
from asdlib.evaluation import score_table
from asdlib.experiments.fitting import Fit, fit_and_score
from asdlib.experiments.runner import Job, make_entry
from asdlib.experiments.store import Entry
from asdlib.features.views import VIEWS
lazy from asdlib.detectors.search import score_grid

GANOMALY: dict[str, dict[str, Any]] = {
    "ganomaly: no attention": {"attention": False},
    "ganomaly: weighted target": {"target": "weighted"},
    "ganomaly: no discriminator": {"w_adversarial": 0.0},
    "ganomaly: no second encoder": {"w_latent": 0.0, "scoring": "reconstruction"},
    "ganomaly: trained beta": {"activation": "trained_swish"},
    "ganomaly: relu": {"activation": "relu"},
}
DICTIONARY: dict[str, dict[str, Any]] = {
    "dictionary: printed": {"formulas": "printed"},
    "dictionary: continuous": {"scoring": "continuous"},
    "dictionary: sparse codes": {"coding": "sparse"},
    "dictionary: no dictionary": {"coding": "none"},
    "dictionary: one model a type": {"per_unit": False},
    "dictionary: super frames": {"context": 3, "n_atoms": 96},
}
AUTOENCODER: dict[str, dict[str, Any]] = {
    "autoencoder: super frames": {"context": 5},
    "autoencoder: wider": {"layers": (128, 64, 32, 16)},
}
GAUSSIAN: dict[str, dict[str, Any]] = {
    **{f"gaussian: {view} alone": {"views": (view,)} for view in VIEWS},
    "gaussian: local density": {"n_neighbours": 4},
    "gaussian: no background correction": {"background_weight": 0.0},
}
EMBEDDING: dict[str, dict[str, Any]] = {
    "embedding: with mixup": {"mixup": True},
    "embedding: two networks": {"n_networks": 2},
    "embedding: no shifts": {"shifts": None},
    "embedding: no speeds": {"speeds": None},
}
GANOMALY_STEPS = (500, 8_000)  # of the curve over training length, beside the default
WITH_LOUDNESS = "ensemble: with loudness"
WITH_PRETRAINED = "ensemble: with pretrained"
CURVE_SIZES = (5, 15, 30, 100, 300)  # training clips of each unit
DCASE, SINCE_2021 = range(2020, 10_000), range(2021, 10_000)
MEMBERS = ("gaussian", "embedding", "dictionary", "autoencoder")  # a fusion's job fits these


@dataclass(frozen=True)
class RecordJob(Job):
    """A job that also stores a fusion's members, and results that need no further training."""

    years: range = ALL_YEARS  #: of the data sets that it runs on; 0 for a data set without a year
    #: Maps the training rows and the seed to the rows to fit.
    select_training: Callable[[pd.DataFrame, int], pd.DataFrame] = lambda train, seed: train
    #: The settings, by name, of other fusions of the same fitted members.
    other_fusions: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Maps the fits, by name, and the test rows to additional entries.
    make_extra_entries: Callable[[dict[str, Fit], pd.DataFrame], list[Entry]] | None = None
    with_members: bool = True  #: whether a fusion's members get entries too
    #: Settings that shorten training, for each detector that has them. Entries do not show them.
    training_limits: dict[str, Any] = field(default_factory=dict)

    def applies_to(self, dataset: str, clips: pd.DataFrame) -> bool:
        train = self.select_training(clips[clips.split == "train"], 0)
        return (parse_year(dataset) or 0) in self.years and not train.empty

    def run(self, clips: pd.DataFrame, profile: str, seed: int) -> list[Entry]:
        train = self.select_training(clips[clips.split == "train"], seed)
        test = clips[clips.split == "test"]
        detectors = {
            name: replace(self, settings=settings).make_detector(profile, seed)
            for name, settings in ({self.name: self.settings} | self.other_fusions).items()
        }
        fits = self._fit_detectors(detectors, pd.concat([train, test]))
        entries = {
            name: make_entry(name, fit)
            for name, fit in fits.items()
            if self.with_members or name in detectors
        }
        for name, entry in entries.items():
            if ":" not in name and not self.training_limits:
                entry["training_thresholds"] = _compute_training_thresholds(fits[name])
        extra_entries = self.make_extra_entries(fits, test) if self.make_extra_entries else []
        return [*entries.values(), *extra_entries]

    def _fit_detectors(self, detectors: dict[str, Detector], clips: pd.DataFrame) -> dict[str, Fit]:
        """Fit ``detectors``. A member of several fusions is fitted once, and is returned too."""
        suffix = "".join(self.name.partition(":")[1:])
        fusions = {
            name: detector
            for name, detector in detectors.items()
            if isinstance(detector, FusionOfDetectors)
        }
        members = {
            name + suffix: member
            for fusion in fusions.values()
            for name, member in fusion.build_members().items()
        }
        fits = {}
        for name, detector in (members or detectors).items():
            settings = detector.get_params()
            limits = {key: value for key, value in self.training_limits.items() if key in settings}
            fits[name] = fit_and_score(clone(detector).set_params(**limits), clips, name)
            fits[name].detector.set_params(**{key: settings[key] for key in limits})
        for name, fusion in fusions.items():
            fits[name] = _fuse(fusion, {key: fits[key + suffix] for key in fusion.build_members()})
        return fits


def _fuse(fusion: FusionOfDetectors, members: dict[str, Fit]) -> Fit:
    """Compute the ``Fit`` of ``fusion`` from those of its members, without rescoring any clip."""
    fits = list(members.values())
    fusion.fuse({name: fit.detector for name, fit in members.items()})
    train, test = fits[0].train.reset_index(drop=True), fits[0].scores
    train = train.drop(fits[0].detector.set_aside_.index)
    by_clip = zip(*(fit.features or [] for fit in fits), strict=True)
    features = [dict(zip(members, clip, strict=True)) for clip in by_clip]
    raise_thresholds_for_target_domain(fusion, train, features)
    scores = fusion.combine([fit.scores.score.to_numpy() for fit in fits], test.unit)
    table = test.assign(score=scores, decision=fusion.decide(scores, test.unit))
    return Fit(fusion, fits[0].train, table, sum(fit.seconds for fit in fits))


def _compute_training_thresholds(fit: Fit) -> dict[Any, float]:
    """Compute each unit's threshold from in-sample scores, for the chapter on thresholds."""
    scores = pd.Series(fit.detector.decision_function(fit.train))
    units = fit.train.unit.to_numpy()
    return scores.groupby(units).quantile(1 - fit.detector.false_alarms).to_dict()


def select_consecutive_clips(train: pd.DataFrame, seed: int, size: int) -> pd.DataFrame:
    """Keep ``size`` consecutive source clips of each unit, or no rows if a unit has too few."""
    rng, kept = np.random.default_rng(seed), [train[train.domain == "target"]]
    for _, unit in train[train.domain != "target"].groupby("unit"):
        if len(unit) <= size:
            return train.iloc[:0]
        start = rng.integers(len(unit) - size + 1)
        kept.append(unit.iloc[start : start + size])
    return pd.concat(kept)


def assign_random_groups(train: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Assign the clips to random groups, so that cross-validation ignores their order."""
    folds = np.random.default_rng(seed).permutation(len(train)) % calibration.N_FOLDS
    return train.assign(group=folds.astype(str))


def search_kernels(fits: dict[str, Fit], test: pd.DataFrame) -> list[Entry]:
    """Score the fitted dictionary's codes with every kernel, nu and scoring rule."""
    dictionary: Any = fits["dictionary"].detector
    grid = score_grid(dictionary, test.assign(row_index=np.arange(len(test))))
    return [
        {
            "detector": name,
            "settings": dictionary.get_params() | dict(rows[["kernel", "nu", "scoring"]].iloc[0]),
            "scores": rows.sort_values("row_index").score.tolist(),
        }
        for name, rows in grid.groupby("detector")
    ]


def score_reconstruction(fits: dict[str, Fit], test: pd.DataFrame) -> list[Entry]:
    """Score with GANomaly's reconstruction error too, from the networks that were just trained."""
    ((name, fit),) = fits.items()
    detector = fit.detector.scored_by("reconstruction")  # type: ignore[attr-defined]
    rescored = fit._replace(detector=detector, scores=score_table(detector, test))
    return [make_entry(f"{name}{',' if ':' in name else ':'} reconstruction", rescored)]


def _make_ganomaly_job(name: str, settings: dict[str, Any]) -> RecordJob:
    if settings.get("scoring") == "reconstruction":  # it has no latent score
        return RecordJob(f"{name}, reconstruction", settings, years=SINCE_2021)
    return RecordJob(name, settings, years=SINCE_2021, make_extra_entries=score_reconstruction)


_CUSTOM_JOBS = [
    RecordJob("ensemble", other_fusions={WITH_LOUDNESS: {"loudness": True}}),
    RecordJob("mixture", make_extra_entries=search_kernels),
    RecordJob("ganomaly", make_extra_entries=score_reconstruction),
]
JOBS = [
    *_CUSTOM_JOBS,
    *(
        RecordJob(name)
        for name in NAMES
        if name not in (*MEMBERS, *(job.name for job in _CUSTOM_JOBS))
    ),
    *(RecordJob(name, settings) for name, settings in GAUSSIAN.items()),
    *(
        RecordJob(name, settings, years=DCASE)
        for name, settings in (DICTIONARY | EMBEDDING).items()
    ),
    *(RecordJob(name, settings, years=range(2020, 2021)) for name, settings in AUTOENCODER.items()),
    *(_make_ganomaly_job(name, settings) for name, settings in GANOMALY.items()),
    *(
        replace(_make_ganomaly_job(f"ganomaly: {n} steps", {"steps": n}), years=range(2020, 2021))
        for n in GANOMALY_STEPS
    ),
    RecordJob(WITH_PRETRAINED, {"pretrained": True}, years=DCASE, with_members=False),
    RecordJob("gaussian: random folds", select_training=assign_random_groups),
    RecordJob("baseline: random folds", select_training=assign_random_groups, years=range(1)),
    *(
        RecordJob(
            f"{name}: {n} clips",
            years=DCASE,
            select_training=partial(select_consecutive_clips, size=n),
        )
        for name in ("baseline", "gaussian")
        for n in CURVE_SIZES
    ),
]


def format_rerun_commands(names: Iterable[str]) -> dict[str, str]:
    """Return the command that reruns each variant among ``names``, which the record uses.

    Example:
        >>> print(*format_rerun_commands(["ganomaly", "ganomaly: no attention"]).values())
        asdlib compare ganomaly "ganomaly(attention=False)" --data recordings --out out
    """
    variants = GANOMALY | {WITH_LOUDNESS: {"loudness": True}}
    for job in JOBS:
        variants[job.name] = job.settings
        if job.make_extra_entries is score_reconstruction:
            name = f"{job.name}{',' if job.settings else ':'} reconstruction"
            variants[name] = job.settings | {"scoring": "reconstruction"}
    commands = {}
    for name in names:
        method, _, variant = name.partition(": ")
        if variants.get(name):
            commands[name] = format_compare_command(method, variants[name])
        elif variant:  # it selects other training clips, or comes from the kernel search
            fusion = f"ensemble: {variant}"
            job_name = next((job for job in (name, fusion) if job in variants), "mixture")
            commands[name] = f'asdlib record recordings --only "{job_name}" --out out'
            if job_name != name:
                commands[name] += "  # that job includes this variant"
    return commands


def format_compare_command(method: str, settings: dict[str, Any]) -> str:
    """Format the command that compares ``method`` with its variant that has ``settings``."""
    variant = format_variant(method, settings)
    return f'asdlib compare {method} "{variant}" --data recordings --out out'
