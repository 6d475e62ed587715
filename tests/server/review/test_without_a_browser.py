"""The review's sheets and its Python interface."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import outgrow

from reviewing import ODD_FILE, saved, true_class


def test_a_sheet_goes_out_and_comes_back_and_labels_survive_a_rerun(make_run, swatches, adapt):
    run = make_run(report=True)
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
    assert "Measured better" in (run / "report.html").read_text()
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


def test_no_class_reaches_the_output_as_an_empty_label(adapt, swatches):
    before = adapt(out=(run := swatches / "run"))
    review, strangers = outgrow.Review(run), ["green/1.png", "red/0.png"]
    review.label("audit", {strangers[0]: None})
    review.label("improve", {strangers[1]: None})

    exported = outgrow.export_labels(run, "coco", swatches / "coco.json")
    coco = json.loads((swatches / "coco.json").read_text())
    labelled = {annotation["image_id"] for annotation in coco["annotations"]}
    assert [image["file_name"] for image in coco["images"] if image["id"] not in labelled] == strangers
    assert (exported.no_class, exported.unlabelled) == (2, 0)

    review.refit()
    table = pd.read_csv(run / "predictions.csv")
    assert list(table) == [*before.predictions, "label_from", "model_label", "no_class"]
    assert table.query("no_class")[["image", "confidence"]].to_numpy().tolist() == [[name, 0] for name in strangers]
    assert table["label"].isna().equals(table["no_class"])
    assert table["model_label"].tolist() == before.predictions["label"].tolist()
    for source in (run, run / "predictions.csv", table):
        assert outgrow.evaluate(source, swatches / "images").model.accuracy == 100
    assert not set(strangers) & set(outgrow.choose_labels(run, 60))

    review.label("improve", {strangers[1]: "red"})
    assert adapt(out=run).predictions.query("no_class")["image"].tolist() == strangers[:1]


def test_a_refit_that_reuses_earlier_work_equals_one_that_does_not(adapt, swatches, monkeypatch):
    review = outgrow.Review(adapt(out=swatches / "run"))
    review.prepare_refit()
    with monkeypatch.context() as patch:
        patch.delattr("outgrow.methods.consensus.voting.gather_opinions")
        for labels in ({"red/0.png": "blue", "red/3.png": "blue"}, {"red/0.png": "green", "red/9.png": "green"}):
            review.label("improve", labels)
            review.refit()
    afresh = outgrow.Review(swatches / "run")
    afresh.refit()
    pd.testing.assert_frame_equal(review.run.evidence, afresh.run.evidence)
