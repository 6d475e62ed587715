"""The review page, in real browsers. They are slow to start, so these tests share one file."""

import re
import threading
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import outgrow
from outgrow.workflows import review as review_workflow

from reviewing import BLUE, GREEN, NAMES, ODD_FILE, RED, answers_in, saved, true_class

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
KEYS = {name: str(number) for number, name in enumerate(NAMES.values(), 1)}


@pytest.fixture
def shown(run):
    """Waits until a page's queue takes a label, and returns the name of the image that it shows."""
    evidence = outgrow.load_run(run).evidence
    names = dict(zip(evidence["sha256"], evidence["image"], strict=True))

    def name_of_image(page):
        return names[page.locator("#stage[data-state=seen] #image").get_attribute("src").split("/")[1]]

    return name_of_image


def wait_until_saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def tiles(page, found):
    """The names on the tiles, once the list is the expected one and their pictures have come."""
    expect(page.locator("#found")).to_have_text(found)
    page.locator("#tile-0 img").wait_for()
    page.evaluate("Promise.all([...document.querySelectorAll('.tile img')].map(image => image.decode()))")
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator(".tile .name").all_inner_texts()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # the tests below take these steps in both
def test_labelling_by_keystroke_with_undo_type_ahead_and_a_refit(run, url, page, shown):
    page.goto(f"{url}#audit")
    first = shown(page)
    assert page.locator("#choices bdi").all_inner_texts() == list(NAMES.values())
    expect(page.locator("#overall")).to_contain_text("too few labels to tell")
    expect(page.locator("#overall")).to_contain_text("Gain over zero-shot")
    assert ".png" not in page.content()
    page.keyboard.press("1")
    page.keyboard.press("Backspace")
    assert shown(page) == first
    for _ in range(4):
        page.keyboard.press(KEYS[true_class(shown(page))])
    expect(page.locator("#count")).to_have_text("4 labelled")
    review = outgrow.Review(run)
    review.label("audit", {name: true_class(name) for name in review.next("audit", 21)})
    expect(page.locator("#count")).to_have_text("25 labelled")
    audited = saved(run / "audit.csv")
    assert (len(audited), audited) == (25, {name: true_class(name) for name in audited})
    expect(page.locator("#overall")).to_contain_text("10.0 (10.0 to 10.0)")

    page.click("[data-view=improve]")
    page.reload()
    expect(page.locator("nav [aria-current]")).to_have_text("Improve")
    taught = shown(page)
    wrong = GREEN if true_class(taught) != GREEN else RED
    page.keyboard.type(wrong[:2])
    page.keyboard.press("Enter")
    page.click("#refit")
    expect(page.locator("#changes")).to_contain_text(f"{true_class(taught)} → {wrong}")
    assert (taught in audited, saved(run / "labels.csv"), saved(run / "audit.csv")) == (False, {taught: wrong}, audited)
    assert outgrow.load_run(run).given_labels.dropna().tolist() == [wrong]
    page.locator("#changes a", has_text=f"{true_class(taught)} → {wrong}").click()
    expect(page.locator(".tile", has_text=taught)).to_contain_text(f"was {true_class(taught)}")


def test_hasty_hands_and_a_second_tab_label_nothing_unseen_and_erase_nothing(run, url, page, shown):
    page.goto(f"{url}#audit")
    other = page.context.new_page()
    other.goto(f"{url}#audit")
    first = shown(other)
    page.bring_to_front()
    assert shown(page) == first
    # The keys come in one go: a wrong one, one too soon for the next image, an undo, and the right one.
    page.evaluate("""["1", "3", "Backspace", "2"].forEach((key) =>
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true})))""")
    second = shown(page)
    page.locator("#choices button").first.click()
    shown(page)
    page.locator("#choices button").first.dispatch_event("click", {"detail": 2})  # of a slow double click
    wait_until_saved(page)
    expected = {first: GREEN, second: BLUE}
    assert answers_in(run / "audit.csv") == expected

    other.bring_to_front()
    other.keyboard.press("Backspace")
    expect(other.locator("#message")).to_have_text("This tab has no label to take back.")
    other.keyboard.press("Space")
    expect(other.locator("#refusal")).to_contain_text("labelled elsewhere")
    other.close()
    assert answers_in(run / "audit.csv") == expected

    page.bring_to_front()
    third = shown(page)
    for key in ("x", "Backspace", "Backspace", "Enter", "3"):  # an erased search neither undoes nor chooses
        page.keyboard.press(key)
    fourth = shown(page)
    page.focus("#none")
    page.keyboard.press("Space")
    wait_until_saved(page)
    expected[third] = RED
    assert answers_in(run / "audit.csv") == expected | {fourth: "no class"}
    page.reload()
    shown(page)
    page.keyboard.press("Backspace")
    expect(page.locator("#message")).to_contain_text("Took back, in Audit: No class fits")
    wait_until_saved(page)
    assert (shown(page), answers_in(run / "audit.csv")) == (fourth, expected)


