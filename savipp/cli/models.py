"""The subcommands that train a model or use one."""

from pathlib import Path
from typing import Annotated

import typer

from savipp import load_model, open_dataset
from savipp.cli.options import Data, Out, Params, Replace, RunFolder, Set, argument, option
from savipp_workflow.work import Work

app = typer.Typer()
Subject = Annotated[
    str, argument("A run folder, a baseline such as box_flow, or my_module:track.", "RUN")
]


@app.command()
def train(
    data: Data,
    out: Annotated[str, option("The run to write: a folder or a gs:// prefix.", "DIR")],
    params: Params = None,
    model: Annotated[
        str | None,
        option(
            "A preset, a row or my_module:PRESET. Default savipp_lite, or --start-from's.",
            "NAME",
        ),
    ] = None,
    steps: Annotated[int | None, option("Training steps.")] = None,
    batch_size: Annotated[int | None, option("Clips in a step, over all devices.")] = None,
    seed: Annotated[int | None, option("Of the weights, the clips and the noise.")] = None,
    noise_cm: Annotated[float | None, option("Gaussian noise on each LiDAR point.")] = None,
    points_percent: Annotated[float | None, option("The share of LiDAR points to keep.")] = None,
    class_order: Annotated[str | None, option("Forecasters: original, first or second.")] = None,
    skip_unusable: Annotated[
        bool | None, option("Leave out videos that give no clip.", None, "--skip-unusable")
    ] = None,
    validation: Annotated[
        str | None, option("Log scores and masks on this dataset.", "DATA")
    ] = None,
    start_from: Annotated[str | None, option("Fine-tune this run's weights.", "RUN")] = None,
    curves: Annotated[
        str | None, option("Where DVCLive writes. Default curves/ in --out.", "DIR")
    ] = None,
    accumulate: Annotated[int | None, option("Take each batch in this many parts.")] = None,
    rematerialise: Annotated[
        bool | None, option("Recompute activations to save memory.", None, "--rematerialise")
    ] = None,
    workers: Annotated[int | None, option("Loader processes.")] = None,
    distributed: Annotated[
        bool, option("Join the other hosts of a TPU pod or a Slurm job.", None, "--distributed")
    ] = False,
    coordinator: Annotated[
        str | None, option("Join a cluster that JAX cannot detect.", "HOST:PORT")
    ] = None,
    hosts: Annotated[int | None, option("With --coordinator: how many there are.")] = None,
    host: Annotated[int | None, option("With --coordinator: this one's number, from 0.")] = None,
    restart: Annotated[
        bool, option("Abandon an unfinished run that this one cannot resume.", None, "--restart")
    ] = False,
    trial: Annotated[bool, typer.Option("--trial", hidden=True)] = False,  # for `launch --trial`
    overrides: Set = None,
    replace: Replace = False,
) -> Work:
    """Train a model, or resume its interrupted run."""
    from savipp_core import storage
    from savipp_core.params import read_params
    from savipp_model.runs.folder import UNFINISHED, read_record
    from savipp_model.runs.job import TrainingJob
    from savipp_model.runs.settings import RuntimeParams, load_settings
    from savipp_model.runs.timing import TRIAL

    if "://" in out and not storage.is_remote(out):
        raise typer.BadParameter("--out must be a folder or a gs:// prefix")
    if trial:  # its checkpoints are of repeated batches, so no run may resume from them
        out, curves = storage.join(out, TRIAL), None
    parent = read_record(start_from) if start_from and not model else None
    written = read_params(params, overrides, ["model", "train", "runtime", "evaluate"])
    settings = load_settings(
        written,
        model or (parent.preset if parent else "savipp_lite"),
        parent.resolve(str(start_from))[1] if parent else None,
        steps=steps,
        batch_size=batch_size,
        seed=seed,
        noise_cm=noise_cm,
        points_percent=points_percent,
        class_order=class_order,
        skip_unusable=skip_unusable,
    )
    runtime = written.load(
        RuntimeParams,
        "runtime",
        accumulate=accumulate,
        rematerialise=rematerialise,
        workers=workers,
    )
    job = TrainingJob(
        settings, open_dataset(data), out, curves=curves, start_from=start_from, replace=replace
    )
    bucket = None if storage.is_remote(out) else runtime.bucket
    working = job.in_bucket(bucket) if bucket else job
    shared = working.out if storage.is_remote(working.out) else None
    work = Work([settings.train.seed], job.record.fingerprint, job.reuse(), shared_folder=shared)
    if work.found_finished:
        print(f"{out} holds this run, finished")
        return work
    job.check_outputs()
    if restart:
        storage.delete(storage.join(working.out, UNFINISHED))
    if working is not job and working.reuse():
        job.adopt(working)
        print(f"{working.out} holds this run, finished. It is copied to {out}.")
        return work._replace(found_finished=True)

    from savipp_evaluation.scoring.params import evaluate_params
    from savipp_model.runs import backend
    from savipp_model.training import train as training

    if distributed or coordinator:
        backend.join_cluster(coordinator, hosts, host)
    backend.keep_compiled_programs(working.out)
    held_out = callback = None
    if validation:
        from savipp_evaluation.scoring.validation_callback import validation_callback

        held_out, protocol = open_dataset(validation), evaluate_params(written, settings.row)
        callback = validation_callback(
            held_out, working.settings, protocol, runtime.validation_clips
        )
    if trial:
        from savipp_model.training import trial as timed

        timed.trial(working, runtime, held_out, callback)
        return work
    training.train(working, runtime, held_out, callback)
    if working is not job and backend.leads():
        job.adopt(working)
    print(f"Trained {settings.name} for {settings.train.steps} steps: {out}")
    return work


