"""Files shaped like those of real tools, whole and damaged."""

import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import outgrow
from outgrow.data.answers.fields import Fields
from outgrow.data.task import read_black_box_answers, read_task

from helpers import skip_outside_ci

INPUTS = Path(__file__).parents[3] / "shared" / "inputs"
CASES = sorted(path.parent.name for path in INPUTS.glob("*/case.json")) or ["missing"]
ODD_VALUES = [None, "", "x", -1, 0.5, 1e400, True, [], {}, [None], [[1]], {"label": None}, "a.jpg", "\n", 10**30]
ODD_TEXTS = ["", ",", ";", '"', "\n", "NA", "-1", "1e999", "[", "{}", "\t", " ", "label", "a.jpg", "0,5", "\0", "%"]


def arguments_of(case):
    if not INPUTS.is_dir():
        skip_outside_ci("needs the files in ../shared/inputs")
    meant = json.loads((INPUTS / case / "case.json").read_text())
    images, *options = meant["arguments"]
    return images, dict(zip(options[::2], options[1::2], strict=True)), meant["blackbox_label"]


@pytest.mark.parametrize("case", CASES)
def test_each_case_gives_the_answers_meant(case, monkeypatch):
    images, options, meant = arguments_of(case)
    monkeypatch.chdir(INPUTS / case)
    task = read_task(images, options["--predictions"], options.get("--classes"))
    labels = np.where(task.answered, np.array(task.classes)[task.answers.argmax(1)], "")
    assert dict(zip(task.images.names, labels, strict=True)) == meant


def damaged_value(value, dice):
    if not isinstance(value, list | dict) or not value or dice.random() < 0.15:
        return dice.choice(ODD_VALUES)
    key = dice.choice(list(value) if isinstance(value, dict) else [0, 0, dice.randrange(len(value))])
    if dice.random() < 0.15:
        del value[key]
    else:
        value[key] = damaged_value(value[key], dice)
    return value


def damage(path, dice):
    content = path.read_bytes()
    if path.suffix == ".parquet" or dice.random() < 0.1:
        start = dice.randrange(len(content))
        return content[:start] + dice.randbytes(3) + content[start + dice.choice([3, len(content)]) :]
    if path.suffix in (".json", ".out"):
        return json.dumps(damaged_value(json.loads(content), dice)).encode()
    if path.suffix in (".jsonl", ".manifest"):
        records = [json.loads(line) for line in content.splitlines()]
        records[0] = damaged_value(records[0], dice)
        return "\n".join(map(json.dumps, dice.choice([records, records[::-1]]))).encode()
    pieces = re.split(r"([,\n ])", content.decode())
    for _ in range(dice.randint(1, 3)):
        pieces[dice.randrange(min(len(pieces), dice.choice([20, 1000])))] = dice.choice(ODD_TEXTS)
    return "".join(pieces).encode()


@pytest.mark.parametrize("case", CASES)
def test_a_damaged_file_gives_answers_or_an_input_error(case, tmp_path, monkeypatch, seeds=range(8)):
    _, options, meant = arguments_of(case)
    copy = shutil.copytree(
        INPUTS / case, tmp_path / case, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("images", "case.*")
    )
    shutil.copyfile(INPUTS / "classes.txt", tmp_path / "classes.txt")
    monkeypatch.chdir(copy)
    files = sorted(path for path in copy.rglob("*") if path.is_file())
    for seed in seeds:
        dice = random.Random(f"{case} {seed}")
        path = dice.choice(files[:3])
        whole = path.read_bytes()
        path.write_bytes(dice.randbytes(9) if path.suffix == ".jpg" else damage(path, dice))
        fields = dice.choice([Fields()] * 4 + [Fields(label="label"), Fields(score="*", scale="logit")])
        try:
            answers = read_black_box_answers(
                options["--predictions"], list(meant), "/photos/camA", options.get("--classes"), None, fields
            )
            np.testing.assert_allclose(answers.probabilities.sum(1), 1, atol=1e-4)
        except outgrow.InputError as error:
            assert len(str(error)) < 5000
        path.write_bytes(whole)
