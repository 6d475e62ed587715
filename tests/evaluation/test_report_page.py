"""The report, in real browsers."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest

import outgrow

from helpers import write_swatches
from made_up_runs import made_up_run, truth_of, with_errors

pytestmark = pytest.mark.slow

NAMES = {"blue": "<script>window.hit=1</script>", "green": "=1+1", "red": "red $x$ & #1"}
ODD_FILE = "red/=2+2 <img src=x onerror=window.hit=1>.png"
CAT, DOG = "قطة", "كلب"
SPECIES = [CAT, DOG, *(f"Animalia Chordata Aves Passeriformes Fringillidae {number}" for number in range(148))]


@pytest.fixture(scope="module")
def reports(tiny, tmp_path_factory):
    """The address of each kind of run's report. They are made once, for both browsers."""
    root = write_swatches(tmp_path_factory.mktemp("reports"), 60)
    images, answers = root / "images", pd.read_csv(root / "answers.csv")
    gradient = {"method": "dine", "backbone": tiny["timm"], "epochs": 3, "finetune_epochs": 0}
    outgrow.adapt(
        images, answers, teacher=tiny["siglip"], labels={"red/0.png": "red"}, out=root / "gradient", **gradient
    )
    outgrow.report(root / "gradient", truth=images, heatmaps=True)
    outgrow.report(root / "gradient")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("outgrow.workflows.distill.TIMED_SECONDS", 0.01)
        outgrow.distill(root / "gradient", student=tiny["timm"], epochs=1, crops=1, out=root / "distilled")

    (images / "red/9.png").rename(images / ODD_FILE)
    answers = answers.replace({"label": NAMES, "image": {"red/9.png": ODD_FILE}})
    outgrow.adapt(images, answers, teacher=tiny["siglip"], encoder=tiny["vit"], out=root / "odd names")

    true = np.r_[np.arange(600) % 150, [0] * 30]
    many = made_up_run(true, with_errors(true, range(400, 630), 150), true, SPECIES)
    many.save(root / "many classes", report=False)
    outgrow.report(many, truth=truth_of(true, SPECIES) | dict.fromkeys(["5.jpg", "6.jpg"], "zebra"))

    true = np.arange(40) % 4
    few = made_up_run(true, with_errors(true, range(8)), true)
    few.save(root / "few classes", report=False)
    outgrow.report(few, truth=truth_of(true) | {f"{row}.jpg": "e" for row in range(0, 40, 4)})
    return {path.parent.name: path for path in root.glob("*/report.html")}


def rows_of(page, selector):
    script = "rows => rows.filter(row => row.checkVisibility()).map(row => [...row.cells].map(c => c.innerText.trim()))"
    return page.eval_on_selector_all(f"{selector} tbody tr", script)


def test_the_report_is_one_file_that_shows_names_as_text_and_claims_no_accuracy(reports, page):
    fetched, path = [], reports["odd names"]
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    text, run = page.inner_text("body"), outgrow.load_run(path.parent)
    assert page.inner_text("h1") == run.verdict().title
    assert "changed 6 of the black box's 60 labels" in page.inner_text("#changed")
    assert all(name in text for name in [*NAMES.values(), ODD_FILE])
    assert "accuracy" not in text.lower()
    assert {url for url in fetched if not url.startswith("data:")} <= {path.as_uri()}

    table = run.predictions
    unsure, unfamiliar = (table["confidence"] < 0.9).sum(), (table["unfamiliar"] > 0.5).sum()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (len(widths), min(widths) > 0) == (6 + min(unsure, 12) + min(unfamiliar, 12), True)
    assert sorted(page.locator(".legend li").all_inner_texts()) == sorted(NAMES.values())


def test_as_a_file_its_links_say_how_to_start_the_review(reports, page):
    page.goto(address := reports["odd names"].as_uri())
    page.locator(".gallery a", has_text=ODD_FILE).first.click()
    text = page.inner_text("dialog[open]")
    assert ("outgrow review RUN" in text, f"search for {ODD_FILE}" in text, page.url) == (True, True, address)


def test_only_at_the_review_pages_address_do_its_links_lead_to_browse(reports, page):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(reports["odd names"].read_bytes())

    def links(path):
        page.goto(f"http://127.0.0.1:{server.server_port}{path}")
        return page.eval_on_selector_all(".flow a", "links => links.map(link => link.getAttribute('href'))")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        served, elsewhere = links("/report"), links("/files/run/report.html")
        server.shutdown()
    wanted = [dict(parse_qsl(link.removeprefix("/#browse?"))) for link in served]
    assert {"search": ODD_FILE} in wanted and {"blackbox": NAMES["green"], "label": NAMES["red"]} in wanted
    assert set(elsewhere) == {"#review"}


def test_a_gradient_methods_report_scores_true_labels_but_never_those_it_learned_from(reports, page):
    page.goto(reports["gradient"].as_uri())
    assert re.search(r"Black box\s+59\s+89.8.*Zero-shot\s+59.*outgrow\s+59", page.inner_text("#scores"), re.DOTALL)
    assert {"Training", "Where the model looks"} <= set(page.locator("h2").all_inner_texts())
    assert page.locator("#heat img").count() == 12 and page.locator("#training polyline").count() > 0


def test_a_distilled_run_is_scored_on_its_originals_true_labels(reports, page):
    page.goto(reports["distilled"].as_uri())
    assert "Checked against 59 true labels" in page.inner_text("#verdict")
    assert "the black box 89.8% and zero-shot" in page.inner_text("#verdict")
    assert "a smaller copy of another" in page.inner_text("body")


def test_matrices_count_a_true_class_that_the_run_lacks(reports, page):
    page.goto(reports["few classes"].as_uri())
    blackbox, model = (rows_of(page, f"#confusions figure:nth-child({number})") for number in (1, 2))
    assert [row[0] for row in blackbox] == [row[0] for row in model] == list("abcde")
    assert (blackbox[-1][1:], model[-1][1:]) == (["8", "2", "", "", ""], ["10", "", "", "", ""])


def test_150_long_and_arabic_names_stay_readable_on_a_phone(reports, page):
    page.goto(reports["many classes"].as_uri())
    assert rows_of(page, "#recalls")[0] == ["zebra not a class of this run", "2", "0", "0", "0"]
    assert [f"{CAT} taken for {DOG}", "31", "0", "0"] in rows_of(page, "#confusions")
    assert "144 more kinds of change" in page.inner_text("#more-changes")
    page.check("#recalls input")
    assert {row[0] for row in rows_of(page, "#recalls")[1:]} == set(SPECIES)
    sizes = page.eval_on_selector_all("td, th", "cells => cells.map(c => parseFloat(getComputedStyle(c).fontSize))")
    assert min(sizes) >= 12

    names = page.locator(".flow h3").first.locator("bdi")
    assert names.all_inner_texts() == [DOG, CAT]
    assert names.first.bounding_box()["x"] < names.last.bounding_box()["x"]  # as the arrow between them points


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # Playwright cannot change Firefox's media
def test_it_follows_dark_mode_and_prints_every_class_on_white(reports, page):
    page.goto(reports["many classes"].as_uri())
    paper = "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert (page.evaluate(paper), len(rows_of(page, "#sizes"))) == ("rgb(20, 24, 30)", 12)
    page.emulate_media(media="print")
    assert (page.evaluate(paper), len(rows_of(page, "#sizes"))) == ("rgb(255, 255, 255)", 150)
    assert page.evaluate("getComputedStyle(document.querySelector('.bars i')).printColorAdjust") == "exact"
    page.emulate_media(media="screen")
