"""The review page, in a real browser, and the review's sheets."""

import re
import shutil
import subprocess
import sys

import httpx
import pandas as pd
import pytest

import outgrow
from outgrow.data.answers.matching import Wanted
from outgrow.data.answers.reading import read_labels
from outgrow.data.answers.sources import as_table

NAMES = {"blue": "<script>window.hit=1</script>", "green": "=1+1", "red": "red $x$"}
ODD_FILE = "red/=2+2 <img src=x onerror=window.hit=1>.png"


@pytest.fixture
def run(adapt, swatches):
    (swatches / "images/red/9.png").rename(swatches / "images" / ODD_FILE)
    answers = pd.read_csv(swatches / "answers.csv").replace({"label": NAMES, "image": {"red/9.png": ODD_FILE}})
    adapt(predictions=answers, out=swatches / "run", report=True)
    return swatches / "run"


@pytest.fixture
def url(run):
    command = [sys.executable, "-m", "outgrow", "review", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://\S+", server.stdout.readline())[0]
        server.kill()


def true_class(name):
    return NAMES[name.split("/")[0]]


def saved(path):
    return read_labels(as_table(path, "The labels"), Wanted())[0].to_dict()


@pytest.mark.slow
def test_labelling_by_keystroke_with_undo_type_ahead_and_a_refit(run, url, page):
    from playwright.sync_api import expect

    names, keys = outgrow.load_run(run).predictions["image"], {name: str(n) for n, name in enumerate(NAMES.values(), 1)}

    def shown():
        expect(page.locator("#image")).to_have_attribute("src", re.compile("images/"))
        return names[int(page.get_attribute("#image", "src").split("/")[1])]

    page.goto(url)
    first = shown()
    assert page.locator("#choices span").all_inner_texts() == list(NAMES.values())
    expect(page.locator("#overall")).to_contain_text("too few labels to tell")
    page.keyboard.press("1")
    page.keyboard.press("Backspace")
    expect(page.locator("#image")).to_have_attribute("src", f"images/{list(names).index(first)}")
    for _ in range(25):
        page.keyboard.press(keys[true_class(shown())])
    expect(page.locator("#count")).to_have_text("25 labelled")
    audited = saved(run / "audit.csv")
    assert (len(audited), audited) == (25, {name: true_class(name) for name in audited})
    expect(page.locator("#overall")).to_contain_text("10.0 (10.0 to 10.0)")

    page.click("[data-queue=improve]")
    taught = shown()
    wrong = "=1+1" if true_class(taught) != "=1+1" else "red $x$"
    page.keyboard.type(wrong[:2])
    page.keyboard.press("Enter")
    page.click("#refit")
    expect(page.locator("#changes")).to_contain_text(f"{true_class(taught)} → {wrong}", timeout=60_000)
    assert (taught in audited, saved(run / "labels.csv"), saved(run / "audit.csv")) == (False, {taught: wrong}, audited)
    assert outgrow.load_run(run).given_labels.dropna().tolist() == [wrong]


@pytest.mark.slow
def test_the_page_serves_only_its_own_images_to_its_own_origin(run, url, swatches):
    def status(path, method="GET", **options):
        return httpx.request(method, url + path, **options).status_code

    assert url.startswith("http://127.0.0.1:")
    strangers = {"Host": "example.com"}, {"Origin": "http://example.com"}, {"Sec-Fetch-Site": "cross-site"}
    for headers in strangers:
        assert status("images/0", headers=headers) == 403
        assert status("api/audit/label", "POST", json={"row": 0, "answer": 0}, headers=headers) == 403
    (swatches / "images" / outgrow.load_run(run).predictions["image"][40]).write_text("something else")
    assert [status(path) for path in ("images/0", "images/40", "images/60", "images/-1", "model.json")] == [
        200,
        *[404] * 4,
    ]
    assert status("api/audit/label", "POST", json={"row": 0, "answer": 3}) == 400
    assert not (run / "audit.csv").exists()


def test_a_sheet_goes_out_and_comes_back_and_labels_survive_a_rerun(run, swatches, adapt):
    session, sheet = outgrow.Review(run), swatches / "sheet.csv"
    assert session.write_sheet(sheet, "gain") == 6
    table = pd.read_csv(sheet)
    assert (list(table), ODD_FILE in set(table["image"])) == (["image", "label", "queue", "location", "sha256"], True)
    table["label"] = [true_class(name).upper() for name in table["image"]]
    table.loc[0, "label"] = None
    table.rename(columns=str.title).to_csv(sheet, sep=";", index=False)
    with pytest.raises(outgrow.InputError, match="exists"):
        session.write_sheet(sheet)
    done = subprocess.run(
        [sys.executable, "-m", "outgrow", "review", run, "--read", sheet], capture_output=True, text=True
    )
    assert ("Saved 5 labels" in done.stdout, "Gain over the black box: 10.0" in done.stdout) == (True, True)
    assert ",=" not in (run / "audit.csv").read_text()

    answers = outgrow.load_run(run).scores("blackbox").set_axis(session.run.evidence["image"])
    again = adapt(predictions=answers, labels=run / "audit.csv", out=run)
    assert again.summary["counts"]["labelled"] == len(saved(run / "audit.csv")) == 5
    assert outgrow.Review(run).findings().labels == 0  # they were trained on, so they score nothing


def test_entered_labels_count_in_a_rerun_until_their_image_changes_and_never_score(adapt, swatches):
    adapt(out=(run := swatches / "run"))
    shutil.copy(swatches / "images/red/0.png", swatches / "images/red/copy.png")
    outgrow.Review(run).label("improve", {"red/0.png": "blue"})
    assert adapt(out=run).given_labels.dropna().tolist() == ["blue", "blue"]
    assert outgrow.evaluate(run, swatches / "images").taught == 2
    outgrow.Review(run).refit()
    assert not (run / "report.html").exists()
    (swatches / "images/red/copy.png").unlink()
    shutil.copy(swatches / "images/green/1.png", swatches / "images/red/0.png")
    assert adapt(out=run).given_labels.isna().all()


def test_a_label_taken_back_is_gone_from_the_next_fit(run):
    session = outgrow.Review(run)
    before = session.run.predictions
    session.label("improve", {"red/0.png": "=1+1", "red/3.png": None})
    assert ["red/0.png", "=1+1"] in session.refit(report=False).changes[["image", "after"]].to_numpy().tolist()
    session.undo("improve"), session.undo("improve")
    assert outgrow.Review(run).refit().labels == 0
    pd.testing.assert_frame_equal(outgrow.load_run(run).predictions, before)
