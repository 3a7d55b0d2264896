"""From the names and layouts of a Hugging Face checkpoint to ours."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

    from savipp_model.families.region.network.dinov2.config import Dinov2Config

_DENSE = {"attention_out": "attention.output.dense", "hidden": "mlp.fc1", "mlp_out": "mlp.fc2"}
_NORMS = {"attention_norm": "norm1", "mlp_norm": "norm2"}
_SCALES = {"attention_scale": "layer_scale1", "mlp_scale": "layer_scale2"}
_CUBIC = -0.75  # PyTorch's and OpenCV's kernel; JAX's has -0.5


def convert(
    theirs: Mapping[str, np.ndarray], config: Dinov2Config, cells: int
) -> dict[str, np.ndarray]:
    projection = "embeddings.patch_embeddings.projection"
    kernel = theirs[f"{projection}.weight"].transpose(2, 3, 1, 0)
    ours = {
        "patches/kernel": kernel.reshape(-1, config.channels),
        "patches/bias": theirs[f"{projection}.bias"],
        "class_token": theirs["embeddings.cls_token"][0, 0],
        "positions": _resized(theirs["embeddings.position_embeddings"][0], cells),
        "norm/scale": theirs["layernorm.weight"],
        "norm/bias": theirs["layernorm.bias"],
    }
    for number in range(max(config.taps)):
        block, layer = f"blocks/{number}", f"encoder.layer.{number}"
        parts = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
        ours[f"{block}/qkv/kernel"] = np.vstack([theirs[f"{part}.weight"] for part in parts]).T
        ours[f"{block}/qkv/bias"] = np.hstack([theirs[f"{part}.bias"] for part in parts])
        for name, their_name in (_DENSE | _NORMS).items():
            weight = "kernel" if name in _DENSE else "scale"
            ours[f"{block}/{name}/{weight}"] = theirs[f"{layer}.{their_name}.weight"].T
            ours[f"{block}/{name}/bias"] = theirs[f"{layer}.{their_name}.bias"]
        for name, their_name in _SCALES.items():
            ours[f"{block}/{name}"] = theirs[f"{layer}.{their_name}.lambda1"]
    return {name: np.ascontiguousarray(weight, np.float32) for name, weight in ours.items()}


def _resized(
    positions: Float[np.ndarray, "trained channels"], cells: int
) -> Float[np.ndarray, "tokens channels"]:
    """Returns the class token's embedding, and a bicubic resampling of the grid's."""
    side = math.isqrt(len(positions) - 1)
    centres = (np.arange(cells) + 0.5) * side / cells - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    distance = np.abs(taps - centres[:, None])
    near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance**2 + 1
    far = _CUBIC * (((distance - 5) * distance + 8) * distance - 4)
    matrix = np.zeros((cells, side))
    targets = np.arange(cells)[:, None], np.clip(taps, 0, side - 1).astype(int)
    np.add.at(matrix, targets, np.where(distance <= 1, near, far))
    grid = positions[1:].reshape(side, side, -1)
    resized = np.einsum("ar,rcw,bc->abw", matrix, grid, matrix, optimize=True)
    return np.vstack([positions[:1], resized.reshape(cells**2, -1)])
