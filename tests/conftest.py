"""Tiny random models stand in for pretrained ones, except in the tests that ask for `shared` or `real_models`."""

import os
import string
from pathlib import Path

import pytest
from hypothesis import settings

import outgrow

from browsers import browser, page  # noqa: F401
from helpers import skip_outside_ci, write_swatches

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure():
    """Tests run side by side in several processes, where idle OpenMP threads would spin on each other's cores."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share one process and its fixtures. So do all that embed real images, to share the cache."""
    for item in items:
        is_real = {"real_models", "shared"} & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("real_models" if is_real else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTGROW_CACHE", str(folder))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield folder


@pytest.fixture(scope="session")
def real_models():
    from outgrow.encoders.encoder import TEACHER, find_encoder

    try:
        return [find_encoder(name) for name in (TEACHER, "facebook/dinov2-small")]
    except outgrow.InputError as error:
        skip_outside_ci(f"needs the pretrained models: {error}")


@pytest.fixture(scope="session")
def shared(request):
    if not SHARED.is_dir():
        skip_outside_ci("needs the datasets in ../shared/data")
    request.getfixturevalue("real_models")
    return SHARED


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of small models with random weights, by family."""
    import timm
    import torch
    import transformers
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors

    root = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    layers = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision = {**layers, "image_size": 32, "patch_size": 8}
    vocabulary = {token: number for number, token in enumerate(["<pad>", "<s>", "<unk>", "</s>", *string.printable])}
    text = {**layers, "vocab_size": len(vocabulary), "max_position_embeddings": 48}
    text |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
    square = {"height": 32, "width": 32}

    def tokenizer(template):
        letters = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
        letters.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
        letters.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 1), ("</s>", 3)])
        return transformers.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>")

    parts = {
        "siglip": [
            transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision)),
            transformers.SiglipImageProcessor(size=square),
            tokenizer("$A </s>"),
        ],
        "clip": [
            transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=16)),
            transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=square),
            tokenizer("<s> $A </s>"),
        ],
        "vit": [
            transformers.ViTForImageClassification(transformers.ViTConfig(**vision)),
            transformers.ViTImageProcessor(size=square),
        ],
        "convnet": [
            transformers.ResNetModel(transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])),
            transformers.ConvNextImageProcessor(size={"shortest_edge": 32}),
        ],
    }
    for family, pieces in parts.items():
        for piece in pieces:
            piece.save_pretrained(root / family)

    small = {"input_size": (3, 64, 64)}
    for family, name, arguments in [("timm", "test_resnet", {}), ("timm_vit", "test_vit", {"img_size": 64})]:
        model = timm.create_model(name, pretrained_cfg_overlay=small, **arguments)
        for weight in model.parameters():
            weight.data += 0.05 * torch.randn_like(weight)  # timm starts residual branches at zero
        timm.models._hub.save_for_hf(model, root / family, model_args=arguments, safe_serialization=True)
    return {folder.name: folder for folder in root.iterdir()}


@pytest.fixture
def swatches(tmp_path):
    return write_swatches(tmp_path, 60)


@pytest.fixture
def ask(swatches, monkeypatch):
    """`outgrow.query` on the swatches, with a key and hardly a wait between attempts."""
    from stand_in import KEY

    monkeypatch.setattr("outgrow.blackbox.scheduler.FIRST_WAIT", 0.001)
    monkeypatch.setenv("OUTGROW_API_KEY", KEY)

    def call(url, api="huggingface", **options):
        return outgrow.query(swatches / "images", api, url, **{"out": swatches / "asked.csv"} | options)

    return call


@pytest.fixture
def adapt(tiny, swatches):
    """`outgrow.adapt` on the swatches, with tiny models."""

    def call(images=swatches / "images", predictions=swatches / "answers.csv", **options):
        method = options.get("method", "consensus")
        models = {"consensus": {"encoder": tiny["vit"]}, "zero-shot": {}}.get(method, {"backbone": tiny["timm"]})
        return outgrow.adapt(images, predictions, **({"teacher": tiny["siglip"], "report": False} | models | options))

    return call
