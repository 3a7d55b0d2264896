"""A run's best and worst clips, as layers of pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import UInt8

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.shard import IGNORED
from savipp_evaluation.scoring.clips import Windows
from savipp_evaluation.scoring.forecasting import moments
from savipp_evaluation.scoring.scores import METRICS, OBJECT_COLUMNS, OBJECTS, Protocol, Scores
from savipp_evaluation.scoring.spreadsheet import as_text
from savipp_evaluation.scoring.trackers import of_boxes
from savipp_evaluation.tables.render import HEADINGS
from savipp_model.runs.trained import TrainedModel

_FORECASTS_RANKED = 60


class Showcase(NamedTuple):
    rank: str
    video: str
    start: int
    score: str
    frames: UInt8[np.ndarray, "time height width 3"]
    layers: dict[str, pictures.Layer]  # the first is shown at the start
    boxes: dict[str, np.ndarray]


def tracking_clips(
    model: TrainedModel, run: Path, dataset: Dataset, scored: Scores, protocol: Protocol
) -> Iterator[Showcase]:
    objects = _read_objects(run, scored)
    metric = next((m for m in ("miou", "mask_iou") if objects[m].notna().any()), "com")
    scores = objects.groupby(["video", "start"])[metric].mean().dropna()
    scores = scores.sort_values(ascending=metric == "com", kind="stable")
    positions = {as_text(name): position for position, name in enumerate(dataset.names)}
    assert protocol.frames and protocol.objects
    windows = Windows(dataset, protocol.frames, protocol.objects)
    for rank, place in _picks(len(scores)):
        (video, start), score = scores.index[place], scores.iloc[place]
        if video not in positions:
            raise SavippError(f"{run} was evaluated on other data than {dataset.folder}")
        clip = windows.clip(positions[video], start)
        masks, boxes, depth, _ = (
            None if x is None else np.asarray(x)[0]
            for x in model.track_batch(clip.frames[None], clip.boxes[None, 0])
        )
        if masks is None:
            assert boxes is not None
            masks = of_boxes(boxes, dataset.size).masks
        layers = {"Masks": pictures.mask_layer(masks), "LiDAR": pictures.depth_layer(clip.depth)}
        if depth is not None:
            layers["Predicted depth"] = pictures.depth_layer(np.where(depth < 0, 1e-3, depth))
        drawn = {"True boxes": clip.boxes} | (
            {} if boxes is None else {"Predicted boxes": boxes[:, : len(clip.track_ids)]}
        )
        yield Showcase(
            rank,
            clip.video,
            int(start),
            f"{HEADINGS[metric]} {score:.1f}",
            clip.frames,
            layers,
            drawn,
        )


def _read_objects(run: Path, scored: Scores) -> pd.DataFrame:
    advice = f"Evaluate the run with --out {run} first."
    if not (run / OBJECTS).is_file():
        raise SavippError(f"{run} has no {OBJECTS}. {advice}")
    objects = pd.read_csv(
        run / OBJECTS, dtype={"video": str}, keep_default_na=False, na_values=[""]
    ).reindex(columns=OBJECT_COLUMNS)
    means = np.array([scored.headline[metric] for metric in METRICS], float)
    if not np.allclose(objects[list(METRICS)].mean(), means, atol=1e-3, rtol=0, equal_nan=True):
        raise SavippError(f"{run / OBJECTS} is from another evaluation than the tables. {advice}")
    return objects


def forecast_clips(model: TrainedModel, dataset: Dataset, protocol: Protocol) -> Iterator[Showcase]:
    """Frame 0 is the last map that the model saw."""
    assert protocol.horizons and protocol.context
    horizon, classes = max(protocol.horizons), dataset.manifest.parameters.map_classes
    ranked, seen = [], set()
    for position, start, past, future in moments(dataset, protocol.context, horizon, horizon):
        if position in seen:
            continue  # one clip a video
        seen.add(position)
        truth, said = (
            np.concatenate([past[-1:], x]) for x in (future, model.forecast(past, horizon, classes))
        )
        wrong = (truth != said) & (truth != IGNORED)
        ranked.append(
            (
                float(wrong[-1].mean()),
                dataset[position].name,
                start + protocol.context - 1,
                truth,
                said,
                wrong,
            )
        )
        if len(ranked) == _FORECASTS_RANKED:
            break
    ranked.sort(key=lambda entry: entry[0])
    for rank, place in _picks(len(ranked)):
        error, name, start, truth, said, wrong = ranked[place]
        opaque = np.full((*truth.shape, 1), 255, np.uint8)
        layers = {
            "Forecast": np.concatenate([pictures.class_colours(said), opaque], axis=-1),
            "Difference": np.concatenate(
                [wrong[..., None].repeat(3, -1) * opaque, opaque], axis=-1
            ),
        }
        score = f"{100 * error:.1f} % of pixels wrong at {horizon} frames"
        yield Showcase(rank, name, start, score, pictures.class_colours(truth), layers, {})


def _picks(count: int) -> list[tuple[str, int]]:
    """Places in a ranking from best to worst. The quartiles show what is usual."""
    picks = {count // 4: "Better quartile", 3 * count // 4: "Worse quartile", count // 2: "Median"}
    picks |= {1: "Second best", count - 2: "Second worst", count - 1: "Worst", 0: "Best"}
    return [(picks[place], place) for place in sorted(picks) if 0 <= place < count]
