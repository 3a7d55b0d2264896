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
        bool, option("List the jobs, with time and cost.", None, "--dry-run")
    ] = False,
    status: Annotated[bool, option("Show how far each stage is.", None, "--status")] = False,
    cancel: Annotated[
        bool, option("Stop every job. Training saves first.", None, "--cancel")
    ] = False,
    detach: Annotated[bool, option("Go on in the background.", None, "--detach")] = False,
    yes: Annotated[bool, option("Agree to the cost without being asked.", None, "--yes")] = False,
) -> None:
    """Run a study's stale stages side by side, and record them in dvc.lock."""
    from savipp_workflow.launch import views
    from savipp_workflow.launch.launcher import Launcher
    from savipp_workflow.plan.study import Plan
    from savipp_workflow.workspace import Workspace

    if dry_run + status + cancel + detach > 1:
        raise typer.BadParameter("choose one of --dry-run, --status, --cancel and --detach")
    workspace = Workspace.around_here()
    with contextlib.chdir(workspace.root):
        launcher = Launcher(Plan(workspace, study), on, jobs)
        if cancel:
            print(f"Cancelled {len(launcher.cancel())} jobs")
        elif status:
            launcher.look()
            print(views.status(launcher))
        elif dry_run:
            launcher.look()
            notes = launcher.cluster.preview(launcher.named("waiting"))
            print(
                "\n".join(filter(None, [views.estimate(launcher), notes, "Nothing was started."]))
            )
        else:
            launcher.prepare()
            is_paid = views.costs_money(launcher)
            if is_paid and not yes:
                print(views.estimate(launcher))
                _confirm()
            _detach(launcher, jobs, is_paid) if detach else _watch(launcher)


def _confirm() -> None:
    with contextlib.suppress(typer.Abort):
        if typer.confirm("This costs money. Start these jobs?"):
            return
    raise SavippError("Nothing was started. To agree to the cost in a script, pass --yes.")


def _detach(launcher: "Launcher", jobs: int | None, is_agreed: bool) -> None:
    flags = [f"--on={launcher.on}", *[f"--jobs={jobs}"] * bool(jobs), *["--yes"] * is_agreed]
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
    recorded = len(launcher.states)
    print(f"Recorded {recorded} stages in dvc.lock" if recorded else "Every stage is up to date")
