"""The one contract that every detector keeps."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from conftest import hum, save
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from asdlib.data.audio import read
from asdlib.detectors import NAMES, Embedding, Gaussian, make
from asdlib.errors import InputError
from asdlib.evaluation import auc

DETERMINISTIC = ("gaussian", "pretrained")


@pytest.fixture(scope="module")
def make_quick(tiny_whisper):
    """A function that makes a detector with a short training, which suffices for the contract."""
    settings = {"ganomaly": {"steps": 50}, "pretrained": {"model": tiny_whisper}}
    with pytest.MonkeyPatch.context() as monkeypatch:
        # The ensemble's members have no settings but their profile.
        monkeypatch.setitem(Embedding.QUICK, "steps", 30)
        yield lambda name: make(name, "quick", **settings.get(name, {}))


@pytest.fixture(scope="module")
def split(tiny_clips):
    return tiny_clips[tiny_clips.split == "train"], tiny_clips[tiny_clips.split == "test"]


@pytest.fixture(scope="module", params=NAMES)
def fitted(request, split, make_quick):
    return make_quick(request.param).fit(split[0])


@pytest.fixture(scope="module")
def scores(fitted, split):
    return fitted.decision_function(split[1])


def test_it_hears_a_loud_rattle(fitted, split, scores):
    test = split[1]
    assert auc(test.label == "anomaly", scores) > 0.9
    np.testing.assert_array_equal(fitted.predict(test), scores > test.unit.map(fitted.thresholds_))


def test_a_score_depends_only_on_audio_and_unit(fitted, split, scores, tmp_path):
    test = split[1]
    loud = save(tmp_path / "normal_id_01_1.wav", 3 * hum(1, rattle=True))
    renamed = tmp_path / "anomaly_id_07_1.wav"
    renamed.symlink_to(test.path.iloc[0])
    others = test.iloc[:2].assign(path=[renamed, loud], label=None, domain="target")
    assert fitted.decision_function(others)[0] == scores[0]
    assert fitted.decision_function(test.iloc[[3]])[0] == scores[3]
    np.testing.assert_array_equal(fitted.decision_function(test[::-1])[::-1], scores)


def test_clones_and_pickles_repeat_it_and_seeds_matter(fitted, split, scores):
    train, test = split
    with pytest.raises(NotFittedError):
        clone(fitted).decision_function(test)
    np.testing.assert_array_equal(clone(fitted).fit(train).decision_function(test), scores)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).decision_function(test), scores
    )
    reseeded = clone(fitted).set_params(random_state=1).fit(train).decision_function(test)
    assert np.array_equal(reseeded, scores) == (type(fitted).__name__.lower() in DETERMINISTIC)


def test_a_longer_clip_is_used_to_its_end(fitted, split, tmp_path):
    endings = [np.concatenate([hum(0), hum(1, rattle=rattle)]) for rattle in (False, True)]
    paths = [save(tmp_path / f"{i}.wav", waveform) for i, waveform in enumerate(endings)]
    healthy, faulty = fitted.decision_function(split[0].iloc[:2].assign(path=paths, end=2))
    assert faulty > healthy


def test_arrays_get_the_scores_of_their_files(fitted, split, scores):
    test = split[1]
    arrays = pd.DataFrame({"waveform": test.path.map(read), "unit": test.unit})
    np.testing.assert_array_equal(fitted.decision_function(arrays), scores)


def test_it_can_be_fitted_on_arrays_and_refuses_what_is_no_waveform():
    waveforms = np.array([hum(i) for i in range(12)])
    detector = make("gaussian").fit(waveforms)
    assert detector.predict([hum(20, rattle=True), waveforms[0]]).tolist() == [1, 0]
    for bad in (waveforms[0], waveforms[:, None], (waveforms * 2**15).astype("int16")):
        with pytest.raises(InputError, match="clips, samples"):
            detector.predict(bad)
    with pytest.raises(InputError, match="waveform 1 holds non-finite"):
        detector.predict([waveforms[0], np.full(16_000, np.nan)])


def test_the_path_of_a_long_file_is_judged_by_its_clips(tmp_path, caplog):
    detector = make("gaussian").fit([save(tmp_path / "train.wav", hum(0, 40))])
    assert "single recording" in caplog.text and len(detector.held_out_) == 20
    half_faulty = np.r_[hum(1, 20), hum(2, 20, rattle=True)]
    paths = [save(tmp_path / "good.wav", hum(3, 40)), save(tmp_path / "bad.wav", half_faulty)]
    assert detector.predict(paths).tolist() == [0, 1]


def test_unknown_units_and_unreadable_clips_are_errors(fitted, split):
    test = split[1]
    with pytest.raises(InputError, match="id_09"):
        fitted.predict(test.assign(unit="id_09"))
    with pytest.raises(InputError, match="gone.wav"):
        fitted.predict(test.assign(path=[*test.path[1:], "gone.wav"]))
    with pytest.raises(InputError, match="which unit"):
        fitted.predict(["clip.wav"])
    np.testing.assert_array_equal(fitted.predict(list(test.path)), fitted.predict(test))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_five_short_silent_paths_run_and_flag_none_of_their_like(name, make_quick, tmp_path):
    paths = [save(tmp_path / f"{i}.wav", np.zeros(8000)) for i in range(6)]
    detector = make_quick(name).fit(paths[:5])
    assert detector.predict(paths[5:]).tolist() == [0]
    assert np.isfinite(detector.decision_function([save(tmp_path / "a.wav", hum(0))])).all()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("forest", {}, "'forest' is unknown"),
        ("baseline", {"epoch": 1}, "no parameter 'epoch'"),
        ("baseline", {"epochs": 0}, "epochs=0"),
        ("baseline", {"layers": (8, "x")}, "layers="),
        ("dictionary", {"kernel": "cubic"}, "should be 'linear'"),
        ("dictionary", {"nu": 2}, "nu=2"),
        ("dictionary", {"n_atoms": 8, "n_nonzero": 16}, "n_nonzero=16.*n_atoms=8"),
        ("ganomaly", {"w_latent": 0}, "scoring='reconstruction'"),
        ("gaussian", {"false_alarms": 10}, "less than 1"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        make(name, **settings)


def test_two_years_are_never_fitted_together(split):
    with pytest.raises(InputError, match="one machine type"):
        make("gaussian").fit(split[0].assign(dataset=["dcase2020", "dcase2021"] * 12))


def test_a_users_own_fields_have_only_the_bounds_that_they_state():
    @dataclass(kw_only=True, eq=False, repr=False)
    class Mine(Gaussian):
        lowest_band: int = 0
        floor_db: float = -60.0

    Mine().check_settings()
    with pytest.raises(InputError, match="lowest_band=0.5 is invalid"):
        Mine(lowest_band=0.5).check_settings()
