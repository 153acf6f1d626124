"""The built book, read from ``file://`` in headless Chromium. Run ``make book`` first.

Set ``ASDLIB_HTML`` to read a book other than ``book/_build/html``.
"""

import base64
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from asdlib.study.contents import list_chapters
from asdlib.study.sources import get_default_output

HTML = Path(os.environ.get("ASDLIB_HTML") or get_default_output() / "html").resolve()
PAGES = [path for path in sorted(HTML.rglob("*.html")) if not {"_static", "slides"} & {*path.parts}]
VARIANTS = [path for path in PAGES if "." in path.stem]  # chapters on the other machine types
MAIN = [path for path in PAGES if path not in VARIANTS]
PHONE_WIDTH, DESKTOP_WIDTH = 320, 1280
# These take half the time of a page load, so a test loads only those that it needs.
LARGE_SCRIPTS = ("fontawesome", "mathjax", "vega")
MIN_FORMULA_SCALE = 0.75
# Each formula's TeX, whether it is clipped, and its width relative to the width that MathJax set.
MEASURE_FORMULAS = """() => [...MathJax.startup.document.math].flatMap(({ math, typesetRoot }) => {
    const svg = typesetRoot.querySelector("svg"), box = svg.getBoundingClientRect();
    if (!box.width) return [];
    const parent = typesetRoot.closest("div.math, td, th, p, dd, li").getBoundingClientRect();
    const right = Math.min(parent.right, typesetRoot.getBoundingClientRect().right);
    const scale = box.width / svg.width.baseVal.value;
    return [{ tex: math, clipped: box.right > right + 1 || box.left < parent.left - 1, scale }];
})"""
LIST_CLIPPED_MEDIA = """() => [...document.querySelectorAll("article :is(img, audio, svg.marks)")]
    .filter((e) => e.getBoundingClientRect().right > 1 +
        (e.closest(".cell_output") ?? document.body).getBoundingClientRect().right)
    .map((e) => e.alt || e.tagName)"""

pytestmark = pytest.mark.skipif(not PAGES, reason="there is no built book: run `make book`")


def get_relative_name(path):
    return path.relative_to(HTML).as_posix()


@cache
def parse_page(path):
    return BeautifulSoup(path.read_text(), "html.parser")


@cache
def find_page_with(text):
    """Return the first page whose HTML contains ``text``."""
    return next(path for path in MAIN if text in path.read_text())


def get_parameters_source(notebook):
    """Return the source of a notebook's parameters cell."""
    return next(c.source for c in notebook.cells if "parameters" in c.metadata.get("tags", []))


@cache
def list_anchors(path):
    return {"", *(tag["id"] for tag in parse_page(path).find_all(id=True))}


