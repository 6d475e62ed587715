import pandas as pd
import pytest

import outgrow
from outgrow.bench import runner
from outgrow.bench.cases import held_out, rare
from outgrow.data.images import read_images


@pytest.fixture
def bench(swatches, tiny):
    (swatches / "blackbox").mkdir()
    (swatches / "answers.csv").rename(swatches / "blackbox/noisy.csv")

    def call(methods, settings=None, **options):
        settings = {"teacher": tiny["siglip"], **(settings or {})}
        return outgrow.benchmark("folder", swatches, methods, settings=settings, out=swatches / "out", **options)

    return call


@pytest.mark.parametrize("case", ["whole", "renamed"])
def test_methods_are_scored_beside_both_teachers(bench, tiny, case):
    table = bench(["consensus"], {"encoder": tiny["vit"]}, case=case).table()
    assert [title.split()[0] for title in table.index] == ["black", "zero-shot", "consensus"]
    assert list(table["noisy"].iloc[[0, 2]]) == [90, 100]


def test_a_sweep_has_curves_and_only_a_changed_setting_runs_again(bench, tiny, swatches, monkeypatch):
    settings = {"backbone": tiny["timm"], "epochs": 2}
    first = bench(["aem"], settings, sweep={"preset": ["full", "l1"]})
    curves = pd.read_csv(swatches / "out/curves.csv")
    assert set(curves["output"]) == {"model", "head1", "head2", "mean", "bank", "teacher"}
    assert list(curves.query("output == 'head2' and epoch == 2")["accuracy"]) == pytest.approx(
        list(first.table()["noisy"][2:]), abs=1e-3
    )
    assert (swatches / "out/curves.png").stat().st_size

    calls = []
    monkeypatch.setattr(
        runner, "adapt", lambda *a, **options: calls.append(options["preset"]) or outgrow.adapt(*a, **options)
    )
    bench(["aem"], settings, sweep={"preset": ["full", "kl"]})
    assert calls == ["kl"]


def test_a_misspelt_setting_is_refused(bench):
    with pytest.raises(outgrow.InputError, match="epohcs"):
        bench(["consensus"], {"epohcs": 1})


def test_held_out_images_are_never_adapted_on_and_rare_classes_are_rare(swatches):
    images = read_images(swatches / "images")
    truth = pd.Series([name.split("/")[0] for name in images.names], images.names)
    draws = list(held_out(images, truth))
    assert sorted(name for draw in draws for name in draw.scored.names) == images.names
    assert not any(set(draw.scored.digests) & set(draw.adapt_on.digests) for draw in draws)
    assert [sorted(truth[draw.scored.names].value_counts()) for draw in rare(images, truth)] == [[4, 4, 20]] * 3
