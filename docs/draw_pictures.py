"""Draws the manual's pictures from the demo. Needs the test extras and Chromium: python docs/draw_pictures.py"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from pydantic.dataclasses import dataclass

import outgrow
from outgrow.data.images.pictures import read_images
from outgrow.evaluation.plots import draw_heat
from outgrow.methods.cvh_tdn import CvhTdn
from outgrow.training.hallucination import forward_with_attention, hallucinate

HERE, EARLY, LATE, SHOWN = Path(__file__).parent, 1, 60, 6
R = 0.25  # ten classes give smaller logits, and so less attention, than the default suits
students = []


@dataclass(frozen=True)
class Watched(CvhTdn):
    def learner(self, student, inputs, accelerator):
        students.append(student)
        return super().learner(student, inputs, accelerator)


def draw_hallucinations(demo):
    figure = Figure(figsize=(1.3 * SHOWN + 0.4, 6.6), layout="constrained")
    rows = iter(figure.subplots(5, SHOWN, subplot_kw={"xticks": [], "yticks": []}))
    pictures = read_images(demo / "images").pictures[2 : 2 + SHOWN]

    def draw_row(title, images, heat=None):
        for number, axes in enumerate(row := next(rows)):
            axes.imshow(images[number]) if heat is None else draw_heat(axes, images[number], heat[number])
        row[0].set_ylabel(title, fontsize=9)

    def watch(epoch, outputs):
        if epoch in (EARLY, LATE):
            student = students[0]
            pixels = np.stack([student.backbone.encoder.preprocessing(picture.decode(256)) for picture in pictures])
            attention = forward_with_attention(student, torch.tensor(pixels)).attention
            if epoch == EARLY:
                draw_row("image", pixels)
            heat = torch.nn.functional.interpolate(attention[:, None], pixels.shape[1:3], mode="bilinear")[:, 0]
            draw_row(f"epoch {epoch}:\nattention", pixels, heat)
            draw_row(f"epoch {epoch}:\nhallucination", hallucinate(student, torch.tensor(pixels), attention, R))

    settings = {"train": "all", "backbone_epochs": 1, "crops": 1, "r": R}
    outgrow.adapt(
        demo / "images", demo / "answers.csv", method="__main__:Watched", teacher=None, watch=watch, **settings
    )
    figure.savefig(HERE / "hallucinations.jpg", dpi=90)


def photograph_report(demo):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1000, "height": 822})
        page.goto((demo / "run/report.html").as_uri())
        save_screenshot(page, "report.png")


def photograph_browse(demo):
    command = [sys.executable, "-m", "outgrow", "review", demo / "run", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_viewport_size({"width": 1140, "height": 715})
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0], wait_until="networkidle")
            for position in (0, 1, 6):
                page.click(f"#tile-{position} img", force=True)
            save_screenshot(page, "browse.png")
        finally:
            server.terminate()


def save_screenshot(page, name):
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(64, Image.Quantize.FASTOCTREE).save(HERE / name, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _, evaluation = outgrow.demo(out=(demo := Path(scratch, "demo")))
        print({whose: round(metrics.accuracy, 1) for whose, metrics in evaluation.rows.items()})
        photograph_report(demo)
        photograph_browse(demo)
        draw_hallucinations(demo)
