"""The subcommands that train a model or use one."""

from pathlib import Path
from typing import Annotated

import typer

from savipp import load_model, open_dataset
from savipp.cli.options import Data, Out, Params, RunFolder, argument, option

app = typer.Typer()


@app.command()
def train(
    data: Data,
    out: Out,
    params: Params = None,
    model: Annotated[
        str, option("A preset, or a row of the params file. Default savipp_lite.", "NAME")
    ] = "savipp_lite",
    steps: Annotated[int | None, option("Training steps.")] = None,
    batch_size: Annotated[int | None, option("Clips in a step, over all devices.")] = None,
    seed: Annotated[int | None, option("Of the weights, the clips and the noise.")] = None,
    noise_cm: Annotated[float | None, option("Gaussian noise on each LiDAR point.")] = None,
    points_percent: Annotated[float | None, option("The share of LiDAR points to keep.")] = None,
    class_order: Annotated[str | None, option("Forecasters: original, first or second.")] = None,
    skip_unusable: Annotated[
        bool | None, option("Leave out videos that give no clip.", None, "--skip-unusable")
    ] = None,
    validation: Annotated[str | None, option("Also log the loss on this dataset.", "DATA")] = None,
    start_from: Annotated[Path | None, option("Fine-tune this run's weights.", "RUN")] = None,
    curves: Annotated[
        Path | None, option("Where DVCLive writes. Default curves/ in --out.", "DIR")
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
) -> list[int]:
    """Train a model, or resume its interrupted run."""
    from savipp_core.params import load_section
    from savipp_model.runs import backend
    from savipp_model.runs.settings import load_settings
    from savipp_model.training import train as training
    from savipp_model.training.runtime import RuntimeParams

    # DVCLive clears its folder of several names, such as dvc.yaml and report.html.
    curves = curves or out / "curves"
    if {path.name for path in curves.glob("[!.]*")} - {"metrics.json", "plots"}:
        raise typer.BadParameter(f"{curves} holds other files", param_hint="--curves")
    sensor = {"noise_cm": noise_cm, "points_percent": points_percent, "class_order": class_order}
    settings = load_settings(
        params,
        model,
        steps=steps,
        batch_size=batch_size,
        seed=seed,
        skip_unusable=skip_unusable,
        **sensor,
    )
    runtime = load_section(
        RuntimeParams,
        params,
        "runtime",
        accumulate=accumulate,
        rematerialise=rematerialise,
        workers=workers,
    )
    if distributed or coordinator:
        backend.join_cluster(coordinator, hosts, host)
    backend.keep_compiled_programs()
    training.train(
        settings,
        open_dataset(data),
        out,
        runtime,
        validation=open_dataset(validation) if validation else None,
        curves_folder=curves,
        start_from=start_from,
    )
    print(f"Trained {settings.name} for {settings.train.steps} steps: {out}")
    return [settings.train.seed]


@app.command()
def evaluate(
    subject: Annotated[str, argument("A run folder, or a baseline such as box_copy.", "RUN")],
    data: Data,
    params: Params = None,
    out: Annotated[Path | None, option("Write scores.json and objects.csv here.", "DIR")] = None,
    summary: Annotated[Path | None, option("Write scores.json here instead.", "FILE")] = None,
    data_name: Annotated[str, option("The dataset's name in the tables.", "NAME")] = "",
    frames: Annotated[int | None, option("In each window. Default 10.")] = None,
    objects: Annotated[
        int | None, option("In each window, at most. Default: a model's slots, or 10.")
    ] = None,
    untrained: Annotated[
        bool | None, option("Also score the initial weights.", None, "--untrained")
    ] = None,
    on_training_data: Annotated[
        bool, option("Allow videos that the run was trained on.", None, "--on-training-data")
    ] = False,
) -> list[int]:
    """Score a model or a baseline on a dataset."""
    from savipp_core.errors import SavippError
    from savipp_evaluation.scoring import evaluate as scoring
    from savipp_model.runs.backend import keep_compiled_programs

    if summary and not out:
        raise SavippError("--summary needs --out")
    keep_compiled_programs()
    flags = {"frames": frames, "objects": objects, "untrained": untrained}
    result = scoring.evaluate(
        subject,
        open_dataset(data),
        params,
        data_name=data_name,
        on_training_data=on_training_data,
        **flags,
    )
    if out:
        result.write(out, summary)
    print(result.describe())
    return [result.scores.variant.seed] if result.scores.learning else []


@app.command()
def predict(
    run: RunFolder,
    video: Annotated[Path, argument("An mp4, a GIF or a folder of frames.", "VIDEO")],
    out: Out = Path("prediction"),
    box: Annotated[
        list[str] | None,
        option("A first-frame box, in pixels. May be repeated.", "LEFT,TOP,RIGHT,BOTTOM"),
    ] = None,
    boxes: Annotated[Path | None, option("First-frame boxes, as JSON or CSV.", "FILE")] = None,
    fps: Annotated[
        float | None, option("The input's frame rate. For a folder, the model's by default.")
    ] = None,
) -> None:
    """Track objects through your own video."""
    from savipp_evaluation.predict import track
    from savipp_evaluation.predict.first_boxes import read_first_boxes
    from savipp_model.runs.backend import keep_compiled_programs

    keep_compiled_programs()
    first = read_first_boxes(box or [], boxes)
    count = track.track_video(load_model(run), video, first, out, fps)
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
    from savipp_evaluation.predict.future import forecast_folder
    from savipp_model.runs.backend import keep_compiled_programs

    keep_compiled_programs()
    forecast_folder(load_model(run), folder, out, horizon, classes)
    print(f"Wrote {horizon} maps: {out}")
