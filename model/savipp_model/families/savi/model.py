"""SAVi and SAVi++: encode each frame, carry slots through time, and decode them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.savi.anchors import Anchors, tiling
from savipp_model.families.savi.bilinear_decoder import BilinearDecoder
from savipp_model.families.savi.config import SaviConfig
from savipp_model.families.savi.corrector import Corrector, Slots
from savipp_model.families.savi.decoder import Decoded, Decoder
from savipp_model.families.savi.encoder import Encoder
from savipp_model.families.savi.positions import box_features, box_width, position_features
from savipp_model.families.savi.readout import BoxGuess, Readout
from savipp_model.interface import Batch, Keys, Losses, Predictions
from savipp_model.layers import losses
from savipp_model.layers.blocks import Builder, Mlp, TransformerLayer, over_frames

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Video = Float[Array, "batch time height width 3"]


_NEVER = -20.0  # the logit of an object where no LiDAR reaches


class SaviOutputs(NamedTuple):
    features: Float[Array, "batch time rows columns channels"] | None
    corrected: Slots  # for each frame
    predicted: Float[Array, "batch time slots width"]
    attention: Float[Array, "batch time slots rows columns"] | None
    decoded: Decoded | None
    boxes: BoxGuess | None
    state: Slots  # where the next chunk of the video starts from


class Savi(nnx.Module):
    streams = True

    def __init__(self, config: SaviConfig, make: Builder, rematerialise: bool = False) -> None:
        self.config, self.rematerialise = config, rematerialise
        # The recurrence is cheap and its errors add up, so it stays in float32.
        width, precise = config.slot_width, make.precise
        if config.conditional:
            self.initializer = Mlp(
                box_width(config.frequencies), config.init_hidden, width, precise
            )
        else:
            self.learned_slots = nnx.Param(jnp.asarray(make.normal((config.slots, width))))
        if config.background_slots:
            self.background = nnx.Param(jnp.asarray(make.normal((config.background_slots, width))))
        self.encoder = Encoder(config.encoder, config.frequencies, make) if config.encoder else None
        if self.encoder:
            self.corrector = Corrector(self.encoder.width, config, precise)
        self.predictor = TransformerLayer(width, config.predictor, precise, pre_norm=False)
        kind = BilinearDecoder if config.decoder and config.decoder.kind == "bilinear" else Decoder
        self.decoder = kind(config.decoder, config, make) if config.decoder else None
        self.readout = (
            Readout(width, config.readout, config.anchored, precise) if config.readout else None
        )

    def start(self, boxes: Float[Array, "batch objects 4"], size: tuple[int, int]) -> Slots:
        """Returns the slots before the first frame.

        Slot 0 is the background, made from a zero box.
        """
        config, batch = self.config, len(boxes)
        if not config.conditional:
            boxes = jnp.tile(tiling(config.slots - 1), (batch, 1, 1))  # for anchors only
        boxes = jnp.pad(boxes, ((0, 0), (1, 0), (0, 0)))
        anchors = None
        if config.anchored and config.encoder and self.encoder:
            stride = config.encoder.backbone.stride
            grid = size[0] // stride, size[1] // stride
            anchors = Anchors.of_boxes(boxes, grid, self.encoder.width)
        if config.conditional:
            vectors = self.initializer(box_features(boxes, config.frequencies))
        else:
            vectors = jnp.tile(self.learned_slots[...], (batch, 1, 1))
        if config.background_slots:
            vectors = jnp.hstack([vectors, jnp.tile(self.background[...], (batch, 1, 1))])
        return Slots(vectors, anchors)

    def __call__(self, video: Video, state: Slots, keys: Keys | None = None) -> SaviOutputs:
        """Runs over the frames' rows from `first_row` on, which are all that the outputs cover.

        `keys` are given in training.
        """
        top = self.first_row(video.shape[2]) / video.shape[2]
        video = video[:, :, self.first_row(video.shape[2]) :]
        time, height, width = video.shape[1:4]
        features = tokens = positions = None
        if self.encoder:
            features = over_frames(partial(self.encoder, top=top), video, self.rematerialise)
            tokens = self.corrector.input_norm(features).swapaxes(0, 1)
            if self.config.corrector.geometry:
                rows, columns = features.shape[2:4]
                positions = position_features(rows, columns, self.config.frequencies, top)

        def step(slots: Slots, tokens: Array | None) -> tuple[Slots, tuple]:
            corrected, attention = (
                (slots, None) if tokens is None else self.corrector(slots, tokens, positions)
            )
            predicted = self.predictor(corrected.vectors)
            return Slots(predicted, corrected.anchors), (corrected, predicted, attention)

        state, steps = jax.lax.scan(step, state, tokens, length=time)
        corrected, predicted, attention = jax.tree.map(lambda x: x.swapaxes(0, 1), steps)
        decoded = boxes = None
        if decoder := self.decoder:
            noise = None
            if keys and (deviation := decoder.config.mask_noise):
                draw = partial(jax.random.normal, shape=corrected.vectors.shape[1:3])
                noise = deviation * jax.vmap(draw)(keys.clips)
            decoded = over_frames(
                lambda given: decoder(given[0], (height, width), top, given[1]),
                (corrected, noise),
                self.rematerialise,
            )
        if self.readout:
            # With a decoder, the model must learn nothing from box labels.
            own = corrected._replace(vectors=self._without_background(corrected.vectors))
            boxes = self.readout(jax.lax.stop_gradient(own) if self.decoder else own)
        return SaviOutputs(features, corrected, predicted, attention, decoded, boxes, state)

    def first_row(self, height: int) -> int:
        """Returns where the LiDAR's part of the frame begins, rounded up to fit the layers."""
        return (
            self._rows_above_lidar(height) // self.config.size_multiple * self.config.size_multiple
        )

    def _rows_above_lidar(self, height: int) -> int:
        assert self.config.lidar_top != "auto", "a training job measures it"
        return min(round(self.config.lidar_top * height), height - 1)

    def _without_background(
        self, each: Float[Array, "batch time all_slots *rest"]
    ) -> Float[Array, "batch time slots *rest"]:
        return each[:, :, : each.shape[2] - self.config.background_slots]

    def losses(self, batch: Batch, keys: Keys) -> Losses:
        assert batch.video is not None and batch.boxes is not None
        size = batch.video.shape[2], batch.video.shape[3]
        return self.losses_of(self(batch.video, self.start(batch.boxes[:, 0], size), keys), batch)

    def losses_of(self, outputs: SaviOutputs, batch: Batch) -> Losses:
        assert batch.video is not None and batch.boxes is not None
        terms, notes = {}, {}
        if outputs.decoded:
            notes["slots_in_use"] = losses.slots_in_use(outputs.decoded.logits)
            truth: dict[str, Any] = {"rgb": batch.video, "flow": batch.flow, "depth": batch.depth}
            for target, predicted in outputs.decoded.predictions.items():
                if truth[target] is None:
                    continue  # the run is without this target
                true = truth[target][:, :, self.first_row(batch.video.shape[2]) :]
                terms[str(target)] = (
                    losses.sparse_depth_loss(predicted[..., 0], true)
                    if target == "depth"
                    else losses.squared_error(predicted, true)
                )
        if outputs.boxes and self.config.readout:
            terms["boxes"] = outputs.boxes.loss(batch.boxes, self.config.readout)
        if self.config.contrast:
            contrast = losses.slot_contrast_loss(outputs.corrected.vectors)
            terms["contrast"] = self.config.contrast * contrast
        return Losses(terms, notes)

    def advance(self, video: Video, state: Slots) -> tuple[Predictions, Slots]:
        outputs = self(video, state)
        predictions = Predictions(slots=self._without_background(outputs.corrected.vectors))
        if decoded := outputs.decoded:
            logits = self._without_background(decoded.logits)
            if extra := self.config.background_slots:
                logits = logits.at[:, :, 0].max(decoded.logits[:, :, -extra:].max(axis=2))
            is_object = (jnp.arange(logits.shape[2]) > 0)[:, None, None]
            predictions = predictions._replace(
                logits=self._whole(logits, video, _NEVER * is_object)
            )
            if "depth" in decoded.predictions:
                metres = jnp.expm1(decoded.predictions["depth"][..., 0])
                predictions = predictions._replace(depth=self._whole(metres, video, 0))
        if guess := outputs.boxes:
            predictions = predictions._replace(boxes=guess.boxes(), presence=guess.presence)
        return predictions, outputs.state

    def _whole(
        self, maps: Float[Array, "*maps rows width"], video: Video, above: Any
    ) -> Float[Array, "*maps height width"]:
        """Returns maps of the whole frame, which hold `above` where no LiDAR reaches."""
        height = video.shape[2]
        padded = jnp.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(self.first_row(height), 0), (0, 0)])
        return jnp.where(
            jnp.arange(height)[:, None] < self._rows_above_lidar(height), above, padded
        )
