"""What a report keeps when it is written again, and what it says of input that it could not use."""

import html
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import outgrow
from outgrow.evaluation.alarms.wording import alarms
from outgrow.runs.record import evidence_table

from helpers import STORED
from made_up_runs import made_up_run, truth_of, with_errors

TRUE = np.arange(40) % 4


def text_of(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def pictures_in(folder):
    return re.findall(r'data-kept="(\w+)-\w+" (?:data-)?src="(.*?)"', (folder / "report.html").read_text("utf-8"))


@pytest.fixture
def folder(tmp_path):
    unmatched = [f"lost/{number}.jpg" for number in range(34)]
    run = made_up_run(TRUE, with_errors(TRUE, range(10)), TRUE, unmatched_answers=unmatched)
    run.save(tmp_path / "run")
    return tmp_path / "run"


def test_a_run_of_format_1_gets_a_report(tmp_path):
    shutil.copytree(STORED / "run-format-1", tmp_path / "run")
    assert "outgrow changed" in outgrow.report(tmp_path / "run").read_text()


def test_the_truth_outlives_refits_and_new_names_and_is_never_learned(adapt, swatches):
    before = adapt(out=(run := swatches / "run"), report=True)
    truth = {name: "blue" if name == "red/0.png" else name.partition("/")[0] for name in before.evidence["image"]}
    outgrow.report(run, truth=truth)
    outgrow.report(run)
    assert "60 true labels, outgrow gets 98.3% right, the black box 88.3%" in text_of(run)

    (swatches / "images/red/0.png").rename(swatches / "images/red/00.png")
    answers = pd.read_csv(swatches / "answers.csv").replace("red/0.png", "red/00.png")
    again = adapt(predictions=answers, out=run, report=True)
    assert "60 true labels, outgrow gets 98.3% right" in text_of(run)
    assert again.given_labels.isna().all() and again.scores("final").equals(before.scores("final"))

    review = outgrow.Review(run)
    review.label("improve", {"red/00.png": "blue"})
    assert review.refit().labels == 1
    assert "Checked against 59 true labels" in text_of(run) and "taught their labels: 1 image." in text_of(run)
    with pytest.raises(outgrow.InputError, match="given every one"):
        outgrow.report(run, truth={"red/00.png": "blue"})
    assert outgrow.load_run(run).verdict().findings.labels == 59
    outgrow.report(run, forget_truth=True)
    assert "No label has been checked" in text_of(run) and not (run / "report-truth.parquet").exists()


def test_pictures_are_kept_when_the_images_move_and_are_not_made_twice(adapt, swatches, monkeypatch):
    adapt(out=(run := swatches / "run"), report=True)
    first = pictures_in(run)
    assert {kind for kind, _ in first} == {"image", "map"}
    with monkeypatch.context() as patch:
        patch.delattr("outgrow.runs.run_images.RunImages.present")
        outgrow.report(run)
    (swatches / "images").rename(swatches / "moved")
    outgrow.report(run)
    assert pictures_in(run) == first and "The report lacks" not in text_of(run)

    (run / "report.html").unlink()
    outgrow.report(run)
    assert re.search(r"lacks \d+ thumbnails and the map, because the images have moved", text_of(run))
    assert "image not found" in text_of(run)
    outgrow.report(run, images=swatches / "moved")
    assert pictures_in(run) == first


def test_answers_and_true_labels_that_match_nothing_are_listed(folder):
    outgrow.report(folder, truth=truth_of(TRUE, rows=range(10)) | {f"other/x{n}.jpg": "a" for n in range(90)})
    text = text_of(folder)
    assert "No image was found for 34 of the black box's 74 answers" in text and "lost/0.jpg" in text
    assert "No image was found for 90 of the 100 true labels" in text and "other/x29.jpg and 60 more" in text


def test_true_labels_may_be_indices(folder):
    indices = {name: "dcba".index(label) for name, label in truth_of(TRUE).items()}
    with pytest.raises(outgrow.InputError, match="--classes"):
        outgrow.report(folder, truth=indices)
    outgrow.report(folder, truth=indices, classes=list("dcba"))
    assert "outgrow gets 100.0% right, the black box 75.0%" in text_of(folder)


def test_with_edits_the_report_has_both_figures_of_evaluate(folder):
    table, truth = pd.read_csv(folder / "predictions.csv"), truth_of(TRUE)
    table.loc[:9, "label"] = table["blackbox_label"]
    table.to_csv(folder / "predictions.csv", index=False)
    outgrow.report(folder, truth=truth)
    model, edited = (outgrow.evaluate(one, truth).model.accuracy for one in (folder, folder / "predictions.csv"))
    assert (model, edited) == (100, 75)
    assert "outgrow 40 100.0 100.0 predictions.csv, with your edits 40 75.0" in text_of(folder)


def test_damaged_truth_is_named_and_stops_nothing(folder):
    (folder / "report-truth.parquet").write_text("not a table")
    outgrow.load_run(folder).save(folder)
    assert "report-truth.parquet is damaged" in text_of(folder)


def test_the_truth_of_an_unsaved_run_follows_it_from_folder_to_folder(tmp_path):
    run = made_up_run(TRUE, with_errors(TRUE, range(10)), TRUE)
    shutil.rmtree(outgrow.report(run, truth=truth_of(TRUE)).parent)
    for name in ("first", "second"):
        run.save(tmp_path / name)
        assert "Measured better" in text_of(tmp_path / name)
    assert outgrow.load_run(tmp_path / "second").verdict().kind == "measured better"


@pytest.mark.slow
def test_a_report_of_345_classes_and_50000_images_is_small_and_warns_of_what_went_wrong(adapt, swatches):
    random, classes, base = np.random.default_rng(0), [f"class {n}" for n in range(345)], adapt()
    scores = {
        whose: random.dirichlet(np.full(345, 0.05), 50_000).astype("f") for whose in ("blackbox", "zero_shot", "final")
    }
    evidence = evidence_table([f"{n}.jpg" for n in range(50_000)], [f"{n:064}" for n in range(50_000)], classes, scores)
    large = replace(base, evidence=evidence, model=replace(base.model, classes=classes), images=None)
    large.save(run := swatches / "run")
    assert (run / "report.html").stat().st_size < 2_000_000
    text, raised = text_of(run), alarms(large)
    assert "Cannot tell" in text and raised and all(alarm.title in text for alarm in raised)