def test_labels_outlast_a_refit_a_reload_a_stopped_server_and_another_run(
    run, make_run, server, url, page, shown, monkeypatch
):
    def label_next():
        given[name] = true_class(name := shown(page))
        page.keyboard.press(KEYS[given[name]])

    given, may_finish, fit_again = {}, threading.Event(), review_workflow.fit_again
    monkeypatch.setattr(review_workflow, "fit_again", lambda *given: may_finish.wait(60) and fit_again(*given))
    page.goto(f"{url}#improve")
    label_next()
    with page.expect_request("**/api/refit"):
        page.click("#refit")
    label_next(), label_next()
    page.reload()
    expect(page.locator("#refit")).to_have_text("Refitting…")
    wait_until_saved(page)
    assert answers_in(run / "labels.csv") == given
    may_finish.set()
    expect(page.locator("#changes")).to_contain_text("Refitted with")
    assert answers_in(run / "labels.csv") == given

    label_next()
    wait_until_saved(page)
    shown(page)
    server.stop()
    label_next()
    expect(page.locator("#saving")).to_have_text("1 label not saved")
    expect(page.locator("#error")).to_contain_text(f"with --port {server.port}")
    server.start(other := make_run("other"))
    expect(page.locator("#error")).to_contain_text("now serves another run")
    page.reload()
    expect(page.locator("#run-name")).to_have_text("other")
    server.stop()
    assert (len(answers_in(run / "labels.csv")), (other / "labels.csv").exists()) == (4, False)

    server.start(run)
    page.reload()
    expect(page.locator("#count")).to_have_text("5 labelled")
    assert answers_in(run / "labels.csv") == given
    server.stop()
    expect(page.locator("#error")).to_contain_text("All your labels are saved")
    server.start(run)
    expect(page.locator("#error")).to_be_hidden()


def test_browse_finds_images_from_the_report_and_labels_only_those_that_were_seen(make_run, server, page):
    run = make_run(report=True)
    url = server.start(run)
    page.goto(f"{url}report")
    page.locator("a[href^='/#browse?search='][href*=onerror]").first.click()
    assert tiles(page, "1 image") == [ODD_FILE]
    assert re.fullmatch(rf"{re.escape(RED)}\s+\d+%\s+Black box: =1\+1\s.*", page.inner_text("#tile-0").strip())
    page.click("#tile-0")
    page.click("#similar")
    similar = tiles(page, "60 images")
    assert (similar[0], {true_class(name) for name in similar[:9]}) == (ODD_FILE, {RED})

    page.goto(f"{url}#browse?blackbox={quote(GREEN)}&label={quote(RED)}")
    pair = tiles(page, "2 images")
    assert set(pair) == {ODD_FILE, "red/39.png"}
    page.click("#tile-0")
    page.click("#tile-1", modifiers=["Shift"])
    page.keyboard.press("1")
    expect(page.locator(".tile .source")).to_have_text(["yours"] * 2)
    assert answers_in(run / "labels.csv") == dict.fromkeys(pair, BLUE)
    page.keyboard.press("Backspace")  # which selects them again
    expect(page.locator(".tile .label")).to_have_text([RED] * 2)
    page.keyboard.press("Enter")
    expect(page.locator(".tile .source")).to_have_text(["yours"] * 2)
    assert answers_in(run / "labels.csv") == dict.fromkeys(pair, RED)

    page.click("#clear-filters")
    names = tiles(page, "60 images")
    assert len(names) < 30  # the rest have no elements
    for key in ("Space", "Shift+ArrowRight", "-"):
        page.keyboard.press(key)
    wait_until_saved(page)
    assert answers_in(run / "labels.csv") == dict.fromkeys(pair, RED) | dict.fromkeys(names[:2], "no class")
    page.keyboard.press("Shift+End")
    expect(page.locator("#message")).to_contain_text("Only those that you have seen can be selected")
    assert int(page.inner_text("#selected").split()[0]) < 20

    page.click("#more-filters")
    page.select_option("[name=show]", "no-class")
    page.reload()
    assert set(tiles(page, "2 images")) == set(names[:2])
    page.fill("[name=search]", names[0].upper())
    assert tiles(page, "1 image") == names[:1]


def test_many_classes_are_listed_and_found_however_spelt_and_a_missing_file_is_said_to_be(
    adapt, swatches, server, page
):
    classes = ["red", "green", "blue", "back_pack", *(f"desktop_computer_{letter}" for letter in "abcdefgh")]
    run = adapt(classes=classes, out=swatches / "run").folder
    missing, second = outgrow.Review(run).next("audit", 2)
    (swatches / "images" / missing).unlink()
    page.goto(f"{server.start(run)}#audit")
    expect(page.locator("#stage")).to_contain_text("missing")
    page.keyboard.press("1")
    page.keyboard.press("Space")
    page.locator("#stage[data-state=seen]").wait_for()
    expect(page.locator("#choices button")).to_have_count(6)
    page.click("#all-classes")
    assert sorted(page.locator("#choices bdi").all_inner_texts()) == sorted(classes)
    assert (
        page.evaluate("new Set([...document.querySelectorAll('#choices button')].map(b => b.offsetHeight)).size") == 1
    )
    page.keyboard.type("Backpack")
    page.keyboard.press("Enter")
    wait_until_saved(page)
    assert answers_in(run / "audit.csv") == {missing: "skipped", second: "back_pack"}
    page.goto(f"{server.url}#browse?search={quote(missing)}")
    expect(page.locator("#tile-0")).to_contain_text("File missing")
