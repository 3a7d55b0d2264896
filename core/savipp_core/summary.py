"""What a dataset holds and what was left out of it, in words."""

from savipp_core.errors import some_of
from savipp_core.manifest import Manifest
from savipp_core.playback import CLOCK_ERROR


def describe(manifest: Manifest) -> str:
    parameters, total = manifest.parameters, manifest.total
    height, width = manifest.videos[0].size
    frames, megabytes = total("frames"), sum(video.bytes for video in manifest.videos) / 1e6
    lines = [
        f"{len(manifest.videos):,} videos ({manifest.origin}), {parameters.camera} camera, "
        f"{height}x{width} at {parameters.fps:g} fps, {megabytes:,.1f} MB",
        f"Kept {frames:,} of {total('frames_read'):,} frames",
    ]
    if parameters.source != "labelmaps":
        lines[-1] += (
            f", with {total('points'):,} depth points and {total('boxes'):,} boxes "
            f"in {total('tracks'):,} tracks"
        )
    if between := total("frames_read") - frames - total("frames_without_image"):
        lines.append(f"Left out {between:,} frames between the ticks of {parameters.fps:g} fps")
    if total("masked_frames"):
        lines.append(f"{total('masked_frames'):,} frames have masks")

    def note(what: str, counts: list[int]) -> None:
        if names := [v.name for v, count in zip(manifest.videos, counts, strict=True) if count]:
            lines.append(f"{what.format(f'{sum(counts):,}')}: in {some_of(names, 3)}")

    each = [video.counts for video in manifest.videos]
    note(
        "Left out {} frames with no image from this camera", [c.frames_without_image for c in each]
    )
    note("{} gaps in time, which no clip will cross", [c.gaps for c in each])
    if parameters.source != "labelmaps":
        note(
            "{} frames have no LiDAR or other depth in view", [c.frames_without_depth for c in each]
        )
        note("{} frames are unlabelled", [c.frames - c.labelled_frames for c in each])
    # Where every kept frame is labelled, the labels that were left out are no loss.
    lost = [c.labelled_frames_left_out * (c.labelled_frames < c.frames) for c in each]
    note("Left out {} labelled frames, which lie between the ticks", lost)
    rates = {
        v.name: v.fps
        for v in manifest.videos
        if v.fps and abs(v.fps / parameters.fps - 1) > CLOCK_ERROR
    }
    if rates:
        nearest = some_of((f"{name} at {fps:.3g}" for name, fps in rates.items()), 3)
        lines.append(f"As near to {parameters.fps:g} fps as their own rates allow: {nearest}")
    lines += [f"Skipped {skipped.input}: {skipped.reason}" for skipped in manifest.skipped]
    return "\n".join(lines)
