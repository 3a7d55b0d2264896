"""The subcommands that make and check datasets."""

import json
from pathlib import Path
from typing import Annotated

import typer

from savipp import open_dataset
from savipp.cli.options import Data, Datasets, Out, Params, Replace, Set, argument, option
from savipp_workflow.work import Work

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
    test_scenes: Annotated[int | None, option("Default 0.")] = None,
    frames: Annotated[int | None, option("In each scene. Default 20.")] = None,
    sensors: Annotated[
        str | None, option("small (default), or waymo for the full-size rig.")
    ] = None,
    masks: Annotated[bool | None, option("Give streets panoptic masks.", None, "--masks")] = None,
    seed: Annotated[int | None, option("Default 0.")] = None,
    overrides: Set = None,
    replace: Replace = False,
) -> Work:
    """Ray-cast seeded scenes into Waymo or MOVi files."""
    from savipp_core.params import read_params
    from savipp_pipelines.simulator import run as simulator

    settings = read_params(params, overrides, ["simulate"]).load(
        simulator.SimulateParams,
        "simulate",
        scenes=scenes,
        training_scenes=training_scenes,
        validation_scenes=validation_scenes,
        test_scenes=test_scenes,
        frames=frames,
        sensors=sensors,
        masks=masks,
        seed=seed,
    )
    files = simulator.simulate(settings, out, replace)
    print(f"Wrote {len(files)} files of simulated scenes under {out}")
    return Work([settings.seed])


