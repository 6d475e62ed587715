"""`demo`: a reader of printed digits is the black box, and it is given handwriting."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from outgrow.data.images.pictures import read_images
from outgrow.errors import InputError
from outgrow.evaluation.scoring import Evaluation
from outgrow.workflows.adapt import adapt
from outgrow.workflows.evaluate import evaluate
from outgrow.workflows.report import report
from outgrow.workflows.shared.run import Run

DIGITS = [str(digit) for digit in range(10)]
PRINTS_PER_DIGIT = 60


def demo(
    count: int = 600, out: str | os.PathLike[str] | None = None, *, device: str = "auto"
) -> tuple[Run, Evaluation]:
    """Adapt on the first `count` of scikit-learn's handwritten digits, and score the result.

    With `out`, that new folder keeps the images, the answers, the true labels and the run.
    """
    if out is None:
        with tempfile.TemporaryDirectory() as scratch:
            return _demo(Path(scratch), count, device, keep=False)
    return _demo(Path(out), count, device, keep=True)


def _demo(folder: Path, count: int, device: str, keep: bool) -> tuple[Run, Evaluation]:
    write_demo_data(folder, count)
    images = read_images(folder / "images")
    if not keep:  # the run then holds the pixels, so that it can still be reported and reviewed
        in_memory = [replace(picture, source=picture.decode(64)) for picture in images.pictures]
        images = replace(images, pictures=in_memory)
    prompts, out = ["a handwritten digit {}."], folder / "run" if keep else None
    run = adapt(images, folder / "answers.csv", prompts=prompts, device=device, out=out, report=False)
    truth = pd.read_csv(folder / "truth.csv", dtype=str)
    run.keep_truth(truth)
    if keep:
        report(run, device=device)
    return run, evaluate(run.predictions, truth)


def write_demo_data(folder: Path, count: int) -> None:
    """images/, the black box's answers.csv, and truth.csv for scoring."""
    handwritten = load_digits()
    if not 20 <= count <= len(handwritten.images):
        raise InputError(f"The demo takes from 20 to {len(handwritten.images):,} images. Change --count.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, so it is left alone. Give --out a new folder.")
    ink = handwritten.images[:count] / 16  # (images, 8, 8), from 0 to 1
    names = pd.Index([f"{number:04}.png" for number in range(count)], name="image")

    (folder / "images").mkdir(parents=True)
    for name, digit in zip(names, ink, strict=True):
        picture = Image.fromarray(np.rint(255 * (1 - digit)).astype(np.uint8))
        picture.resize((64, 64), Image.Resampling.BICUBIC).save(folder / "images" / name)
    scores = train_reader().predict_proba(ink.reshape(count, -1))
    pd.DataFrame(scores, names, DIGITS).to_csv(folder / "answers.csv", float_format="%.5f")
    pd.DataFrame({"label": handwritten.target[:count]}, names).to_csv(folder / "truth.csv")


def train_reader() -> LogisticRegression:
    random = np.random.default_rng(0)
    labels = np.repeat(DIGITS, PRINTS_PER_DIGIT)
    prints = [_print(digit, weight=int(random.integers(0, 4)), tilt=random.uniform(-12, 12)) for digit in labels]
    return LogisticRegression(max_iter=1000).fit(np.reshape(prints, (len(labels), -1)), labels)


def _print(digit: str, weight: int, tilt: float) -> np.ndarray:
    """One printed digit, framed like the handwritten ones: full height, centred, 8 by 8."""
    page = Image.new("L", (96, 96))
    ImageDraw.Draw(page).text((48, 48), digit, 255, ImageFont.load_default(56), anchor="mm", stroke_width=weight)
    page = page.rotate(tilt, Image.Resampling.BILINEAR)
    left, top, right, bottom = page.getbbox() or (0, 0, 96, 96)
    margin = (bottom - top - (right - left)) / 2
    return np.asarray(page.resize((8, 8), Image.Resampling.BOX, (left - margin, top, right + margin, bottom))) / 255