def resolve_url(page, url):
    """Resolve ``url`` on ``page`` to a path."""
    path = unquote(urlsplit(url).path)
    return Path(os.path.normpath(page.parent / path)) if path else page


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for all the tests, since starting one takes longer than most of them."""
    tab, errors = browser.new_page(offline=True, has_touch=True), []
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or errors.append(r.url))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Network.enable")
    return tab, errors, devtools


@pytest.fixture
def page(tab):
    """The tab, with no network. A request for anything but a file, or a script error, fails."""
    page, errors, _ = tab
    errors.clear()
    page.emulate_media(color_scheme="light", reduced_motion="reduce")
    yield page
    assert errors == []


@pytest.fixture
def open_page(tab, page):
    """A function that opens a path at a viewport width, with the named ``LARGE_SCRIPTS``."""

    def open_page(path, width=DESKTOP_WIDTH, scripts=(), query=""):
        blocked = [f"*/{name}.js*" for name in LARGE_SCRIPTS if name not in scripts]
        tab[2].send("Network.setBlockedURLs", {"urls": blocked})
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri() + query)

    return open_page


def resize_viewport(page, width):
    """Resize the viewport, and wait until transitions and resize observers have run."""
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("width => innerWidth === width", arg=width)
    page.evaluate("document.getAnimations().forEach(animation => animation.finish())")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def test_every_link_image_and_sound_is_there_and_nothing_loads_from_outside():
    errors = []
    for path in PAGES:
        for tag in parse_page(path).select("a[href], link[href], [src]"):
            url = tag.get("src") or tag["href"]
            if urlsplit(url).scheme or url.startswith("//"):
                is_valid = tag.name == "a" or url.startswith("data:")
            else:
                target, fragment = resolve_url(path, url), unquote(urlsplit(url).fragment)
                is_valid = target.is_file() and (not fragment or fragment in list_anchors(target))
            if not is_valid:
                errors.append((get_relative_name(path), url))
    assert errors == []


def test_every_figure_has_specific_alt_text():
    figures = [(path, image) for path in PAGES for image in parse_page(path).select("article img")]
    generic_alt = re.compile(r"^$|\.png$|^A figure drawn by")
    assert figures
    assert [
        get_relative_name(path)
        for path, image in figures
        if generic_alt.search(image.get("alt", ""))
    ] == []


def test_the_site_and_each_page_with_its_figures_and_sounds_are_small():
    assert sum(path.stat().st_size for path in HTML.rglob("*")) < 100e6
    for path in PAGES:
        media = {
            resolve_url(path, tag["src"])
            for tag in parse_page(path).select("article [src*='media/']")
        }
        media |= {HTML / "_static/vega.js"} if parse_page(path).select(".asd-explorer") else set()
        assert sum(file.stat().st_size for file in [path, *media]) < 3e6, get_relative_name(path)


def test_no_page_shows_a_local_path_or_stderr():
    for path in PAGES:
        assert not parse_page(path).select(".stderr, .traceback"), get_relative_name(path)
        assert str(HTML.parent) not in parse_page(path).get_text(), get_relative_name(path)


def test_each_page_offers_a_notebook_with_the_parameters_that_it_shows():
    download_links = {path: parse_page(path).select_one(".asd-download a") for path in PAGES}
    for chapter in list_chapters()[1:]:
        path = HTML / f"{chapter.name}.html"
        assert download_links[path] or "This chapter was not run" in parse_page(path).get_text()
    for path in filter(download_links.get, PAGES):
        notebook = nbformat.read(resolve_url(path, download_links[path]["href"]), as_version=4)
        nbformat.validate(notebook)
        assert notebook.metadata.kernelspec.name == "python3"
        if path.stem == "lab":  # it has no parameters cell
            continue
        displayed = parse_page(path).select_one("details:not([open]) .cell_input").get_text()
        for line in get_parameters_source(notebook).splitlines():
            assert line in displayed or re.match(r"\w+_dir|dataset", line), get_relative_name(path)


def test_the_notebook_a_table_and_its_latex_are_saved_from_a_file_address(page, open_page):
    path = (VARIANTS or [find_page_with("asd-download")])[0]
    open_page(path)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download this notebook").click()
    assert download.value.suggested_filename == f"{path.stem}.ipynb"
    notebook_path = HTML / "notebooks" / path.relative_to(HTML).with_suffix(".ipynb")
    assert download.value.path().read_bytes() == notebook_path.read_bytes()

    open_page(find_page_with('id="table-1"'))
    for kind, content in {"CSV": "Provenance", "LaTeX": r"\begin{tabular}"}.items():
        with page.expect_download() as download:
            page.locator("#table-1").get_by_text(kind, exact=True).click()
        assert content in download.value.path().read_text()


def test_figures_and_tables_are_numbered_and_their_files_are_among_the_results():
    results = {file.read_bytes() for file in HTML.parent.glob("results/**/*-*.*") if file.is_file()}
    for path in PAGES:
        # The machine types that run the ensemble's chapter are those whose figures get a PDF.
        ensemble_page = HTML / "beyond" / f"ensemble.{path.name.partition('.')[2]}"
        figure_suffixes = [".pdf"] if path in MAIN or ensemble_page.exists() else []
        for kind, suffixes in {"figure": figure_suffixes, "table": [".csv", ".tex"]}.items():
            for count, item in enumerate(parse_page(path).select(f"figure[id^={kind}-]"), start=1):
                number = item.select_one(".asd-number")
                assert number["href"] == f"#{item['id']}" == f"#{kind}-{count}", get_relative_name(
                    path
                )
                assert re.fullmatch(rf"{kind.title()} \d+\.{count}", number.text)
                links = item.select(".asd-files a")
                assert [Path(link["download"]).suffix for link in links] == suffixes
                for url in (link["href"] for link in links):
                    inline = url.startswith("data:") and base64.b64decode(url.split(",")[1])
                    assert (inline or resolve_url(path, url).read_bytes()) in results, (
                        get_relative_name(path)
                    )


def test_an_unsolved_exercise_shows_no_check_output():
    exercises = [cell for path in MAIN for cell in parse_page(path).select(".cell.tag_exercise")]
    assert exercises
    for exercise in exercises:
        section = exercise.find_parent("section")
        assert not section.select(".cell:not(.tag_live) > .cell_output"), section["id"]


def test_the_cite_page_and_the_bibliography_are_filled_in():
    text = parse_page(HTML / "cite.html").article.get_text()
    assert "{{ " not in text and re.search(r"Version [\d.]+, commit .+, built on \d{4}-", text)
    reports = [f"https://dcase.community/challenge{year}/" for year in (2020, 2021)]
    for site in ("https://doi.org/", "https://arxiv.org/abs/", *reports):
        assert parse_page(HTML / "bibliography.html").select(f"a[href^='{site}']")


@pytest.mark.parametrize("path", MAIN + VARIANTS[:1], ids=get_relative_name)
def test_formulas_and_media_render_and_fit_a_phone(page, open_page, path):
    open_page(path, PHONE_WIDTH, ["mathjax", "vega"])
    page.wait_for_function(
        """() => [...document.images].every(image => image.naturalWidth > 0)
            && [...document.querySelectorAll("audio")].every(audio => audio.duration > 0)
            && !document.querySelector(".asd-explorer:not(.asd-live)")"""
    )
    formulas = []
    if parse_page(path).find(class_="math"):
        page.evaluate("MathJax.startup.promise")
        assert page.locator(".math:not(:has(mjx-container svg))").all_text_contents() == []
        # MathJax shows bad TeX as an error box, and an unknown command in red.
        assert page.locator("[data-mjx-error], mjx-container [fill=red]").count() == 0
        page.evaluate("document.querySelectorAll('.asd-solution').forEach(d => (d.open = true))")
        formulas = page.evaluate(MEASURE_FORMULAS)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
    assert page.evaluate(LIST_CLIPPED_MEDIA) == []
    assert [formula for formula in formulas if formula["clipped"]] == []
    assert [formula for formula in formulas if formula["scale"] < MIN_FORMULA_SCALE] == []


def test_a_formula_wider_than_the_page_shrinks_and_is_not_clipped(page, open_page):
    open_page(find_page_with('<div class="math'), PHONE_WIDTH, ["mathjax"])
    page.evaluate("MathJax.startup.promise")
    tex = "+".join("abcdefghijklmnopqrstuvwxyz")
    html = rf'<div class="math">\[{tex}\]</div><p><span class="math">\({tex}\)</span></p>'
    page.locator("article").evaluate("(e, html) => e.insertAdjacentHTML('beforeend', html)", html)
    page.evaluate("MathJax.typesetPromise()")
    formulas = [formula for formula in page.evaluate(MEASURE_FORMULAS) if formula["tex"] == tex]
    assert [(each["clipped"], each["scale"] < 0.5) for each in formulas] == [(False, True)] * 2


def test_a_tap_on_a_spectrogram_plays_from_there_and_pauses_the_previous_clip(page, open_page):
    open_page(find_page_with("asd-playhead"))
    previous_audio = page.locator("audio").last
    previous_audio.evaluate("a => (a.loop = true, a.muted = true, a.play())")
    page.wait_for_function("document.querySelector('.asd-spectrogram + audio').duration > 0")
    image = page.locator(".asd-spectrogram img").first
    image.click()  # in its middle
    audio = page.locator(".asd-spectrogram + audio").first
    page.wait_for_function("a => a.currentTime > 0.55 * a.duration", arg=audio.element_handle())
    played = audio.evaluate("a => (a.pause(), a.currentTime / a.duration)")
    box, playhead = image.bounding_box(), page.locator(".asd-playhead").first.bounding_box()
    assert (playhead["x"] - box["x"]) / box["width"] == pytest.approx(played, abs=0.05)
    expect(previous_audio).to_have_js_property("paused", True)


def test_the_listening_test_counts_only_guesses_made_before_the_answer(page, open_page):
    open_page(find_page_with("asd-question"))
    revealed, *questions = page.locator(".asd-question").all()
    revealed.get_by_text("Answer", exact=True).click()
    expect(revealed.locator("button:enabled")).to_have_count(0)
    answers = []
    for question in questions:
        expect(question.get_by_text("This clip is")).to_be_hidden()
        question.get_by_role("button", name="faulty").click()
        answers.append(question.inner_text())
        assert ("You were right" in answers[-1]) == ("This clip is faulty" in answers[-1])
    reader_score = sum("This clip is faulty" in answer for answer in answers)
    baseline_score = sum(
        bool(re.search(r"^baseline: \w+ ✓", answer, re.MULTILINE)) for answer in answers
    )
    tally = page.locator(".asd-tally").inner_text()
    assert (
        f"out of {len(answers)}: you {reader_score}," in tally
        and f"baseline {baseline_score}" in tally
    )


def open_explorer(page, open_page, heading):
    """Open the interactive figure that shows ``heading``, at phone width."""
    open_page(find_page_with(heading), PHONE_WIDTH, ["vega"])
    figure = page.locator(".asd-live", has_text=heading).first
    figure.scroll_into_view_if_needed()
    return figure


def get_drag_area(figure):
    """Scroll to a threshold figure, and return its drag area's left x, right x and centre y."""
    figure.evaluate("e => e.scrollIntoView({block: 'center', behavior: 'instant'})")
    box = figure.locator(".drag_marks path").bounding_box()
    return box["x"] + 2, box["x"] + box["width"] - 2, box["y"] + box["height"] / 2


