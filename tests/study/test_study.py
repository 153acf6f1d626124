"""The build, on a tiny study: what runs, what is reused, and what the pages show."""

import errno
import json
import re
import shutil
import sys
import threading
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from tiny_study import (
    activate_study,
    pop_run_log,
    read_method_scores,
    read_page_text,
    replace_in_file,
    stub_site,
    write_machine,
)

from asdlib import __version__, files
from asdlib.errors import InputError
from asdlib.evaluation import read_scores
from asdlib.study import contents
from asdlib.study.build import book, build
from asdlib.study.machines import Machine
from asdlib.study.parameters import parse_settings, substitute_values
from asdlib.study.site.assets import Assets
from asdlib.study.site.hosting import WHEEL

UNSAFE_NAME = 'my "<i>{x}*$press$ é'
FAN, SLIDER = "method fan dcase2020", "method slider dcase2020"


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The tiny study as the working directory, with two machines of 2020."""
    activate_study(tmp_path, monkeypatch)
    return tmp_path


@pytest.fixture
def runs_only(study, monkeypatch):
    """Stub the site build, and omit the chapters that log nothing, to check only what runs."""
    _, method, results = contents.CONTENTS["First"]
    monkeypatch.setattr(contents, "LANDING", method)  # the first chapter, in place of the index
    contents.CONTENTS["First"] = [results]
    stub_site(monkeypatch)


def build_book(*settings, **options):
    return build("data", settings=list(settings), out=Path("out"), **options)


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    """A book of several years and a custom machine, built with a broken `python3` kernel spec."""
    root = tmp_path_factory.mktemp("book")
    with pytest.MonkeyPatch.context() as monkeypatch:
        activate_study(root, monkeypatch)
        (root / "book/reference").mkdir()
        (root / "book/reference/parameters.md").write_text("# Parameters\n")
        contents.CONTENTS["Second"].append("reference/parameters")
        replace_in_file(root / "notebooks/zhu2021/shift.py", "# a setting", "# a | <b> *setting*")
        write_machine(root / "data/dcase2021/fan")
        write_machine(root / "data/dcase2021/gearbox")
        write_machine(root / "data/dcase2023/fan", target=True)
        write_machine(root / "data" / UNSAFE_NAME, custom_names=True)
        (root / "kernels/python3").mkdir(parents=True)
        spec = {"argv": ["false"], "language": "python", "display_name": "Wrong"}
        (root / "kernels/python3/kernel.json").write_text(json.dumps(spec))
        monkeypatch.setenv("JUPYTER_PATH", str(root))
        monkeypatch.setenv("OMP_NUM_THREADS", "2")  # so that Sphinx runs in parallel
        return build_book("method.nu=0.25").parent


def test_each_machine_runs_in_the_part_of_its_year(html):
    assert read_method_scores(html.parent) == [
        ["fan", "dcase2020", "quick", 0.25],
        ["fan", "dcase2021", "quick", 0.1],
        ["fan", "dcase2023", "quick", 0.1],
        ["gearbox", "dcase2021", "quick", 0.1],
        [UNSAFE_NAME, "", "quick", 0.25],
        ["slider", "dcase2020", "quick", 0.25],
    ]
    score_lines = re.findall(r"read \[(DATA/.*)\]", read_page_text(html / "zhang2020/results.html"))
    assert len(score_lines) == 3 and not any(
        "2021" in line or "2023" in line for line in score_lines
    )


def test_scores_record_the_profile_and_training_size(html):
    changed, plain = (
        read_scores(html.parent / "results" / run / "scores.csv").iloc[0]
        for run in ("zhang2020/method.fan.dcase2020", "zhu2021/shift.fan.dcase2023")
    )
    assert (changed.profile, changed.n_train) == ("quick, with nu=0.25", 5)
    assert (plain.profile, plain.n_train) == ("quick", 6)  # five source clips and one target clip


def test_a_page_shows_the_parameters_that_it_ran_with(html):
    page = read_page_text(html / "zhang2020/method.fan.dcase2020.html")
    assert 'machine_type = "fan"  # which machine' in page
    assert "nu = 0.25  # a setting" in page and "# Parameters" not in page


def test_the_manual_lists_each_chapters_default_parameters(html):
    page = BeautifulSoup((html / "reference/parameters.html").read_text(), "html.parser")
    rows = {
        table.find_previous("a", "reference")["href"]: [
            [cell.text for cell in row.select("td")] for row in table.select("tbody tr")
        ]
        for table in page.article.select("table")
    }
    assert len(rows) == 4 and rows["../zhang2020/results.html"] == [["results_dir", "''", ""]]
    assert rows["../zhang2020/method.html"][0] == ["machine_type", "'slider'", "which machine"]
    assert ["nu", "0.1", "a setting"] in rows["../zhang2020/method.html"]
    assert ["nu", "0.1", "a | <b> *setting*"] in rows["../zhu2021/shift.html"]


def test_the_featured_machine_has_a_target_domain_where_one_is_needed(html):
    assert 'dataset = "dcase2023"' in read_page_text(html / "zhu2021/shift.html")


def test_the_row_links_to_present_machines_and_names_absent_ones(html):
    row = re.search(
        '<nav class="asd-machines".*?</nav>', (html / "zhu2021/shift.html").read_text(), re.S
    )
    links = re.findall(r'href="(.*?)"', row[0])
    assert len(links) == 3 and all((html / "zhu2021" / link).is_file() for link in links)
    assert "DCASE 2021" in row[0] and "DCASE 2023" in row[0]
    absent = re.findall(r'asd-absent">(\w+)', row[0])
    assert sorted(absent) == ["ToyCar", "ToyTrain", "pump", "slider", "valve"]


def test_a_machine_name_is_escaped(html):
    (variant,) = html.glob("zhang2020/method.my*.html")
    title = re.search("<h1>(.*?)<a", variant.read_text())[1]
    assert "&lt;i&gt;{x}*$press$ é" in title
    assert "<i>{x}" not in (html / "zhang2020/method.html").read_text()


def test_variants_are_excluded_from_the_menu_and_the_search(html):
    assert "method.fan" not in (html / "index.html").read_text()
    index = (html / "searchindex.js").read_text()
    assert index.count("aardvark") == 1 and "method.fan" not in index


def test_stderr_and_local_paths_reach_no_page(html):
    assert "paths DATA OUT/output ." in read_page_text(html / "zhang2020/intro.html")
    for file in filter(Path.is_file, html.rglob("*")):
        assert b"TERCES" not in file.read_bytes(), file
        assert str(html.parents[2]).encode() not in file.read_bytes(), file


def test_the_kernel_is_this_interpreter_on_one_thread(html):
    assert f"python {Path(sys.prefix).name} threads 1" in read_page_text(
        html / "zhang2020/intro.html"
    )


def test_figures_keep_their_alt_text_and_sounds_their_bytes(html):
    page = (html / "zhang2020/intro.html").read_text()
    figure = re.search(r'src="\.\./(media/\w+\.png)" alt="A &#34;dot&#34;"', page)
    assert (html / figure[1]).read_bytes().startswith(b"\x89PNG")
    assert (html / re.search(r'src="\.\./(media/\w+\.mp3)"', page)[1]).read_bytes() == bytes(3)


def test_solutions_are_folded(html):
    page = (html / "zhang2020/intro.html").read_text()
    _, *folded = re.findall(r"<details(?![^>]*open).*?</details>", page, re.DOTALL)
    assert ["return" in text for text in folded] == [True, False]
    assert "Twice as much." in folded[1]


def test_the_download_has_this_pages_values(html):
    link = re.search(r'href="([^"]*)" download', (html / "zhang2020/method.html").read_text())[1]
    cells = json.loads((html / "zhang2020" / link).read_text())["cells"]
    (cell,) = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    assert 'data_dir = ""' in cell["source"] and "nu = 0.25" in cell["source"]


def test_substitutions_give_the_wheel_link_and_the_build_metadata(html):
    assert f'href="../notebooks/{WHEEL}" download' in (html / "notes.html").read_text()
    assert (html / "notebooks" / WHEEL).is_file()
    text = read_page_text(html / "cite.html")
    assert "DCASE 2020: fan, slider; DCASE 2021: fan, gearbox" in text
    assert UNSAFE_NAME.replace('"', "") in text.translate(dict.fromkeys(map(ord, '"“”')))
    assert f"note = {{Version {__version__}, commit unknown" in text


def test_a_variant_has_the_menu_and_the_neighbours_of_its_chapter(html):
    page = BeautifulSoup((html / "zhang2020/method.fan.dcase2020.html").read_text(), "html.parser")
    assert page.select_one(".bd-sidenav a.current").text.strip() == "2. The method"
    assert [a["href"] for a in page.select(".prev-next-area a")] == ["intro.html", "results.html"]
    assert "method.html" in [link["href"] for link in page.select(".asd-machines a")]


def test_there_is_no_repository_button_without_a_repository(html):
    assert "github.com" not in (html / "index.html").read_text()


def test_one_machine_of_one_year_and_a_repository(study, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    html = build_book(machines=["fan"]).parent
    assert pop_run_log(study) == [FAN, "results"]
    assert 'machine_type = "fan"' in read_page_text(html / "zhang2020/method.html")
    assert "was not run" in read_page_text(html / "zhu2021/shift.html")
    assert 'href="zhu2021/shift.html' in (html / "index.html").read_text().partition("<article")[2]
    assert 'href="https://github.com/owner/name"' in (html / "index.html").read_text()


def test_a_second_build_replaces_the_first_and_preserves_other_files(study):
    html = build_book().parent
    (html / "CNAME").write_text("mine")
    replace_in_file(study / "notebooks/zhang2020/method.py", "aardvark", "zebra")
    build_book()
    assert "zebra" in read_page_text(html / "zhang2020/method.fan.dcase2020.html")
    build_book(machines=["slider"])
    assert not (html / "zhang2020/method.fan.dcase2020.html").exists()
    assert read_method_scores(html.parent) == [["slider", "dcase2020", "quick", 0.1]]
    assert (html / "CNAME").read_text() == "mine"


def test_a_broken_link_fails_every_build_until_it_is_fixed(study, capfd, monkeypatch):
    replace_in_file(study / "notebooks/index.py", "zhu2021/shift", "zhu2021/nowhere")
    for process_count in ("2", "1"):
        monkeypatch.setenv("OMP_NUM_THREADS", process_count)
        with pytest.raises(InputError, match="errors above"):
            build_book(machines=["fan"])
        assert "nowhere" in capfd.readouterr().err
    assert not (study / "out/html").exists()


def test_only_what_a_change_affects_runs_again(study, runs_only):
    build_book()
    assert pop_run_log(study) == [FAN, SLIDER, "results"]
    build_book()
    assert pop_run_log(study) == []
    replace_in_file(study / "notebooks/zhang2020/results.py", "# # Results", "# # Findings")
    build_book()
    assert pop_run_log(study) == ["results"]
    clip = next((study / "data/dcase2020/fan/train").iterdir())
    clip.write_bytes(clip.read_bytes()[:-2] + b"\x01\x01")
    build_book()
    assert pop_run_log(study) == [FAN]  # its scores are unchanged, so the results are still current
    build_book("method.nu=0.3")
    assert pop_run_log(study) == [FAN, SLIDER, "results"]
    build_book()
    assert pop_run_log(study) == ["results"] and {
        row[3] for row in read_method_scores(study / "out")
    } == {0.1}


def test_an_unchanged_build_stops_early_and_any_change_is_noticed(study, runs_only, monkeypatch):
    site_builds = []
    monkeypatch.setattr(
        book, "build_pages", lambda *_: site_builds.append(1) or {"index.html": b""}
    )
    (study / "my_module.py").write_text("A = 1")
    replace_in_file(
        study / "notebooks/zhang2020/method.py", "import json,", "import my_module, json,"
    )
    for change in [
        lambda: None,
        lambda: (study / "book/notes.md").write_text("# Other notes"),
        lambda: (study / "my_module.py").write_text("A = 22"),
        lambda: (study / "out/results/timings.csv").unlink(),
        lambda: monkeypatch.setenv("ASDLIB_SITE_URL", "/book"),
    ]:
        change()
        for expected in ([1], []):
            site_builds.clear()
            build_book(machines=["fan"])
            assert site_builds == expected


def test_a_missing_runtime_is_retried_by_the_next_build(study, runs_only, monkeypatch):
    download_failures = [True, False, False]
    monkeypatch.setattr(book, "build_assets", lambda *_: Assets({}, download_failures.pop(0)))
    for _ in range(3):
        build_book(machines=["fan"])
    assert download_failures == [False]  # the third build stopped early


def test_costly_chapters_and_pdfs_are_made_for_every_type_only_on_request(study, monkeypatch):
    contents.CONTENTS["First"][1] = contents.ChapterEntry(
        "zhang2020/method", each=True, costly=True
    )
    simulated = [Machine("simulated2020", name, n_clips=1) for name in ("fan", "slider")]
    simulated += [Machine("simulated2021", name, n_clips=1) for name in ("fan", "gearbox")]
    monkeypatch.setattr(book, "find_machines", lambda *_: simulated)
    monkeypatch.setattr(book, "write_book", lambda runs, *_: runs)

    def list_types(chapter, **options):
        runs = build(out=Path("out"), **options)
        return [run.machine.name for run in runs if run.chapter.name == chapter]

    assert list_types("zhang2020/method") == ["slider"]
    assert list_types("zhu2021/shift") == ["gearbox", "fan"]
    for options in ({"data": "data"}, {"profile": "paper"}, {"machines": ["fan", "slider"]}):
        assert list_types("zhang2020/method", **options) == ["slider", "fan"]
        assert all(run.with_pdf for run in build(out=Path("out"), **options))
    without_pdf = {run.machine.name for run in build(out=Path("out")) if not run.with_pdf}
    assert without_pdf == {"fan"}


def test_a_run_planned_without_pdfs_writes_none(study, runs_only, monkeypatch):
    with open(study / "notebooks/zhang2020/method.py", "a") as notebook:
        notebook.write(
            "from asdlib import notebook, plots\n"
            "notebook.check_parameters(output_dir)\n"
            "notebook.figure(plots.panels()[0], 'Empty axes.', notebook.ILLUSTRATION)\n"
        )
    plan = book.Study.plan
    monkeypatch.setattr(book.Study, "plan", lambda *args, **_: plan(*args, every_type=False))
    build_book()
    pdf_directories = [path.parent.name for path in study.glob("out/results/**/*.pdf")]
    assert pdf_directories == ["method.slider.dcase2020"]
    assert pop_run_log(study) == [FAN, SLIDER, "results"]


def test_a_user_directory_or_module_is_a_dependency(study, runs_only):
    (study / "mine").mkdir()
    (study / "my_module.py").write_text("A = 1")
    replace_in_file(
        study / "notebooks/zhang2020/method.py", "import json,", "import my_module, json,"
    )
    for change, expected in [
        (lambda: None, [FAN, "results"]),
        (lambda: None, []),
        ((study / "mine/new.wav").touch, [FAN]),
        (lambda: (study / "my_module.py").write_text("A = 22"), [FAN]),
    ]:
        change()
        build_book("method.input_directory=mine", machines=["fan"])
        assert pop_run_log(study) == expected


def test_the_scores_of_a_chapter_with_aside_are_not_results(study, runs_only):
    contents.LANDING = contents.ChapterEntry("zhang2020/method", aside=True)
    contents.CONTENTS["First"].insert(0, contents.ChapterEntry("zhang2020/intro"))
    build_book()
    assert pop_run_log(study) == [SLIDER, "results"] and read_method_scores(study / "out") == []
    build_book("method.nu=0.3")
    assert pop_run_log(study) == [SLIDER]


def test_a_failing_cell_is_named_and_finished_runs_are_kept(study, runs_only):
    (study / "fail-fan").touch()
    message = r"zhang2020/method for fan \(dcase2020\) failed in cell 6 \(`ratio = .*ZeroDivision"
    with pytest.raises(InputError, match=message) as failure:
        build_book()
    assert "\n" not in str(failure.value)
    assert pop_run_log(study) == [FAN, SLIDER] and not (study / "out/results").exists()
    (study / "fail-fan").unlink()
    build_book()
    assert pop_run_log(study) == [FAN, "results"]


@pytest.mark.parametrize("line, reason", [("os._exit(1)", "died"), ("sys.exit(0)", "exits")])
def test_a_chapter_that_exits_early_is_a_failure(study, runs_only, line, reason):
    replace_in_file(study / "notebooks/zhang2020/method.py", "ratio = ", f"{line}\nratio = ")
    with pytest.raises(InputError, match=f"method for fan.*{reason}"):
        build_book(machines=["fan"])


@pytest.mark.parametrize("failing_pattern", ["notebook.ipynb", "inputs.json", ".part-*-scores.csv"])
def test_a_full_disk_loses_nothing_and_leaves_nothing_partial(study, runs_only, failing_pattern):
    def fail_with_enospc(write):
        def write_truncated(*arguments, **options):
            result = write(*arguments, **options)
            for path in arguments:
                if isinstance(path, Path) and path.match(failing_pattern):
                    path.write_bytes(path.read_bytes()[:5])
                    raise OSError(errno.ENOSPC, "No space left on device")
            return result

        return write_truncated

    build_book(machines=["slider"])
    pop_run_log(study)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(Path, "write_text", fail_with_enospc(Path.write_text))
        patch.setattr(shutil, "copyfile", fail_with_enospc(shutil.copyfile))
        build_book()
    build_book()
    assert SLIDER not in pop_run_log(study)
    assert [row[0] for row in read_method_scores(study / "out")] == ["fan", "slider"]


def test_concurrent_builds_are_serialized(study, runs_only):
    builds = [threading.Thread(target=build_book, args=[f"method.nu={nu}"]) for nu in (0.2, 0.3)]
    for thread in builds:
        thread.start()
    for thread in builds:
        thread.join()
    assert pop_run_log(study) == [FAN, FAN, SLIDER, SLIDER, "results", "results"]
    assert [row[3] for row in read_method_scores(study / "out")] in ([0.2, 0.2], [0.3, 0.3])


def test_official_data_is_downloaded_and_gets_the_paper_profile(study, runs_only, monkeypatch):
    requests = []

    def download(dataset, *, machines):
        requests.append((dataset, machines))
        return study / "data"

    write_machine(study / "data/dcase2021/gearbox")
    monkeypatch.setattr("asdlib.data.download.download", download)
    build("official", ["gearbox"], out=Path("out"))
    assert requests == [("dcase2021", ["gearbox"])]
    assert read_method_scores(study / "out") == [["gearbox", "dcase2021", "paper", 0.1]]


def test_a_dry_run_gives_size_disk_and_time_and_does_nothing(study, capsys, monkeypatch):
    monkeypatch.setattr("asdlib.data.download.download", None)
    build("official", ["ToyConveyor"], out=Path("out"), dry_run=True)
    text = capsys.readouterr().err
    assert "Download: about 1.87 GB, for 1 of 1" in text  # the archive has 1,868,564,070 bytes
    assert "Disk: about 4.30 GB" in text and "Expected time" in text
    build_book(dry_run=True)
    assert "5 to do" in capsys.readouterr().err
    assert pop_run_log(study) == [] and not (study / "out").exists()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"settings": ["methd.nu=1"]}, "chapter.*got 'methd'"),
        ({"settings": ["method.mu=1"]}, "parameter.*got 'mu'"),
        ({"settings": ["method.nu=high"]}, "method.nu .*got 'high'"),
        ({"settings": ["nu=1"]}, "CHAPTER.name=value"),
        ({"settings": ["method.output_dir=x"]}, "sets method.output_dir itself"),
        ({"machines": ["pump"]}, "'pump'"),
        ({"profile": "slow"}, "profile .*got 'slow'"),
        ({"out": Path("data/book")}, "--out .*data/book"),
        ({"scheduler": "nonsense://"}, "--scheduler=nonsense"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(study, options, message):
    with pytest.raises(InputError, match=message):
        build("data", **{"out": Path("out")} | options)
    assert pop_run_log(study) == []


@pytest.mark.parametrize(
    "name",
    [
        "html/index.html",
        "html/zhang2020/method.fan.dcase2020.html",
        "html/notebooks",
        "results",
        "results/timings.csv",
        "results/zhang2020/method.fan.dcase2020/scores.csv",
        "book.pdf",
    ],
)
def test_a_conflicting_output_file_is_refused_before_anything_runs(study, name):
    path = study / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=re.escape(str(path))):
        build_book(pdf=True)
    assert pop_run_log(study) == [] and path.read_text() == "mine"


def test_the_pdf_replaces_only_an_unedited_pdf_of_an_earlier_build(study, runs_only, monkeypatch):
    path = study / "out/book.pdf"
    files.write_directory(study / "out", {"scores.csv": b"from another command"})
    for content in (b"first", b"second"):
        monkeypatch.setattr(book, "render_pdf", lambda _, content=content: content)
        build_book(machines=["fan"], pdf=True)
        assert path.read_bytes() == content
    assert (study / "out/scores.csv").read_bytes() == b"from another command"
    path.write_bytes(b"annotated")
    with pytest.raises(InputError, match="book.pdf"):
        build_book(machines=["fan"], pdf=True)
    build_book(machines=["fan"])
    assert path.read_bytes() == b"annotated"


def test_a_conflicting_file_prevents_all_writes(tmp_path):
    files.write_directory(tmp_path, {"a": b"old"})
    (tmp_path / "b").write_text("mine")
    for name in ("b", "b/c"):
        with pytest.raises(InputError, match=re.escape(str(tmp_path / "b"))):
            files.write_directory(tmp_path, {"a": b"new", name: b"new"})
    assert [(tmp_path / name).read_text() for name in "ab"] == ["old", "mine"]


def test_settings_are_parsed_as_literals():
    defaults = {"a/x": {"n": 1, "kernel": "rbf", "path": "", "on": True}, "b/x": {"n": 1}}
    settings = ["x.n=2", "a/x.kernel=poly", "a/x.path=2020", "a/x.on=false"]
    assert parse_settings(settings, defaults) == {
        "a/x": {"n": 2, "kernel": "poly", "path": "2020", "on": False},
        "b/x": {"n": 2},
    }
    assert (
        substitute_values('é = "é"  # c\nn: int = 1', {"é": "#", "n": 2})
        == 'é = "#"  # c\nn: int = 2'
    )
