"""The subcommands that make and check datasets."""

import json
from pathlib import Path
from typing import Annotated

import typer

from savipp import open_dataset
from savipp.cli.options import Data, Datasets, Out, Params, argument, option

app = typer.Typer()


@app.command()
def simulate(
    out: Out,
    params: Params = None,
    scenes: Annotated[
        str | None, option("street (default), or blocks: moving, still or camera.")
    ] = None,
    training_scenes: Annotated[int | None, option("Default 8.")] = None,
    validation_scenes: Annotated[int | None, option("Default 2.")] = None,
    frames: Annotated[int | None, option("In each scene. Default 20.")] = None,
    sensors: Annotated[
        str | None, option("small (default), or waymo for the full-size rig.")
    ] = None,
    masks: Annotated[bool | None, option("Give streets panoptic masks.", None, "--masks")] = None,
    seed: Annotated[int | None, option("Default 0.")] = None,
) -> list[int]:
    """Ray-cast seeded scenes into Waymo or MOVi files."""
    from savipp_core.params import load_section
    from savipp_pipelines.simulator import run

    counts = {"training_scenes": training_scenes, "validation_scenes": validation_scenes}
    flags = {"scenes": scenes, "frames": frames, "sensors": sensors, "masks": masks, "seed": seed}
    settings = load_section(run.SimulateParams, params, "simulate", **counts, **flags)
    print(f"Wrote {len(run.simulate(settings, out))} files of simulated scenes under {out}")
    return [settings.seed]


@app.command(context_settings={"ignore_unknown_options": True})
def prepare(
    source: Annotated[str, argument("waymo, kitti, movi or labelmaps.", "SOURCE")],
    arguments: Annotated[
        list[str], argument("Files, folders or globs, and any Beam flags.", "INPUT...")
    ],
    out: Annotated[str, option("The dataset to write: a folder or a gs:// prefix.", "DIR")],
    params: Params = None,
    size: Annotated[str | None, option("Default 128x192 for Waymo.", "HxW")] = None,
    camera: Annotated[
        str | None, option("Default front for Waymo, and left for KITTI.", "NAME")
    ] = None,
    fps: Annotated[float | None, option("Default 5 for Waymo and KITTI.", "N")] = None,
    classes: Annotated[
        str | None, option("Label maps: a class set, or the number of classes.")
    ] = None,
    truth: Annotated[
        str | None, option("Label maps: who or what drew them, for the tables.")
    ] = None,
    frames: Annotated[
        str | None, option("Label maps: keep these of each sequence.", "START:STOP")
    ] = None,
    skip_bad: Annotated[
        bool | None, option("Leave out unreadable inputs.", None, "--skip-bad")
    ] = None,
    bucket: Annotated[
        str | None, option("Keep the shards here, and only the manifest in --out.", "gs://...")
    ] = None,
) -> None:
    """Convert a dataset into ArrayRecord shards, with Beam."""
    from savipp_core.params import load_section, read_section
    from savipp_core.summary import describe
    from savipp_pipelines.prepare import pipeline, run
    from savipp_pipelines.prepare.options import PrepareParams

    flags = {"size": size, "camera": camera, "fps": fps, "skip_bad": skip_bad, "bucket": bucket}
    settings = load_section(
        PrepareParams, params, "prepare", classes=classes, truth=truth, frames=frames, **flags
    )
    inputs, beam = pipeline.split_arguments(
        [*pipeline.as_flags(read_section(params, "beam")), *arguments]
    )
    prepared = run.prepare(source, inputs, out, settings, beam)
    if prepared is None:
        print("The job graph was built. Nothing was run.")
        return
    print(describe(prepared.manifest))
    if prepared.reused:
        print(f"Reused {prepared.reused} finished shards")


@app.command()
def inspect(
    data: Data,
    picture: Annotated[Path, option("Default inspect.png.", "FILE", "--picture", "--out")] = Path(
        "inspect.png"
    ),
    video: Annotated[
        str | None, option("Show this video, rather than the first four.", "NAME")
    ] = None,
) -> None:
    """Count what a dataset holds, and draw frames with their LiDAR points and boxes."""
    import PIL.Image

    from savipp_core.summary import describe
    from savipp_evaluation.inspection import contact_sheet

    dataset = open_dataset(data)
    print(describe(dataset.manifest))
    picture.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(contact_sheet(dataset, video)).save(picture, "PNG")
    print(f"Drew {picture}")


@app.command()
def check(
    data: Datasets,
    expect: Annotated[
        list[int] | None, option("Videos in each dataset. Another count is noted.", "N")
    ] = None,
    out: Annotated[Path | None, option("Write the datasets' digests here.", "FILE")] = None,
) -> None:
    """Fail if a shard is missing or altered, or a segment is in two splits."""
    from savipp_core.dataset import check_splits
    from savipp_core.storage import write_bytes

    datasets = [open_dataset(folder) for folder in data]
    check_splits(datasets)
    for dataset, expected in zip(
        datasets, [*(expect or ()), *map(len, datasets[len(expect or ()) :])], strict=False
    ):
        note = "" if len(dataset) == expected else f". The whole split has {expected}."
        print(f"{dataset.folder}: {len(dataset)} shards match the manifest{note}")
    if out:
        write_bytes(
            out, json.dumps([dataset.manifest.digest for dataset in datasets]).encode() + b"\n"
        )


@app.command()
def verify(
    data: Datasets,
    params: Params = None,
    segments: Annotated[int | None, option("Sampled from each dataset. Default 8.")] = None,
    frames: Annotated[int | None, option("Sampled from each segment. Default 3.")] = None,
    out: Annotated[Path | None, option("Write what was compared here.", "FILE")] = None,
) -> None:
    """Decode sampled frames again with Waymo's toolkit, and fail if the shards differ."""
    from savipp_core.dataset import check_splits
    from savipp_core.params import load_section
    from savipp_core.storage import write_bytes
    from savipp_pipelines.verify import compare

    settings = load_section(
        compare.VerifyParams, params, "verify", segments=segments, frames=frames
    )
    datasets = [open_dataset(folder) for folder in data]
    check_splits(datasets)
    results = [compare.verify(dataset, settings) for dataset in datasets]
    for folder, result in zip(data, results, strict=True):
        print(
            f"{folder}: {result.frames} frames agree with Waymo's toolkit, in {result.boxes} boxes "
            f"and {result.depth_pixels:,} depth pixels (within {result.largest_depth_error_mm} mm)"
        )
    if out:
        write_bytes(
            out, json.dumps([result.model_dump() for result in results], indent=1).encode() + b"\n"
        )