@app.command(context_settings={"ignore_unknown_options": True})
def prepare(
    source: Annotated[
        str, argument("frames, waymo, kitti, movi, labelmaps or my_module:SOURCE.", "SOURCE")
    ],
    arguments: Annotated[
        list[str], argument("Files, folders or globs, and any Beam flags.", "INPUT...")
    ],
    out: Annotated[str, option("The dataset to write: a folder or a gs:// prefix.", "DIR")],
    params: Params = None,
    size: Annotated[str | None, option("Default 128x192 for Waymo.", "HxW")] = None,
    camera: Annotated[
        str | None, option("Default front for Waymo, and left for KITTI.", "NAME")
    ] = None,
    fps: Annotated[float | None, option("Default 5, or the nearest to it.", "N")] = None,
    source_fps: Annotated[float | None, option("Frames: the input's own rate.", "N")] = None,
    depth_scale: Annotated[
        float | None, option("Frames: a depth map's value at 1 m, such as 1000.", "N")
    ] = None,
    sequences: Annotated[
        list[str] | None,
        option("Take this sequence, or these frames of it.", "N[=START:STOP]", "--sequence"),
    ] = None,
    classes: Annotated[
        str | None, option("Label maps: a class set or a number. KITTI: mots, for class maps.")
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
    under_data_path: Annotated[
        bool, option("INPUT is under the params file's data.path.", None, "--under-data-path")
    ] = False,
    overrides: Set = None,
    replace: Replace = False,
) -> Work:
    """Convert a dataset into ArrayRecord shards, with Beam."""
    from savipp_core.params import read_params
    from savipp_core.summary import describe
    from savipp_pipelines.prepare import pipeline, run
    from savipp_pipelines.prepare.options import PrepareParams

    written = read_params(params, overrides, ["prepare", "beam"])
    settings = written.load(
        PrepareParams,
        "prepare",
        size=size,
        camera=camera,
        fps=fps,
        source_fps=source_fps,
        depth_scale=depth_scale,
        sequences=sequences or None,
        classes=classes,
        truth=truth,
        frames=frames,
        skip_bad=skip_bad,
        bucket=bucket,
    )
    beam_flags = pipeline.as_flags(written.section("beam"))
    inputs, beam = pipeline.split_arguments([*beam_flags, *arguments])
    root = written.data_path if under_data_path else None
    if root:
        inputs = [root if given == "." else f"{root}/{given}" for given in inputs]
    elif under_data_path:
        raise typer.BadParameter("the params file has no data.path")
    prepared = run.prepare(source, inputs, out, settings, beam, replace, root)
    if prepared is None:
        print("The job graph was built. Nothing was run.")
        return Work()
    print(describe(prepared.manifest))
    if prepared.reused:
        print(f"Reused {prepared.reused} finished shards")
    made = prepared.manifest
    return Work(dataset={"shards": made.digest, "inputs": made.inputs_digest})


@app.command()
def inspect(
    data: Data,
    picture: Annotated[Path, option("Default inspect.png.", "FILE", "--picture", "--out")] = Path(
        "inspect.png"
    ),
    video: Annotated[
        str | None, option("Show this video, rather than the first four.", "NAME")
    ] = None,
    replace: Replace = False,
) -> None:
    """Count what a dataset holds, and draw frames with their LiDAR points and boxes."""
    from savipp_core import outputs, pictures
    from savipp_core.inspection import contact_sheet
    from savipp_core.summary import describe

    dataset = open_dataset(data)
    print(describe(dataset.manifest))
    sheet = pictures.encode([contact_sheet(dataset, video)])
    outputs.check_replaceable([] if replace else [picture], pictures.is_ours)
    outputs.keep_out_of_git(picture)
    outputs.write_files({picture: sheet})
    print(f"Drew {picture}")


@app.command()
def check(
    data: Datasets,
    expect: Annotated[
        list[int] | None, option("Videos in each dataset. Another count is noted.", "N")
    ] = None,
    out: Annotated[Path | None, option("Write the datasets' digests here.", "FILE")] = None,
    replace: Replace = False,
) -> None:
    """Fail if a shard is missing or altered, or a segment is in two splits."""
    from savipp_core.dataset import check_splits

    datasets = [open_dataset(folder) for folder in data]
    check_splits(datasets)
    expected = dict(enumerate(expect or ()))
    for number, dataset in enumerate(datasets):
        whole = expected.get(number, len(dataset))
        note = "" if len(dataset) == whole else f". The whole split has {whole}."
        print(f"{dataset.folder}: {len(dataset)} shards match the manifest{note}")
    digests = [dataset.manifest.digest for dataset in datasets]
    _write_findings(out, digests, digests, replace)


@app.command()
def verify(
    data: Datasets,
    params: Params = None,
    segments: Annotated[int | None, option("Sampled from each dataset. Default 8.")] = None,
    frames: Annotated[int | None, option("Sampled from each segment. Default 3.")] = None,
    out: Annotated[Path | None, option("Write what was compared here.", "FILE")] = None,
    overrides: Set = None,
    replace: Replace = False,
) -> None:
    """Decode sampled frames again with Waymo's toolkit, and fail if the shards differ."""
    from savipp_core.dataset import check_splits
    from savipp_core.params import read_params
    from savipp_pipelines.verify import compare

    written = read_params(params, overrides, ["verify"])
    settings = written.load(compare.VerifyParams, "verify", segments=segments, frames=frames)
    datasets = [open_dataset(folder) for folder in data]
    check_splits(datasets)
    results = [compare.verify(dataset, settings, written.data_path) for dataset in datasets]
    for folder, result in zip(data, results, strict=True):
        print(
            f"{folder}: {result.frames} frames agree with Waymo's toolkit, in {result.boxes} boxes "
            f"and {result.depth_pixels:,} depth pixels (within {result.largest_depth_error_mm} mm)"
        )
    digests = [result.data_digest for result in results]
    _write_findings(out, [result.model_dump() for result in results], digests, replace)


def _write_findings(out: Path | None, findings: list, digests: list[str], replace: bool) -> None:
    """Over earlier findings about the same datasets, and over nothing else."""
    from savipp_core import outputs

    def is_ours(path: Path) -> bool:
        earlier = json.loads(path.read_bytes())
        return [
            each if isinstance(each, str) else each["data_digest"] for each in earlier
        ] == digests

    if out:
        outputs.check_replaceable([] if replace else [out], is_ours)
        outputs.write_files({out: json.dumps(findings, indent=1).encode() + b"\n"})
