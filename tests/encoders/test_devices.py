"""Choosing a device, and what MPS needs. No GPU is used: these check our side of what PyTorch documents."""

import pytest
import torch
import typer.main

import outgrow
from outgrow.cli.main import app
from outgrow.encoders import devices
from outgrow.encoders.encoder import find_encoder
from outgrow.encoders.runtimes.torch_runtime import TorchRunner
from outgrow.training.backbone import Backbone

from helpers import paint

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(("card", "found"), [((7, 0), None), ((6, 1), None), ((8, 9), "cuda"), ((13, 0), "cuda")])
def test_a_card_without_kernels_is_passed_over_with_a_word(monkeypatch, card, found):
    said = []
    facts = {"is_available": True, "get_device_capability": card, "get_arch_list": CUDA_13, "get_device_name": "V100"}
    for name, value in facts.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr("outgrow.progress.message", said.append)
    assert devices._accelerator.__wrapped__() == found
    assert ["V100" in line and "CPU" in line for line in said] == ([] if found else [True])


def test_on_mps_networks_share_one_lock_and_batch_norm_gets_contiguous_input(tiny, monkeypatch):
    encoder, layouts = find_encoder(tiny["timm"]), []

    def watch(network):
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.register_forward_pre_hook(lambda _, inputs: layouts.append(inputs[0].is_contiguous()))

    monkeypatch.setattr(torch.nn.Sequential, "to", lambda self, *_: self)  # so that all of it stays on the CPU
    first, second = (TorchRunner(encoder, "mps", "fp32") for _ in range(2))
    assert first.lock is second.lock
    watch(first.network)
    pixels = encoder.preprocessing(paint("red", 0))[None].repeat(2, 0)
    first(pixels)
    backbone = Backbone(encoder, "top", devices.Device("mps", "fp32"))
    watch(backbone)
    backbone(backbone.front(torch.from_numpy(pixels)).contiguous(memory_format=torch.channels_last))
    assert set(layouts) == {True}


def test_every_command_that_runs_a_model_takes_a_device():
    commands = typer.main.get_command(app).commands
    without = [name for name, command in commands.items() if "device" not in [one.name for one in command.params]]
    assert sorted(without) == ["evaluate", "labels", "thresholds"]


def test_the_device_reaches_the_model(adapt, swatches, monkeypatch):
    adapt(out=(run := swatches / "run"))
    calls = [
        lambda: outgrow.report(run, device="tpu"),
        lambda: outgrow.export(run, swatches / "model.onnx", device="tpu"),
        lambda: outgrow.Review(run, device="tpu").refit(),
        lambda: outgrow.demo(20, device="tpu"),
        lambda: monkeypatch.setenv("OUTGROW_DEVICE", "tpu") or devices.find_device(),
    ]
    for call in calls:
        with pytest.raises(outgrow.InputError, match="device must be"):
            call()
