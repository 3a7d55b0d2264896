"""From one segment to one shard file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.manifest import Counts
from savipp_core.shard import IGNORED, BoxList, ShardWriter, VideoIndex
from savipp_pipelines.prepare.sampling import sample
from savipp_pipelines.prepare.source import Frame, Label, Segment


class Written(NamedTuple):
    counts: Counts
    size: tuple[int, int]
    content_hashes: tuple[str, ...]
    content_digest: str | None


def write_shard(segment: Segment, fps: float, path: Path) -> Written:
    """Decodes and writes frame by frame."""
    positions, ticks = sample(segment.timeline, segment.rate_hz, fps)
    writer = ShardWriter(path)
    labels, depths, camera_sizes, flows = [], [], set(), 0
    content_hashes = {segment.content_hash}
    for frame in _decoded(segment, positions, content_hashes):
        stored = frame.stored
        if stored.mask is not None and stored.class_map is not None:  # no class, so no known object
            stored = stored._replace(ignored=(stored.class_map == IGNORED) & (stored.mask == 0))
        writer.add(stored)
        labels.append(frame.labels)
        camera_sizes.add(frame.camera_size)
        sparse = 0 if stored.points is None else len(stored.points.metres)
        depths.append(sparse if stored.dense_depth is None else stored.dense_depth.size)
        flows += stored.flow is not None
    if len(camera_sizes) > 1:
        raise SavippError(f"its frames differ in size: {sorted(camera_sizes)}")
    track_ids, classes, box_list = _tracks(labels, segment.mask_tracks)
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
        box_list=box_list,
        mask_ids=_mask_ids(labels, track_ids),
    )
    writer.finish(index)
    left_out = set(range(len(segment.timeline))).difference(positions)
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
        boxes=int(boxes.is_present(box_list.box_corners).sum()),
        labelled_frames_left_out=sum(
            segment.timeline[position].has_labels for position in left_out
        ),
    )
    picture = stored.class_map if stored.image is None else stored.image
    assert picture is not None
    size = picture.shape[0], picture.shape[1]
    hashes = tuple(sorted(filter(None, content_hashes)))
    truth = [track_ids, classes, *(part.tolist() for part in box_list)]
    digest = (
        json_digest([hashes, writer.frames_crc32c, ticks.tolist(), truth])[:16] if hashes else None
    )
    return Written(counts, size, hashes, digest)


def _decoded(
    segment: Segment, positions: Sequence[int], content_hashes: set[str | None]
) -> Iterator[Frame]:
    """Yields the frames to keep. Their hashes are added, with those of the first and last second.

    Two splits may keep alternate frames of one video. If they overlap, one of them starts or ends
    inside the other, and that second holds a frame which the other kept.
    """
    kept, every = set(positions), range(len(segment.timeline))
    second = 0 if segment.content_hash else round(segment.rate_hz)
    ends = {*every[:second], *every[::-1][:second]}
    # A mask numbers its objects as it is read, whether or not its frame is kept.
    wanted = sorted(
        kept | {p for p in ends if segment.hashes_frames or segment.timeline[p].has_mask}
    )
    for position, frame in zip(wanted, segment.decode(wanted), strict=True):
        content_hashes.add(frame.content_hash)
        if position in kept:
            yield frame


def _mask_ids(
    labels: Sequence[Sequence[Label] | None], track_ids: tuple[str, ...]
) -> tuple[int, ...]:
    told = [label for found in labels for label in found or () if label.mask_id is not None]
    ids = {label.track_id: label.mask_id for label in told if label.mask_id}
    return tuple(ids.get(track, 0) for track in track_ids) if told else ()


def _tracks(
    labels: Sequence[Sequence[Label] | None], fixed_order: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...], BoxList]:
    """Returns tracks by first appearance and then by id, however the source listed them."""
    classes = dict.fromkeys(fixed_order, "object")
    for found in labels:
        for label in sorted(found or (), key=lambda label: label.track_id):
            classes.setdefault(label.track_id, label.category)
    columns = {track: column for column, track in enumerate(classes)}
    times, tracks, corners = [], [], []
    for time, found in enumerate(labels):
        if found and len({label.track_id for label in found}) < len(found):
            raise SavippError(f"a track has two boxes in kept frame {time}")
        for label in sorted(found or (), key=lambda label: columns[label.track_id]):
            times.append(time)
            tracks.append(columns[label.track_id])
            corners.append(label.box)
    listed = np.array(corners, np.float32).reshape(-1, 4)
    box_list = BoxList(np.array(times, np.int32), np.array(tracks, np.int32), listed)
    return tuple(classes), tuple(classes.values()), box_list
