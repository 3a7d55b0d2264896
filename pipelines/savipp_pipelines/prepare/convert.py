"""From one segment to one shard file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.manifest import Counts
from savipp_core.shard import ShardWriter, VideoIndex
from savipp_pipelines.prepare.sampling import sample
from savipp_pipelines.prepare.source import Label, Segment


class Written(NamedTuple):
    counts: Counts
    size: tuple[int, int]
    content_hashes: tuple[str, ...]


def write_shard(segment: Segment, fps: float, path: Path) -> Written:
    """Decodes and writes frame by frame."""
    positions, ticks = sample(segment.timeline, segment.rate_hz, fps)
    writer = ShardWriter(path)
    labels, depths, camera_sizes, flows = [], [], set(), 0
    content_hashes = {segment.content_hash}
    for frame in segment.decode(positions):
        stored = frame.stored
        writer.add(stored)
        labels.append(frame.labels)
        content_hashes.add(frame.content_hash)
        camera_sizes.add(frame.camera_size)
        sparse = 0 if stored.points is None else len(stored.points.metres)
        depths.append(sparse if stored.dense_depth is None else stored.dense_depth.size)
        flows += stored.flow is not None
    if len(camera_sizes) > 1:
        raise SavippError(f"its frames differ in size: {sorted(camera_sizes)}")
    track_ids, classes, corners = _tracks(labels, segment.mask_tracks)
    index = VideoIndex(
        name=segment.name,
        camera_size=camera_sizes.pop(),
        track_ids=track_ids,
        classes=classes,
        masks_follow_tracks=bool(segment.mask_tracks),
        timestamps_us=np.array([segment.timeline[position].timestamp_us for position in positions]),
        ticks=ticks,
        labelled=np.array([found is not None for found in labels]),
        masked=np.array([segment.timeline[position].has_mask for position in positions]),
        boxes=corners,
        mask_ids=_mask_ids(labels, track_ids),
    )
    writer.finish(index)
    counts = Counts(
        frames_read=len(segment.timeline),
        frames=len(positions),
        labelled_frames=int(index.labelled.sum()),
        masked_frames=int(index.masked.sum()),
        frames_with_flow=flows,
        frames_without_depth=depths.count(0),
        frames_without_image=sum(not moment.has_image for moment in segment.timeline),
        gaps=int((np.diff(ticks) > 1).sum()),
        points=sum(depths),
        tracks=len(track_ids),
        boxes=int(boxes.is_present(corners).sum()),
    )
    picture = stored.class_map if stored.image is None else stored.image
    assert picture is not None
    size = picture.shape[0], picture.shape[1]
    return Written(counts, size, tuple(sorted(filter(None, content_hashes))))


def _mask_ids(
    labels: Sequence[Sequence[Label] | None], track_ids: tuple[str, ...]
) -> tuple[int, ...]:
    told = [label for found in labels for label in found or () if label.mask_id is not None]
    ids = {label.track_id: label.mask_id for label in told if label.mask_id}
    return tuple(ids.get(track, 0) for track in track_ids) if told else ()


def _tracks(
    labels: Sequence[Sequence[Label] | None], fixed_order: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...], Float32[np.ndarray, "time tracks 4"]]:
    """Returns tracks by first appearance and then by id, however the source listed them."""
    classes = dict.fromkeys(fixed_order, "object")
    for found in labels:
        for label in sorted(found or (), key=lambda label: label.track_id):
            classes.setdefault(label.track_id, label.category)
    columns = {track: column for column, track in enumerate(classes)}
    corners = np.zeros((len(labels), len(classes), 4), np.float32)
    for time, found in enumerate(labels):
        if found and len({label.track_id for label in found}) < len(found):
            raise SavippError(f"a track has two boxes in kept frame {time}")
        for label in found or ():
            corners[time, columns[label.track_id]] = label.box
    return tuple(classes), tuple(classes.values()), corners