def swipe(devtools, start, end):
    """Move one touch point from ``start`` to ``end``, each an (x, y) pair."""
    for step, (x, y) in enumerate(np.linspace(start, end, 8).tolist()):
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        devtools.send("Input.dispatchTouchEvent", event)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_the_threshold_follows_a_drag_and_survives_rotation_until_it_is_reset(page, open_page):
    figure = open_explorer(page, open_page, "Recall: ")
    initial_text = figure.text_content()
    for width in (PHONE_WIDTH, 800, DESKTOP_WIDTH, PHONE_WIDTH):
        threshold = figure.locator("input").input_value()
        resize_viewport(page, width)
        assert page.evaluate(LIST_CLIPPED_MEDIA) == []
        expect(figure.locator("input")).to_have_value(threshold)
        left, right, y = get_drag_area(figure)
        page.mouse.move((left + right) / 2, y)
        page.mouse.down()
        page.mouse.move(left, y)
        expect(figure).to_contain_text(re.compile(r"Recall: (\d+) of \1.*positives: (\d+) of \2"))
        page.mouse.up()
        page.touchscreen.tap(right, y)
        expect(figure).to_contain_text(re.compile("Recall: 0 of.*positives: 0 of"))
    figure.get_by_role("button", name="Reset").click()
    expect(figure).to_have_text(initial_text)


