"""The subcommand that runs a study's stages side by side."""

import contextlib
import subprocess
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from savipp.cli.options import Study, option
from savipp_core.errors import SavippError

if TYPE_CHECKING:
    from savipp_workflow.launch.launcher import Launcher

app = typer.Typer()


@app.command()
def launch(
    study: Study = None,
    on: Annotated[
        str | None, option("Default: where it was last launched, or local.", "local|slurm|tpu")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="At most this many at a time on this machine.", min=1)
    ] = None,
    dry_run: Annotated[
        bool, option("Check the jobs, and list them with time and cost.", None, "--dry-run")
    ] = False,
    trial: Annotated[
        bool, option("Time a few steps of each row, and price the study.", None, "--trial")
    ] = False,
    status: Annotated[bool, option("Show how far each stage is.", None, "--status")] = False,
    cancel: Annotated[bool, option("Stop every job.", None, "--cancel")] = False,
    detach: Annotated[bool, option("Go on in the background.", None, "--detach")] = False,
    yes: Annotated[bool, option("Agree to the cost without being asked.", None, "--yes")] = False,
) -> None:
    """Run a study's stale stages side by side, and record them in dvc.lock."""
    from savipp_workflow.launch import views
    from savipp_workflow.launch.checks import check
    from savipp_workflow.launch.launcher import Launcher
    from savipp_workflow.launch.trial import Trial, last_tried_on
    from savipp_workflow.plan.study import Plan
    from savipp_workflow.workspace import Workspace

    if dry_run + status + cancel + detach > 1:
        raise typer.BadParameter("choose one of --dry-run, --status, --cancel and --detach")
    workspace = Workspace.around_here()
    with contextlib.chdir(workspace.root):
        plan = Plan(workspace, study)
        launcher = (Trial if trial else Launcher)(plan, on, jobs)
        if cancel:
            _cancel(launcher, "jobs")
            if last_tried_on(plan) and not trial:
                _cancel(Trial(plan, None), "jobs of a trial")
        elif status:
            launcher.look()
            print(views.status(launcher))
        elif dry_run:
            launcher.look()
            waiting = launcher.named("waiting")
            print(views.estimate(launcher))
            if notes := launcher.cluster.preview(waiting):
                print(notes)
            check(launcher.cluster, waiting, may_be_offline=True)
            print("Nothing was started.")
        else:
            launcher.prepare()
            is_paid = views.costs_money(launcher)
            if is_paid and not yes:
                print(views.estimate(launcher))
                _confirm()
            if detach:
                _detach(launcher, [*[f"--jobs={jobs}"] * bool(jobs), *["--trial"] * trial], is_paid)
                return
            _watch(launcher)
            if isinstance(launcher, Trial):
                print(views.measured(launcher), views.estimate(launcher.study), sep="\n\n")
            elif recorded := len(launcher.states):
                print(f"Recorded {recorded} stages in dvc.lock")
            else:
                print("Every stage is up to date")


@app.command(hidden=True)
def time_evaluate(context: typer.Context, arguments: list[str]) -> None:
    """Time `evaluate` on a few videos, for a trial."""
    from savipp_workflow.launch.trial_scoring import time_evaluation

    main = context.find_root().command.main
    time_evaluation(lambda words: main(["evaluate", *words], standalone_mode=False), arguments)


def _cancel(launcher: "Launcher", what: str) -> None:
    saved = list(map(launcher.cluster.saves_when_cancelled, launcher.cancel()))
    print(f"Cancelled {len(saved)} {what}")
    if not all(saved):
        print("Runs on TPUs could not save. Each will resume from its last checkpoint.")


def _confirm() -> None:
    with contextlib.suppress(typer.Abort):
        if typer.confirm("This costs money. Start these jobs?"):
            return
    raise SavippError("Nothing was started. To agree to the cost in a script, pass --yes.")


def _detach(launcher: "Launcher", more: list[str], is_agreed: bool) -> None:
    flags = [f"--on={launcher.on}", *more, *["--yes"] * is_agreed]
    with (launcher.folder / "launch.log").open("a") as log:
        subprocess.Popen(
            [sys.executable, "-m", "savipp", "launch", launcher.plan.name, *flags],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    print(f"Launched in the background. See --status, or {log.name}.")


def _watch(launcher: "Launcher") -> None:
    from savipp_workflow.launch.views import failures

    if attached := launcher.named("submitted"):
        print(f"Attached to {len(attached)} jobs that were already submitted")
    try:
        launcher.run()
    except KeyboardInterrupt:
        raise SavippError(
            "The submitted jobs go on. Launch again to attach, or --cancel."
        ) from None
    if problems := failures(launcher):
        raise SavippError(problems)
