"""Identify the same clip in several tables, whatever its directory, audio format or row order."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from asdlib.data.audio import AUDIO_SUFFIXES
from asdlib.data.clips import MACHINE_KEY
from asdlib.errors import InputError
from asdlib.evaluation.protocols import RUN_KEY

AUDIO_SUFFIX = re.compile(f"({'|'.join(map(re.escape, AUDIO_SUFFIXES))})$", re.IGNORECASE)


def split_path(path: object) -> list[str]:
    """Split a POSIX or Windows path into its components."""
    return str(path).replace("\\", "/").split("/")


def shorten_paths(paths: list[str]) -> list[str]:
    """Return base names if they are unique, or else paths relative to the common directory.

    Example:
        >>> shorten_paths(["/mimii/id_00/normal/0.wav", "/mimii/id_00/abnormal/0.wav"])
        ['normal/0.wav', 'abnormal/0.wav']
    """
    base_names = [os.path.basename(path) for path in paths]
    if len(set(base_names)) == len(set(paths)):
        return base_names
    root = os.path.commonpath(paths)
    return [Path(path).relative_to(root).as_posix() for path in paths]


def get_clip_names(paths: pd.Series, depth: int = 1, keep_suffix: bool = False) -> pd.Series:
    """Return the last ``depth`` components of each path, by default without the audio suffix."""
    names = {path: "/".join(split_path(path)[-depth:]) for path in paths.unique()}
    if not keep_suffix:
        names = {path: AUDIO_SUFFIX.sub("", name) for path, name in names.items()}
    return paths.map(names)


def make_clip_keys(table: pd.DataFrame, by_machine: bool, depth: int = 1) -> pd.Series:
    """Return lower-case clip names, prefixed with the machine type if ``by_machine``."""
    keys = get_clip_names(table.path, depth)
    keys = (table.machine_type + " " + keys if by_machine else keys).str.lower()
    # The organisers name the same clip both section_00_0000 and section_00_test_0000.
    return keys.str.replace(r"(section_\d+)_test(_\d+)$", r"\1\2", regex=True)


def index_rows(*columns: np.ndarray | pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Index the distinct rows of ``columns`` in sorted order, far faster than ``groupby`` does.

    Returns:
        The first row that has each index, and the index of each row.

    Example:
        >>> index_rows(np.array(["b", "a", "b"]), np.array([1, 2, 1]))
        (array([1, 0]), array([1, 0, 1]))
    """
    indices = np.zeros(len(columns[0]), int)
    for column in columns:
        codes, values = pd.factorize(np.asarray(column), sort=True, use_na_sentinel=False)
        combined_codes = indices * len(values) + codes
        _, first_rows, indices = np.unique(combined_codes, return_index=True, return_inverse=True)
    return first_rows, indices


def make_unique_names(unit_rows: pd.DataFrame) -> pd.Series:
    """Return the shortest names that make one unit's clips unique within each run."""
    _, key_indices = index_rows(*(unit_rows[key] for key in ["domain", "label", "start", *RUN_KEY]))
    for depth in _get_depths(unit_rows.path):
        for keep_suffix in (False, True):  # a.wav and a.flac may be different clips
            names = get_clip_names(unit_rows.path, depth, keep_suffix)
            if len(index_rows(key_indices, names)[0]) == len(unit_rows):
                return names
    raise InputError(
        f"A clip of {unit_rows.machine_type.iloc[0]} {unit_rows.unit.iloc[0]} is scored twice by "
        "one detector and seed. Give each set of scores a distinct name in the detector column."
    )


def make_join_keys(
    labels: pd.DataFrame, scores: pd.DataFrame, source: str | Path
) -> tuple[pd.Series, pd.Series]:
    """Return the shortest keys that join ``labels``, read from ``source``, to ``scores``."""
    by_machine = (labels.machine_type != "").all()
    for depth in _get_depths(labels.path):
        label_keys, score_keys = (make_clip_keys(t, by_machine, depth) for t in (labels, scores))
        if "start" in labels and (labels.start > 0).any():
            label_keys += labels.start.map(" {:.3f}".format)
            score_keys += scores.start.map(" {:.3f}".format)
        files = scores.assign(key=score_keys)[score_keys.isin(label_keys)]
        files = files.drop_duplicates([*MACHINE_KEY, *RUN_KEY, "path", "key"])
        ambiguous = [*files.path[files.duplicated([*RUN_KEY, "key"])]]
        ambiguous += [*labels.path[label_keys.duplicated()]]
        if not ambiguous:
            return label_keys, score_keys
    raise InputError(
        f"{source} is ambiguous for the clip {ambiguous[0]}. "
        "Give each clip one row, with its machine_type or its directories."
    )


def look_up_clips(keys: pd.Series, values: pd.Series, source: Path) -> pd.Series:
    """Look up ``keys`` in the index of ``values``, which must hold each exactly once."""
    if len(duplicates := values.index[values.index.duplicated()]):
        raise InputError(f"{source} lists {duplicates[0]} twice. Keep one detector and one seed.")
    if len(missing := keys[~keys.isin(values.index)]):
        raise InputError(
            f"{source} has no {values.name} for {len(missing)} of the clips, such as "
            f"{missing.iloc[0]}. Add a row for each."
        )
    return keys.map(values)


def _get_depths(paths: pd.Series) -> range:
    return range(1, max(len(split_path(path)) for path in paths.unique()) + 1)