def test_only_a_horizontal_swipe_moves_the_threshold(tab, page, open_page):
    figure = open_explorer(page, open_page, "Recall: ")
    left, right, y = get_drag_area(figure)
    swipe(tab[2], (left + 20, y), (right, y))
    expect(figure).to_contain_text(re.compile("Recall: 0 of.*positives: 0 of"))
    threshold = figure.locator("input").input_value()
    for selector in (".drag_marks path", "input"):
        box, scroll_y = figure.locator(selector).bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + 10, box["y"] + box["height"] / 2
        swipe(tab[2], (x, y), (x + 10, y - 100))
        page.wait_for_function("y => scrollY > y", arg=scroll_y)
        assert figure.locator("input").input_value() == threshold, selector
        get_drag_area(figure)


@pytest.mark.parametrize(
    ("heading", "value", "sign"), [("Squared error: ", "4", -1), ("Outliers: ", "0.5", 1)]
)
def test_more_atoms_lower_the_error_and_a_larger_nu_rejects_more(
    page, open_page, heading, value, sign
):
    figure = open_explorer(page, open_page, heading)
    label = figure.locator("text", has_text=heading)
    before = label.text_content()
    figure.locator("input").fill(value)
    expect(label).not_to_have_text(before)
    old, new = (float(text.split()[-1].rstrip("%")) for text in (before, label.text_content()))
    assert sign * (new - old) > 0


