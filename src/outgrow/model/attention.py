"""Where in an image a network finds its evidence for a class: Grad-CAM (Selvaraju et al., 2017) and a variant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from outgrow.data.images.pictures import Picture
from outgrow.encoders.runtimes.torch_runtime import pixel_network
from outgrow.model.classifier import Model

LONGEST_TOKEN = 3  # times the median length


def grad_cam(maps: Tensor, score: Tensor) -> Tensor:
    """(batch, height, width). Each channel of `maps` is weighed by the mean over positions of `score`'s gradient."""
    (gradient,) = torch.autograd.grad(score.sum(), maps, retain_graph=True)
    return (as_grid(gradient).float().mean((1, 2), keepdim=True) * as_grid(maps.detach())).sum(3)


def token_evidence(entering: Tensor, leaving: Tensor, score: Tensor) -> Tensor:
    """(batch, height, width): how much each patch is like the class, times how much the network reads it.

    The tokens are those of a transformer's last block. Such a network keeps notes in a few background tokens of great
    length, often at the same places in every image, and Grad-CAM marks those. So tokens count by their direction
    alone, and the longest are left out.
    """
    before, after = torch.autograd.grad(score.sum(), (entering, leaving))
    entering, leaving = entering.detach(), leaving.detach()
    towards_class = (after * leaving.norm(dim=2, keepdim=True)).sum(1)
    directions = functional.normalize(as_grid(leaving), dim=3)
    likeness = torch.einsum("bhwc,bc->bhw", directions - directions.mean((1, 2), keepdim=True), towards_class)

    # A network with a class token reads the patches for the last time inside the block.
    tokens, gradient = (leaving, after) if as_grid(after).any() else (entering, before)
    lengths = as_grid(tokens).norm(dim=3)
    reading = as_grid(gradient).norm(dim=3) * lengths * (lengths < LONGEST_TOKEN * lengths.median())
    return likeness.relu() * functional.avg_pool2d(reading, 3, stride=1, padding=1)


def as_grid(maps: Tensor) -> Tensor:
    """A view as (batch, height, width, channels), of a convolution's maps or a transformer's tokens."""
    if maps.ndim == 3:
        side = isqrt(maps.shape[1])  # class and register tokens come first
        return maps[:, -(side**2) :].unflatten(1, (side, side))
    return maps if maps.shape[1] == maps.shape[2] != maps.shape[3] else maps.movedim(1, 3)


@contextmanager
def last_maps(network: nn.Module) -> Iterator[list[Tensor]]:
    """After a forward pass, the list holds the last activations that still have positions.

    For a transformer those are the input of its last block, since after it only the pooled token may count. That
    block's output comes second.
    """
    found: list[Tensor] = []

    def keep(maps: Tensor) -> None:
        found[:] = [maps if maps.requires_grad else maps.requires_grad_()]

    def block_entered(module: nn.Module, arguments: tuple[Any, ...]) -> None:
        if arguments and isinstance(tokens := arguments[0], Tensor) and tokens.ndim == 3 and tokens.shape[1] > 3:
            keep(tokens)

    def block_left(module: nn.Module, arguments: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[1:]) > 1:
            keep(output)
        elif isinstance(output, Tensor) and found and output.shape == found[0].shape:
            found[1:] = [output]

    stacks = [module for module in network.modules() if isinstance(module, nn.Sequential | nn.ModuleList)]
    blocks = [stack[-1] for stack in stacks if len(stack) and next(stack[-1].children(), None) is not None]
    hooks = [block.register_forward_pre_hook(block_entered) for block in blocks]
    hooks += [block.register_forward_hook(block_left) for block in blocks]
    try:
        yield found
    finally:
        for hook in hooks:
            hook.remove()


@torch.enable_grad()
def heat_maps(model: Model, pictures: Sequence[Picture], classes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that the model's last encoder sees, and its attention over them for each class, from 0 to 1.

    The teacher comes first, and gathers much of its evidence in the background around an object.
    """
    encoder = model.encoders[-1]
    network, preprocessing = pixel_network(encoder).requires_grad_(False), encoder.preprocessing
    weight = torch.tensor(model.head.weight.mean(0))
    weight = weight - weight.mean(1, keepdim=True)  # what all classes share decides nothing
    pixels = np.stack([preprocessing(picture.decode(preprocessing.decode_side)) for picture in pictures])
    heat = []
    for image, number in zip(torch.from_numpy(pixels), classes, strict=True):
        with last_maps(network) as found:
            features = network(image[None])
        features = functional.normalize(features) if model.head.unit_features else features
        score = features @ weight[-features.shape[1] :, number]
        attention = token_evidence(found[0], found[1], score) if len(found) == 2 else grad_cam(found[0], score).relu()
        heat.append(functional.interpolate(attention[None], preprocessing.crop, mode="bilinear")[0, 0])
    return pixels, np.stack([(one / one.max().clamp_min(1e-12)).numpy() for one in heat])
