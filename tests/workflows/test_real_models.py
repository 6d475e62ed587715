"""Pretrained models on real images."""

from functools import partial

import numpy as np
import pytest
import torch

import outgrow
from outgrow.bench.domains import find_domain
from outgrow.model.attention import heat_maps

from helpers import STORED


@pytest.mark.slow
def test_the_demo_beats_the_black_box_and_zero_shot_and_a_stored_run_still_reads_its_images(real_models, tmp_path):
    _, result = outgrow.demo(300, tmp_path / "demo")
    assert result.model.accuracy > max(result.blackbox.accuracy, result.zero_shot.accuracy)

    stored = outgrow.load_run(STORED / "run-format-1")
    paths = [tmp_path / "demo/images" / name for name in stored.predictions["image"]]
    assert (stored.model.predict(paths) == stored.predictions["label"]).mean() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(("case", "floor"), [("whole", 98.5), ("renamed", 98.5), ("held-out", 98)])
def test_consensus_on_office31(shared, tmp_path, case, floor):
    results = outgrow.benchmark("office31", shared / "office31", tasks=["amazon-to-dslr"], case=case, out=tmp_path)
    accuracy = results.table()["amazon-to-dslr"]
    assert accuracy["black box"] == pytest.approx(78.9, abs=0.5)
    assert accuracy["zero-shot"] == pytest.approx(95, abs=1)
    assert accuracy["consensus"] >= floor


@pytest.mark.slow
def test_heat_maps_mark_the_object_and_no_fixed_patch(shared):
    """These photos have their object in the middle, on a desk."""
    office = shared / "office31"
    run = outgrow.adapt(find_domain(office, "dslr").folder, office / "blackbox/amazon-to-dslr.csv")
    rows = range(0, 498, 42)
    labels = [run.model.classes.index(run.predictions["label"][row]) for row in rows]
    _, heat = heat_maps(run.model, [run.images.pictures[row] for row in rows], labels)
    peaks = np.array([np.unravel_index(one.argmax(), one.shape) for one in heat]) / heat.shape[1]
    assert (abs(peaks - 0.5).max(1) < 0.4).sum() >= 10
    assert len(np.unique((peaks * 14).astype(int), axis=0)) >= 9


@pytest.mark.slow
def test_rare_classes_survive_on_eurosat(shared):
    folders = sorted((shared / "eurosat/images").iterdir())
    paths = [path for folder in folders for path in sorted(folder.iterdir())[: 100 if folder.name == "Forest" else 4]]
    run = outgrow.adapt(paths, shared / "eurosat/blackbox/blurred.csv")
    result = outgrow.evaluate(run.predictions, shared / "eurosat/images")
    assert result.model.images == 136
    assert result.model.per_class_mean >= result.blackbox.per_class_mean - 5


@pytest.mark.slow
def test_aem_and_dine_beat_the_black_box(shared, tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)  # this is among the last tests to run, when a core is usually free
    options = {"tasks": ["amazon-to-dslr"], "settings": {"crops": 1}, "out": tmp_path}
    accuracy = outgrow.benchmark("office31", shared / "office31", ["aem", "dine"], **options).table()["amazon-to-dslr"]
    assert accuracy["aem crops=1"] > 94
    assert accuracy["dine crops=1"] > accuracy["black box"] + 2
