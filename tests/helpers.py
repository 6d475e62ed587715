"""Made-up input, and ways to run outgrow, that tests in several folders use."""

import io
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

TESTS = Path(__file__).parent
STORED = TESTS / "stored"  # as earlier releases wrote them
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def paint(colour, seed):
    noise = np.random.default_rng(seed).normal(0, 25, (40, 48, 3))
    return Image.fromarray((noise + COLOURS[colour]).clip(0, 255).astype(np.uint8))


def write_swatches(root, count):
    """Noisy swatches in a folder per colour, and answers.csv, in which one answer in ten is wrong."""
    names, rows = list(COLOURS), []
    for number in range(count):
        colour = names[number % 3]
        (root / "images" / colour).mkdir(parents=True, exist_ok=True)
        paint(colour, number).save(root / "images" / colour / f"{number}.png")
        rows.append((f"{colour}/{number}.png", names[(number + 1) % 3] if number % 10 == 9 else colour))
    pd.DataFrame(rows, columns=["image", "label"]).to_csv(root / "answers.csv", index=False)
    return root


def clusters(sizes, wrong=0.25, seed=0):
    """Embeddings, true classes, and answers of which a share are drawn at random."""
    random = np.random.default_rng(seed)
    truth = np.repeat(range(len(sizes)), sizes)
    centres = np.random.default_rng(0).normal(size=(len(sizes), 32))
    embeddings = (centres[truth] + random.normal(0, 0.7, (len(truth), 32))).astype(np.float32)
    return (
        embeddings,
        truth,
        np.where(random.random(len(truth)) < wrong, random.integers(len(sizes), size=len(truth)), truth),
    )


def run_command(*arguments, **environment):
    """The finished process, and the top-level modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "outgrow", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    lines = done.stderr.splitlines()
    done.stderr = "\n".join(line for line in lines if not line.startswith("import time:"))
    return done, {line.rpartition("|")[2].strip().split(".")[0] for line in lines if line.startswith("import time:")}


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.01)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def labels_from(path, images):
    """What `--labels` takes from a file, by image."""
    from outgrow.data.images.pictures import read_images
    from outgrow.runs.training_labels import gather_labels

    return gather_labels(None, path, read_images(images), None).labels.to_dict()