def test_a_wide_table_says_that_it_scrolls_and_keeps_its_row_names(page, open_page):
    measure_tables = """tables => tables.map(table => {
        table.scrollLeft = 1e4;
        const getLeft = (element) => element.getBoundingClientRect().left;
        return {
            overflows: table.scrollLeft > 1,
            hasHint: table.previousElementSibling.checkVisibility(),
            offset: getLeft(table.querySelector("td")) - getLeft(table),
        };
    })"""
    overflow_counts = {PHONE_WIDTH: 0, DESKTOP_WIDTH: 0}
    for path in (path for path in MAIN if path.stem in ("results", "findings")):
        open_page(path, PHONE_WIDTH)
        for width in overflow_counts:
            resize_viewport(page, width)
            for table in page.locator(".asd-scroll:visible").evaluate_all(measure_tables):
                assert table["hasHint"] == table["overflows"], get_relative_name(path)
                assert table["offset"] > -2, get_relative_name(path)
                overflow_counts[width] += table["overflows"]
    assert overflow_counts[PHONE_WIDTH] > 0 and overflow_counts[DESKTOP_WIDTH] == 0


def test_a_figure_enlarges_on_a_tap(page, open_page):
    open_page(find_page_with("asd-figure"), PHONE_WIDTH)
    page.locator("img.asd-figure:visible").first.tap()
    assert page.locator("dialog[open] img").bounding_box()["width"] >= 850
    page.touchscreen.tap(200, 400)
    expect(page.locator("dialog[open]")).to_have_count(0)


def submit_search(page, open_page, query):
    """Submit a query, and return the path and the anchor of each result."""
    open_page(HTML / "search.html", query=f"?q={query}")
    expect(page.locator(".search-summary")).to_contain_text("Search finished")
    links = page.locator("ul.search li > a").evaluate_all("links => links.map(a => a.href)")
    return [(Path(unquote(url.path)), url.fragment) for url in map(urlsplit, links)]


def test_search_finds_a_term_once_in_each_chapter(page, open_page):
    results = [path for path, _ in submit_search(page, open_page, "k-svd")]
    expected = [
        path
        for path in MAIN
        if any("K-SVD" in p.text for p in parse_page(path).select("article p"))
    ]
    assert len(expected) > 1 and set(expected) <= set(results)
    assert len(results) == len(set(results)) and not set(results) & set(VARIANTS)
    assert submit_search(page, open_page, "<img src=x onerror=throw(1)> (") == []


@pytest.mark.parametrize(
    ("query", "chapter"),
    [
        ("K-SVD", "dictionary_learning"),
        ("AUC", "search"),
        ("pAUC", "search"),
        ("normalization", "frame_statistics"),
        ("over-complete", "dictionary_learning"),
        ("Frobenius norm", "dictionary_learning"),
    ],
)
def test_search_ranks_definitions_first_and_exercises_last(page, open_page, query, chapter):
    results = submit_search(page, open_page, query)
    is_exercise = [
        bool(parse_page(path).find(id=anchor).find_parent(id="exercises"))
        for path, anchor in results
    ]
    assert is_exercise == sorted(is_exercise)
    rank = [path for path, _ in results].index(HTML / f"zhang2020/{chapter}.html")
    assert results[0][0].stem == "glossary" and rank < 4 and not is_exercise[rank]


@pytest.mark.parametrize("name", ["Table 1", "Table 3", "Figure 2"])
def test_search_puts_a_reports_table_or_figure_first_with_an_excerpt(page, open_page, name):
    path, anchor = submit_search(page, open_page, name)[0]
    passage = parse_page(path).find(id=anchor)
    assert passage.select(f"[data-rebuilds='{name}']")
    if name == "Table 1":  # the table of formulas
        assert passage.table.select(".math")
    else:
        expect(page.locator("ul.search li .context mark").first).to_have_text(name)


