"""From a frame to a feature map."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import nnx

from savipp_model.layers.blocks import Builder, to_patches
from savipp_model.layers.config import BackboneConfig

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Maps = Float[Array, "*frames height width channels"]
    Features = Float[Array, "*frames rows columns features"]


class Backbone(nnx.Module):
    """A sequence of stages, each of which ends at one of the config's widths."""

    def __init__(self, config: BackboneConfig, make: Builder) -> None:
        self.kind = config.kind
        if config.kind == "resnet":
            self.root_conv = make.conv(3, config.widths[0], 3, config.root_stride, use_bias=False)
            self.root_norm = make.group_norm(config.widths[0])
        patches = partial(_patch_stage, overlap=config.overlap)
        stage: Any = {"resnet": _resnet_stage, "cnn": _cnn_stage, "patches": patches}[config.kind]
        inputs = (config.widths[0] if config.kind == "resnet" else 3, *config.widths[:-1])
        sizes = zip(inputs, config.widths, config.strides, config.blocks, strict=True)
        self.stages = nnx.List([nnx.List(stage(*size, make)) for size in sizes])

    def __call__(self, x: Maps, stages: int | None = None) -> Features:
        if self.kind == "resnet":
            x = self.root_norm(self.root_conv(x))  # SAVi has no ReLU and no pooling here
        elif self.kind == "patches":
            x = 4 * x - 2  # no norm follows, so centre the colours here
        for stage in list(self.stages)[:stages]:
            for layer in stage:
                x = layer(x)
        return x


class ResidualBlock(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, make: Builder) -> None:
        self.conv1 = make.conv(inputs, width, 3, stride, use_bias=False)
        self.norm1 = make.group_norm(width)
        self.conv2 = make.conv(width, width, 3, use_bias=False)
        self.norm2 = make.group_norm(width, scale=0)
        self.projects = stride > 1 or inputs != width
        if self.projects:
            self.skip_conv = make.conv(inputs, width, 1, stride, use_bias=False)
            self.skip_norm = make.group_norm(width)

    def __call__(self, x: Maps) -> Features:
        y = self.norm2(self.conv2(nnx.relu(self.norm1(self.conv1(x)))))
        return nnx.relu(y + (self.skip_norm(self.skip_conv(x)) if self.projects else x))


class ConvLayer(nnx.Module):
    def __init__(self, inputs: int, width: int, size: int, stride: int, make: Builder) -> None:
        self.conv = make.conv(inputs, width, size, stride)

    def __call__(self, x: Maps) -> Features:
        return nnx.relu(self.conv(x))


class PatchLayer(nnx.Module):
    """A strided convolution, computed as one matrix product of its patches."""

    def __init__(self, inputs: int, width: int, stride: int, overlap: bool, make: Builder) -> None:
        self.stride, self.overlap = stride, overlap
        self.dense = make.dense((stride * (1 + overlap)) ** 2 * inputs, width)

    def __call__(self, x: Maps) -> Features:
        if self.overlap:
            margin = self.stride // 2, self.stride - self.stride // 2
            tiles = to_patches(jnp.pad(x, ((0, 0), margin, margin, (0, 0)), "edge"), self.stride)
            ends = slice(None, -1), slice(1, None)
            patches = jnp.concatenate(
                [tiles[:, down, across] for down in ends for across in ends], -1
            )
        else:
            patches = to_patches(x, self.stride)
        return nnx.relu(self.dense(patches))


class LightBlock(nnx.Module):
    """A residual block with one 3x3 convolution and no norm."""

    def __init__(self, width: int, make: Builder) -> None:
        self.conv = make.conv(width, width, 3)
        self.out = make.dense(width, width)

    def __call__(self, x: Maps) -> Features:
        return x + self.out(nnx.relu(self.conv(x)))


def _resnet_stage(inputs: int, width: int, stride: int, blocks: int, make: Builder) -> list:
    first = ResidualBlock(inputs, width, stride, make)
    return [first, *(ResidualBlock(width, width, 1, make) for _ in range(blocks - 1))]


def _cnn_stage(inputs: int, width: int, stride: int, blocks: int, make: Builder) -> list:
    return [ConvLayer(inputs, width, 5, stride, make)]


def _patch_stage(
    inputs: int, width: int, stride: int, blocks: int, make: Builder, overlap: bool
) -> list:
    return [
        PatchLayer(inputs, width, stride, overlap, make),
        *(LightBlock(width, make) for _ in range(blocks)),
    ]
