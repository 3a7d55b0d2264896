"""Giving each pixel to one slot at most."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float32, Int32

from savipp_model.families.region.cropping import Box, paste
from savipp_model.families.region.network.decoder import NEVER
from savipp_model.families.region.settings import TrackingConfig

Logits = Float32[np.ndarray, "side side"]


class MaskProposal(NamedTuple):
    slot: int
    region: Box
    logits: Logits
    distance: float  # only the order counts


def compete(
    proposals: Iterable[MaskProposal], size: tuple[int, int], config: TrackingConfig
) -> Int32[np.ndarray, "height width"]:
    masks, best = np.zeros(size, np.int32), np.zeros(size, np.float32)
    for rank, proposal in enumerate(sorted(proposals, key=lambda proposal: -proposal.distance)):
        low = np.clip(np.floor(proposal.region[:2]), 0, size).astype(int)
        high = np.clip(np.ceil(proposal.region[2:]), 0, size).astype(int)
        if (high <= low).any():
            continue
        window, square = (
            tuple(map(slice, low, high)),
            _without_islands(proposal.logits, config.smallest_island),
        )
        within = proposal.region - np.tile(low, 2)
        logits = paste(_to_the_edges(square), within, tuple((high - low).tolist()), NEVER)
        strength = np.minimum(logits, config.certain_logit) + config.nearer_bonus * rank
        wins = (logits > 0) & (strength > best[window])
        np.copyto(masks[window], proposal.slot, where=wins)
        np.copyto(best[window], strength, where=wins)
    return masks


def _without_islands(logits: Logits, smallest: float) -> Logits:
    count, parts, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count <= 2:
        return logits
    areas = statistics[:, cv2.CC_STAT_AREA]
    return np.where(
        (parts > 0) & (areas.take(parts.astype(int)) < smallest * areas[1:].max()), -1, logits
    )


def _to_the_edges(logits: Logits) -> Logits:
    """The frame's last pixels are repeated beyond it, or enlarging would pull the mask back."""
    rows, columns = (np.flatnonzero((logits > NEVER).any(axis)) for axis in (1, 0))
    if not len(rows):
        return logits
    every = np.arange(len(logits))
    return logits.take(every.clip(*rows[[0, -1]]), 0).take(every.clip(*columns[[0, -1]]), 1)