@app.command()
def evaluate(
    subject: Subject,
    data: Data,
    params: Params = None,
    out: Annotated[Path | None, option("Write the scores and the predictions here.", "DIR")] = None,
    summary: Annotated[Path | None, option("Write scores.json here instead.", "FILE")] = None,
    name: Annotated[str | None, option("What the tables call this row.", "NAME")] = None,
    data_name: Annotated[str, option("The dataset's name in the tables.", "NAME")] = "",
    protocol: Annotated[
        str | None,
        option("Default windows. The others score whole videos.", "windows|videos|backwards"),
    ] = None,
    frames: Annotated[int | None, option("In each window. Default 10.")] = None,
    objects: Annotated[
        int | None, option("In each window, at most. Default 10, and 23 on MOVi.")
    ] = None,
    untrained: Annotated[
        bool | None, option("Also score the initial weights.", None, "--untrained")
    ] = None,
    on_training_data: Annotated[
        bool, option("Allow videos that the run was trained on.", None, "--on-training-data")
    ] = False,
    any_rate: Annotated[
        bool | None, option("Allow a frame rate far from the model's.", None, "--any-rate")
    ] = None,
    overrides: Set = None,
    replace: Replace = False,
) -> Work:
    """Score a model, a baseline or your own tracker on a dataset."""
    from savipp_core.params import read_params
    from savipp_evaluation.scoring import evaluate as scoring
    from savipp_model.runs.backend import keep_compiled_programs

    if summary and not out:
        raise typer.BadParameter("--summary needs --out")
    keep_compiled_programs()
    result = scoring.evaluate(
        subject,
        open_dataset(data),
        read_params(params, overrides, ["evaluate"]),
        destination=scoring.Destination(out, summary, replace) if out else None,
        name=name,
        data_name=data_name,
        on_training_data=on_training_data,
        protocol=protocol,
        frames=frames,
        objects=objects,
        untrained=untrained,
        any_rate=any_rate,
    )
    print(result.describe())
    scores = result.scores
    return Work([scores.variant.seed] if scores.learning else [], user_code=scores.code or {})


@app.command()
def predict(
    subject: Subject,
    video: Annotated[Path, argument("An mp4, a GIF or a folder of frames.", "VIDEO")],
    out: Out = Path("prediction"),
    box: Annotated[
        list[str] | None,
        option("A first-frame box, in pixels. May be repeated.", "LEFT,TOP,RIGHT,BOTTOM"),
    ] = None,
    boxes: Annotated[
        Path | None, option("Boxes as CSV, JSON, MOT, MOTS, KITTI, COCO or YOLO.", "FILE")
    ] = None,
    fps: Annotated[
        float | None, option("The input's frame rate. For a folder, the model's by default.")
    ] = None,
    every_frame: Annotated[
        bool, option("Also write the frames between those at its rate.", None, "--every-frame")
    ] = False,
    formats: Annotated[
        list[str] | None,
        option("Also write mots, kitti-mots, kitti, coco, csv or json.", "NAME", "--format"),
    ] = None,
    complete: Annotated[
        bool | None,
        option(
            "Whether an object with no box is absent. By default the file shows.",
            None,
            "--complete/--no-complete",
        ),
    ] = None,
) -> None:
    """Track objects through your own video."""
    from savipp_core.allocator import return_large_pictures
    from savipp_core.params import read_params
    from savipp_evaluation.scoring.methods import identity_of, open_method
    from savipp_model.predict import track
    from savipp_model.runs.backend import keep_compiled_programs

    return_large_pictures()
    keep_compiled_programs()
    method = open_method(subject, read_params(None))
    if callable(method):
        raise typer.BadParameter(f"{subject} forecasts class maps, and tracks nothing")
    count = track.track_video(
        method,
        identity_of(method, subject),
        video,
        out,
        box_flags=box or [],
        box_file=boxes,
        fps=fps,
        every_frame=every_frame,
        formats=formats or [],
        complete=complete,
    )
    print(f"Tracked {count} frames: {out}")


@app.command()
def forecast(
    run: RunFolder,
    folder: Annotated[Path, argument("Numbered PNG class maps. The last ones are used.", "FOLDER")],
    out: Out = Path("forecast"),
    horizon: Annotated[int, typer.Option(help="How many maps to write.", min=1, max=1000)] = 10,
    classes: Annotated[
        str | None, option("The maps' class set. Default: the one trained on.")
    ] = None,
) -> None:
    """Forecast the class maps that follow your own sequence."""
    from savipp_model.predict.future import forecast_folder
    from savipp_model.runs.backend import keep_compiled_programs

    keep_compiled_programs()
    forecast_folder(load_model(run), folder, out, horizon, classes)
    print(f"Wrote {horizon} maps: {out}")
