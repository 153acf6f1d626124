"""Writing simulated recordings in the layouts and names of the official development sets."""

import io
import json
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple

import soundfile
from joblib import Parallel, delayed
lazy from tqdm import tqdm

from asdlib import files
from asdlib.data.names import SIMULATION_MANIFEST
from asdlib.data.simulate.machines import faults
from asdlib.data.simulate.physics import SAMPLE_RATE
from asdlib.data.simulate.recording import UNITS, check_seconds, get_conditions, synthesise
from asdlib.data.storage import get_cache_directory, lock_workspace
from asdlib.errors import InputError, check_choice
from asdlib.parallel import get_thread_count, map_in_threads

N_TARGET_TRAIN = 3
N_TRAIN, N_TEST, SECONDS, SEED = 30, 10, 4.0, 0  # the defaults


class Clip(NamedTuple):
    """A clip to be written."""

    name: str  # relative to the machine directory
    unit: str
    domain: str
    fault: str | None


def simulate(
    folder: str | Path,
    *,
    machines: Iterable[str] | None = None,
    years: Iterable[int] = (2020, 2021),
    n_train: int = N_TRAIN,
    n_test: int = N_TEST,
    seconds: float = SECONDS,
    seed: int = SEED,
) -> Path:
    """Write simulated clips to ``folder/simulated<year>/<machine type>/``.

    An earlier simulation of the same machine is replaced, unless a file in its directory has been
    added or modified since.

    Args:
        folder: The output directory.
        machines: Machine types. By default, all those of ``years``.
        years: The layouts to write: 2020, 2021 or both.
        n_train: The number of source-domain training clips in each unit.
        n_test: The number of test clips of each label, in each unit and domain.
        seconds: The duration of a clip.
        seed: The same seed gives the same clips.

    Returns:
        The output directory.

    Example:
        >>> root = simulate(
        ...     tempfile.mkdtemp(), machines=["fan"], years=[2020], n_train=1, n_test=1, seconds=1
        ... )
        >>> len(list(root.glob("simulated2020/fan/*/*.wav")))  # 3 clips in each of 4 units
        12
    """
    for name, count in {"n_train": n_train, "n_test": n_test}.items():
        if count < 1:
            raise InputError(f"{name} must be at least 1, got {count}.")
    check_seconds(seconds)
    root = Path(folder).expanduser()
    targets = _list_targets(root, machines, years)
    for target in targets:
        _check_replaceable(target)
    files.check_writable(root)
    for target, year in targets.items():
        with lock_workspace(target) as workspace:
            output = _write_machine(workspace, year, target.name, n_train, n_test, seconds, seed)
            if target.exists():
                _check_replaceable(target)  # again, since writing can take minutes
                target.rename(workspace / "old")
            output.rename(target)
    return root


def default_folder(machines: Iterable[str] | None = None) -> Path:
    """Return the cached directory of simulated machines at the default settings.

    Any of ``machines`` that it lacks are written first; it may also contain others. Its name is a
    hash of the simulator's source, so editing the simulator invalidates the cache. If the cache is
    read-only, a temporary directory is used.
    """
    machines = list(machines or [])
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = get_cache_directory() / "simulated" / files.compute_digest(source)
    if not all(target.exists() for target in _list_targets(root, machines, UNITS)):
        try:
            files.check_writable(root)
        except InputError:
            root = Path(_get_temporary_directory().name)
    targets = _list_targets(root, machines, UNITS)
    if missing := [(target, year) for target, year in targets.items() if not target.exists()]:
        # Synthesis holds the GIL for much of its time, so each machine gets a process.
        parallel = Parallel(min(len(missing), get_thread_count()), return_as="generator")
        results = parallel(starmap(delayed(_write_default_machine), missing))
        list(tqdm(results, "Simulating", len(missing), unit="machine", delay=2))
    return root


def fault_of(path: str | Path) -> str | None:
    """Return the fault name of a simulated file, or None for a normal clip or a real recording."""
    path = Path(path).absolute()
    manifest = path.parent.parent / SIMULATION_MANIFEST
    clips = json.loads(manifest.read_text()) if manifest.is_file() else {}
    return clips.get(f"{path.parent.name}/{path.name}", {}).get("fault")


