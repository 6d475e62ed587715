"""What the commands say about the answers before they use them."""

import json

import pytest
from typer.testing import CliRunner

import outgrow
from outgrow.cli.main import app

from helpers import run_command


def test_a_dry_run_says_what_it_read_and_writes_nothing(swatches):
    (swatches / "odd.csv").write_text("image,label,vendor\nred/0.png,red,blue\nred/3.png,blue,red\ngone.png,red,red\n")
    before = set(swatches.rglob("*"))
    arguments = ["adapt", swatches / "images", "--predictions", swatches / "odd.csv", "--dry-run"]
    printed = run_command(*arguments, "--field", "label=vendor")[0].stdout
    assert "labels in 'vendor'" in printed
    assert "Rows without an image: 1." in printed
    assert set(swatches.rglob("*")) == before


@pytest.mark.parametrize("repeated", [["--predictions", "b.csv"], ["--field", "label=a", "--field", "label=b"]])
def test_a_repeated_option_is_an_error(repeated):
    result = CliRunner().invoke(app, ["adapt", "photos", "--predictions", "a.csv", "--dry-run", *repeated])
    assert isinstance(result.exception, outgrow.InputError)
    assert "takes one value" in str(result.exception)


def test_a_run_counts_the_images_that_had_several_boxes(adapt, swatches):
    rows = ["red/0.png,red,.9,[1]", "red/0.png,blue,.6,[2]", "blue/2.png,blue,.9,[1]"]
    (swatches / "answers.csv").write_text("\n".join(["image,label,score,bbox", *rows]))
    adapt(out=swatches / "run")
    assert json.loads((swatches / "run/summary.json").read_text())["counts"]["several_answers"] == 1


def test_a_sheet_and_a_run_keep_their_accents_through_excel(adapt, swatches):
    def through_excel(path, edit):
        """Excel reads and saves a CSV file in the system's code page, unless it starts with a byte order mark."""
        encoding = "utf-8-sig" if path.read_bytes().startswith(b"\xef\xbb\xbf") else "cp1252"
        path.write_text(edit(path.read_text(encoding)), encoding)

    run = swatches / "run"
    adapt(out=run, mapping={"red": "rosé"})
    review = outgrow.Review(run)
    review.write_sheet(swatches / "sheet.csv", "improve", 2)
    through_excel(swatches / "sheet.csv", lambda text: text.replace(",,improve", ",rosé,improve"))
    assert review.read_sheet(swatches / "sheet.csv") == 2

    through_excel(run / "predictions.csv", lambda text: text.replace("blue/2.png,blue", "blue/2.png,rosé"))
    assert adapt(out=run, mapping={"red": "rosé"}).predictions.set_index("image")["label"]["blue/2.png"] == "rosé"


def test_a_name_that_starts_with_a_space_comes_back_from_a_sheet(adapt, swatches):
    (swatches / "images/red/0.png").rename(swatches / "images/ 0.png")
    answers = swatches / "answers.csv"
    answers.write_text(answers.read_text().replace("red/0.png", " 0.png"))
    run = adapt(out=swatches / "run")
    assert run.predictions["blackbox_label"].notna().all()
    review = outgrow.Review(run)
    count = review.write_sheet(sheet := swatches / "sheet.csv", "audit", len(run.predictions))
    sheet.write_text(sheet.read_text().replace(",,audit", ",red,audit"))
    assert review.read_sheet(sheet) == count == len(run.predictions)
