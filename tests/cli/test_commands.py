import errno
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import hum, save

from asdlib.cli import main
from asdlib.evaluation import per_domain, read_scores, verdict
from asdlib.experiments import runner
from asdlib.reporting.metrics import NO_AUC_MESSAGE

# A fast detector, whose scores differ from those in run_directory.
ONE_VIEW = "gaussian(views=['peaks'])"


@pytest.fixture
def asdlib(capsys):
    def run_command(*arguments):
        capsys.readouterr()
        main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run_command


@pytest.fixture(scope="module")
def run_directory(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    main(["run", "gaussian", str(tiny), "--out", str(out), "--set", "views=['level']"])
    return out


def test_run_is_deterministic_and_both_output_formats_agree(asdlib, tiny, run_directory, tmp_path):
    stdout = asdlib("run", "gaussian", tiny, "--out", tmp_path, "--set", "views=['level']")
    assert (tmp_path / "scores.csv").read_bytes() == (run_directory / "scores.csv").read_bytes()
    assert stdout.startswith(asdlib("evaluate", tmp_path / "scores.csv"))
    (tmp_path / "scores.csv").unlink()
    expected = (
        "machine_type,unit,domain,auc,pauc\nfan,id_00,source,1.0,1.0\nfan,id_01,source,1.0,1.0\n"
    )
    assert (
        asdlib("evaluate", tmp_path, "--csv")
        == asdlib("evaluate", run_directory, "--csv")
        == expected
    )


RESAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").replace(",wav", ".wav"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Scores, March\n\n" + text.replace("\n", "\n,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": str.upper,
    "reordered": lambda text: "\n".join(text.splitlines()[:1] + text.splitlines()[:0:-1]),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("name", ["scores.csv", "anomaly_score_fan_id_00.csv"])
def test_resaved_scores_give_the_same_metrics(asdlib, tmp_path, name, resave):
    clips = [f"{label}_id_00_{i}.wav" for i, label in enumerate(["normal", "anomaly"] * 2)]
    rows = [f"{clip},{score}" for clip, score in zip(clips, [0.5, 0.25, -1.5, 10.5], strict=True)]
    if name == "scores.csv":
        rows = ["path,score,label,machine_type", *(f"{r},{r.split('_')[0]},fan" for r in rows)]
    (tmp_path / name).write_bytes(resave("\n".join(rows) + "\n").encode())
    assert "fan,id_00,source,0.75," in asdlib("evaluate", tmp_path, "--csv")


def test_missing_score_on_the_first_line_is_rejected(asdlib, tmp_path):
    rows = "normal_id_00_1.wav,\nnormal_id_00_2.wav,1\nanomaly_id_00_1.wav,2\n"
    (tmp_path / "anomaly_score_fan_id_00.csv").write_text(rows)
    with pytest.raises(SystemExit, match="line 1"):
        asdlib("evaluate", tmp_path)


def test_unlabelled_clips_get_decisions_but_no_auc(asdlib, tiny, tmp_path):
    shutil.copytree(tiny / "fan/train", tmp_path / "fan/train")
    save(tmp_path / "fan/test/id_01_00000000.wav", hum(7, pitch=700, rattle=True))
    stdout = asdlib("run", "gaussian", tmp_path / "fan", "--out", tmp_path / "out")
    assert NO_AUC_MESSAGE in stdout
    assert (tmp_path / "out/decision_result_fan_id_01.csv").read_text() == "id_01_00000000.wav,1\n"


def test_2021_files_have_the_evaluators_names(asdlib, tmp_path):
    options = ["--machine", "fan", "--year", 2021, "--train", 5, "--test", 2, "--seconds", 1]
    asdlib("simulate", tmp_path / "data", *options)
    asdlib("run", "dictionary", tmp_path / "data", "--out", tmp_path / "out", "--profile", "quick")
    assert {path.name for path in (tmp_path / "out").glob("*_test.csv")} == {
        f"{kind}_fan_section_0{section}_{domain}_test.csv"
        for kind in ("anomaly_score", "decision_result")
        for section in range(3)
        for domain in ("source", "target")
    }


def test_names_are_escaped_in_csv_cells_and_paths(asdlib, tiny_clips, tmp_path):
    clips = tiny_clips.assign(machine_type="=1+1/../../x", unit="../" + tiny_clips.unit)
    clips.to_csv(tmp_path / "clips.csv", index=False)
    asdlib("run", ONE_VIEW, tmp_path, "--out", tmp_path / "out")
    assert {path.parent for path in tmp_path.rglob("*.csv")} == {tmp_path, tmp_path / "out"}
    assert ",'=1+1/" in (tmp_path / "out/scores.csv").read_text()
    assert set(read_scores(tmp_path / "out/scores.csv").machine_type) == {"=1+1/../../x"}


@pytest.mark.parametrize("edited", [False, True])
def test_run_does_not_overwrite_user_files(asdlib, tiny, tmp_path, edited):
    if edited:
        asdlib("run", ONE_VIEW, tiny, "--out", tmp_path)
    (tmp_path / "scores.csv").write_text("user data")
    with pytest.raises(SystemExit, match="scores.csv"):
        asdlib("run", ONE_VIEW, tiny, "--out", tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "user data"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "forest", ".", "--out", "o"], "'forest'"),
        (["run", "gaussian", ".", "--out", "o", "--set", "nu"], "name=value"),
        (["run", "gaussian", "nowhere", "--out", "o"], "nowhere"),
        (["run", "gone.py:Knn", ".", "--out", "o"], "gone.py"),
        (["run", "json:dumps", ".", "--out", "o"], "'dumps'"),
        (["compare", "gaussian", "--data=.", "--out=o", "--set=k=1"], "--set 'k'"),
        (["compare", "gaussian", "--data=.", "--out=o", "--seeds=0"], "--seeds"),
        (["evaluate", "."], "scores.csv"),
        (["simulate", "o", "--machine", "kettle"], "kettle"),
        (["frobnicate"], "frobnicate"),
    ],
)
def test_invalid_input_gives_one_line_and_writes_nothing(
    tmp_path, monkeypatch, capfd, caplog, arguments, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert message in exit_info.value.code and "\n" not in exit_info.value.code
    assert capfd.readouterr() == ("", "") and not caplog.text and not list(tmp_path.iterdir())


def test_an_error_prints_one_line_to_stderr_and_exits_with_1(tmp_path):
    arguments = ["run", "gaussian", "nowhere", "--out", "o"]
    command = [sys.executable, "-c", "from asdlib.cli import main; main()", *arguments]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1 and not process.stdout and not list(tmp_path.iterdir())
    assert "nowhere" in process.stderr and process.stderr.count("\n") == 1


def test_a_file_that_a_users_detector_leaves_open_is_flushed_at_exit(tiny, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from asdlib.detectors import Gaussian\n"
        "LOG = open('log.txt', 'w')\n"
        "class Logged(Gaussian):\n"
        "    def describe(self, waveform):\n"
        "        LOG.write('x')\n"
        "        return super().describe(waveform)\n"
    )
    arguments = ["run", "mine.py:Logged", tiny, "--out", "out"]
    command = [sys.executable, "-c", "from asdlib.cli import main; main()", *arguments]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len((tmp_path / "log.txt").read_text()) >= len(list(tiny.rglob("*.wav")))


def test_fault_in_a_long_file_is_reported_with_its_timestamp(asdlib, tmp_path):
    for seed in (1, 2):
        save(tmp_path / f"saw/train/{seed}.wav", hum(seed, 60))
    save(tmp_path / "saw/test/today.wav", np.r_[hum(3, 60), hum(4, 20, rattle=True)])
    stdout = asdlib("run", "gaussian", tmp_path / "saw", "--out", tmp_path / "out")
    scores = read_scores(tmp_path / "out/scores.csv")
    assert (
        scores.start.tolist() == list(range(0, 80, 10)) and (scores.end - scores.start == 10).all()
    )
    assert scores.decision[6:].all() and scores.decision[:6].sum() <= 2
    assert f"{scores.decision.sum()} of 8 clips were flagged" in stdout
    assert "chance would flag about 0.8" in stdout and "today.wav  1:10 to 1:20" in stdout


@pytest.mark.parametrize("failing_write", range(1, 8))  # 2 write probes, then 5 files
def test_a_full_disk_leaves_the_old_results(
    asdlib, tiny, run_directory, tmp_path, monkeypatch, failing_write
):
    out, writes, write = shutil.copytree(run_directory, tmp_path / "out"), [], Path.write_bytes

    def write_until_full(path, content):
        writes.append(path)
        if len(writes) >= failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(SystemExit, match="No space left"):
        asdlib("run", ONE_VIEW, tiny, "--out", out, "--set", "false_alarms=0.9")
    assert {p.name: p.read_bytes() for p in out.iterdir()} == {
        p.name: p.read_bytes() for p in run_directory.iterdir()
    }


DETECTOR_SOURCE = """
from dataclasses import dataclass

import numpy as np

from asdlib.detectors import Detector


@dataclass(kw_only=True, eq=False, repr=False)
class Level(Detector):
    sign: int = 1

    def describe(self, waveform):
        return waveform.std()

    def learn(self, features, units):
        self.mean_ = np.mean(features)

    def score_clip(self, features, unit):
        return self.sign * (features - self.mean_)
"""


def test_compare_runs_a_users_file_and_refits_only_what_changed(
    asdlib, tiny, tmp_path, monkeypatch
):
    fits, fit_and_score = [], runner.fit_and_score
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(
        runner, "fit_and_score", lambda *args: fits.append(args[2]) or fit_and_score(*args)
    )
    source_path, out = tmp_path / "my idea.py", tmp_path / "out"
    source_path.write_text(DETECTOR_SOURCE)
    command = [
        "compare",
        "gaussian",
        f"{source_path}:Level",
        "--data",
        tiny,
        "--out",
        out,
        "--seeds",
        2,
    ]
    stdout = asdlib(*command, "--set", "Level.sign=-1")
    table = pd.read_csv(out / "comparison.csv").set_index("detector")
    assert table.auc.to_dict() == {"gaussian": 1, "my idea.Level(sign=-1)": 0}
    scores = read_scores(out / "scores.csv")
    assert table.gap["my idea.Level(sign=-1)"] == -1
    expected = verdict(per_domain.differences(scores, "my idea.Level(sign=-1)", "gaussian").iloc[0])
    assert table.verdict["my idea.Level(sign=-1)"] == expected and expected in stdout
    assert "my idea.Level(sign=$-$1)" in (out / "comparison.tex").read_text()
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")

    asdlib("run", f"{source_path}:Level(sign=-1)", tiny, "--out", tmp_path / "single")
    compared = scores.query("detector != 'gaussian' and seed == 0")
    single = read_scores(tmp_path / "single/scores.csv")
    pd.testing.assert_frame_equal(compared.reset_index(drop=True), single[compared.columns])

    assert asdlib(*command, "--set", "Level.sign=-1") == stdout and len(fits) == 4
    source_path.write_text(DETECTOR_SOURCE + "# edited")
    asdlib(*command, "--set", "Level.sign=-1")
    assert fits[4:] == ["my idea.Level(sign=-1)"] * 2


def test_help_imports_no_numerical_library():
    script = "import sys; from asdlib.cli import main; main(['run', '--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "--clip-seconds" in words
    assert not {"numpy", "pandas", "torch"} & set(words)