@cache
def _get_temporary_directory() -> tempfile.TemporaryDirectory:
    """Return the temporary directory of this process, which is removed at exit."""
    return tempfile.TemporaryDirectory(prefix="asdlib-simulated-")


def _list_targets(
    root: Path, machines: Iterable[str] | None, years: Iterable[int]
) -> dict[Path, int]:
    """Map each requested machine directory to its year."""
    years = list(years)
    if not years or not set(years) <= set(UNITS):
        raise InputError(f"years must be among {list(UNITS)}, got {years}.")
    available = sorted({name for year in years for name in UNITS[year]})
    requested = list(machines or available)
    for name in requested:
        check_choice("machine", name, available)
    pairs = product(years, requested)
    return {root / f"simulated{year}" / name: year for year, name in pairs if name in UNITS[year]}


def _list_clips(year: int, machine_type: str, n_train: int, n_test: int) -> Iterator[Clip]:
    """Yield every clip of one machine type. Anomalous clips cycle through the type's faults."""
    fault_names = list(faults(machine_type))
    domains = ["source"] if year == 2020 else ["source", "target"]
    for unit, domain in product(UNITS[year][machine_type], domains):
        speed, load, factory = get_conditions(unit, domain)
        attributes = f"speed_{100 * speed:.0f}_load_{100 * load:.0f}_factory_{factory}"
        for split, label, count in [
            ("train", "normal", n_train if domain == "source" else N_TARGET_TRAIN),
            ("test", "normal", n_test),
            ("test", "anomaly", n_test),
        ]:
            for i in range(count):
                if year == 2020:
                    name = f"{split}/{label}_{unit}_{i:08d}"
                elif split == "train":
                    name = f"train/{unit}_{domain}_train_normal_{i:04d}_{attributes}"
                else:
                    name = f"{domain}_test/{unit}_{domain}_test_{label}_{i:04d}"
                fault = fault_names[i % len(fault_names)] if label == "anomaly" else None
                yield Clip(f"{name}.wav", unit, domain, fault)


def _write_default_machine(target: Path, year: int) -> None:
    """Write ``target`` at the default settings, unless another process has written it meanwhile."""
    with lock_workspace(target) as workspace:
        if not target.exists():
            settings = N_TRAIN, N_TEST, SECONDS, SEED
            _write_machine(workspace, year, target.name, *settings, quiet=True).rename(target)


def _write_machine(
    workspace: Path,
    year: int,
    machine: str,
    n_train: int,
    n_test: int,
    seconds: float,
    seed: int,
    quiet: bool = False,
) -> Path:
    """Write one machine type's clips and their manifest, and return the new directory."""
    clips = list(_list_clips(year, machine, n_train, n_test))
    manifest = json.dumps({clip.name: {"fault": clip.fault} for clip in clips}).encode()
    # The clips are staged on disk, since a full-size set takes gigabytes.
    paths = {clip.name: workspace / f"{index}.wav" for index, clip in enumerate(clips)}

    def write_clip(clip: Clip) -> None:
        name, unit, domain, fault = clip
        waveform = synthesise(
            machine, unit, fault=fault, domain=domain, seconds=seconds, take=name, seed=seed
        )
        buffer = io.BytesIO()  # given a path, soundfile would sync each file to disk
        soundfile.write(buffer, waveform, SAMPLE_RATE, "PCM_16", format="WAV")
        paths[name].write_bytes(buffer.getvalue())

    results, title = map_in_threads(write_clip, clips), f"Simulating {machine} ({year})"
    list(tqdm(results, title, len(clips), unit="clip", delay=2, mininterval=1, disable=quiet))
    files.write_directory(workspace / "new", {SIMULATION_MANIFEST: manifest, **paths})
    return workspace / "new"


def _check_replaceable(target: Path) -> None:
    """Raise ``InputError`` unless ``target`` contains only unmodified simulator output."""
    if target.is_symlink() or target.is_file():
        files.check_replaceable(target.parent, [target.name])
    paths = [path for path in target.rglob("*") if path.is_symlink() or not path.is_dir()]
    names = {path.relative_to(target).as_posix() for path in paths}
    files.check_replaceable(target, names - {files.MANIFEST})