def test_the_contents_drawer_closes_at_the_chosen_section(page, open_page):
    open_page(HTML / "zhang2020/task.html", PHONE_WIDTH, ["fontawesome"])
    page.locator(".secondary-toggle:visible").tap()
    page.locator("dialog[open] a[href='#exercises']").tap()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#exercises > h2")).to_be_in_viewport()


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_page_has_one_search_button_and_it_leads_to_results(page, open_page, width):
    open_page(HTML / "cite.html", width, ["fontawesome"])
    page.locator(".search-button__button:visible").click()  # fails if two are visible
    page.locator("dialog[open] input[name=q]").fill("AUC")
    page.keyboard.press("Enter")
    expect(page.locator("ul.search mark").first).to_have_text("AUC")


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_the_menu_leads_to_a_chapter(page, open_page, width):
    open_page(HTML / "index.html", width)
    if width == PHONE_WIDTH:
        page.locator(".primary-toggle:visible").first.click()
    page.locator(".bd-sidenav a[href$='zhang2020/task.html']").click()
    expect(page).to_have_url((HTML / "zhang2020/task.html").as_uri())
    menu = [
        resolve_url(HTML / "index.html", a["href"])
        for a in parse_page(HTML / "index.html").select("nav a")
    ]
    assert not set(menu) & set(VARIANTS)


def test_the_machine_links_lead_to_another_machine_and_back(page, open_page):
    if not VARIANTS:
        pytest.skip("this book has one machine")
    variant = VARIANTS[0]
    featured = variant.with_name(f"{variant.name.partition('.')[0]}.html")
    open_page(featured)
    for target, width in [(variant, DESKTOP_WIDTH), (featured, PHONE_WIDTH)]:
        resize_viewport(page, width)
        link = page.locator(f".asd-machines a[href='{target.name}']")
        link.click()
        expect(page).to_have_url(target.as_uri())
        expect(link).to_have_attribute("aria-current", "page")


def test_a_variant_marks_its_chapter_and_links_to_its_machine(page, open_page):
    if not VARIANTS:
        pytest.skip("this book has one machine")

    for variant in VARIANTS:
        chapter = parse_page(variant.with_name(f"{variant.name.partition('.')[0]}.html"))
        (current_link,) = parse_page(variant).select(".bd-sidenav a.current")
        assert current_link.text == chapter.select_one(".bd-sidenav a.current").text
        assert "simulated2" not in parse_page(variant).select("h1")[-1].text
        for selector in (".left-prev", ".right-next"):
            featured = resolve_url(variant, chapter.select_one(selector)["href"])
            same_machine = featured.with_suffix(variant.name[variant.name.index(".") :])
            expected = same_machine if same_machine in VARIANTS else featured
            assert (
                resolve_url(variant, parse_page(variant).select_one(selector)["href"]) == expected
            )
        for link in parse_page(variant).select(".bd-sidenav a, article p a[href]"):
            if (target := resolve_url(variant, link["href"])) in MAIN:
                assert target.with_suffix(variant.name[variant.name.index(".") :]) not in VARIANTS

    start = next(
        (variant for variant in VARIANTS if variant.name.startswith("frame_statistics")), None
    )
    if start is None:
        pytest.skip("the book was built for only one machine type of 2020")
    open_page(start)
    page.locator(".right-next").click()
    assert page.url == start.as_uri().replace("frame_statistics", "dictionary_learning")
    page.locator(".left-prev").click()
    assert page.url == start.as_uri()


def test_figures_captions_and_tables_are_legible_in_the_dark_theme(page, open_page):
    page.emulate_media(color_scheme="dark")
    open_page(next(path for path in MAIN if path.stem == "results" and parse_page(path).table))
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    figure = page.locator("img.asd-figure").first
    expect(figure).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(figure).to_have_css("filter", "none")
    contrast = """element => {
        const colour = (e, property) => getComputedStyle(e)[property].match(/[\\d.]+/g).map(Number);
        const luminance = ([r, g, b]) => 0.05 + 0.2126 * (r / 255) ** 2.2
            + 0.7152 * (g / 255) ** 2.2 + 0.0722 * (b / 255) ** 2.2;
        let ancestor = element;
        while (colour(ancestor, "backgroundColor")[3] < 0.5) ancestor = ancestor.parentElement;
        const background = luminance(colour(ancestor, "backgroundColor"));
        const ratio = luminance(colour(element, "color")) / background;
        return Math.max(ratio, 1 / ratio);
    }"""
    for selector in (".asd-caption", ".asd td", ".asd th", ".asd-tag"):
        assert page.locator(selector).first.evaluate(contrast) > 4.5, selector
