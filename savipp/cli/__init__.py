"""The `savipp` command. Each subcommand imports what it needs when it runs."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from savipp.cli import data, models, results
from savipp_core.allocator import keep_freed_memory
from savipp_core.errors import SavippError

_MODEL_EXTRA = ("av", "dvclive", "flax", "grain", "jax", "jinja2", "matplotlib", "optax", "pandas")
_EXTRAS = dict.fromkeys((*_MODEL_EXTRA, "orbax", "scipy"), "model") | {"dvc": "workflow"}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (data, models, results):
    app.add_typer(commands.app)


_recorders: list[Any] = []


def _finish(seeds: list[int] | None, **_: Any) -> None:
    """A subcommand returns the seeds that it used."""
    while _recorders:
        _recorders.pop().finish(seeds or ())


@app.callback(result_callback=_finish)
def _start(
    provenance: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Record the commit, packages, seeds and hardware here."),
    ] = None,
) -> None:
    """SAVi++ on driving video: prepare data, train, evaluate, and audit the results."""
    keep_freed_memory()
    if provenance:
        from savipp_evaluation.records.provenance import Recorder

        _recorders.append(Recorder(provenance))


def main() -> None:
    for name, value in (
        ("TF_CPP_MIN_LOG_LEVEL", "3"),
        ("GRPC_VERBOSITY", "NONE"),
        ("TF_ENABLE_ONEDNN_OPTS", "0"),
    ):
        os.environ.setdefault(name, value)
    try:
        app()
    except (SavippError, OSError) as error:
        _fail(str(error), getattr(error, "exit_code", 1))
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        _fail(f"This needs {error.name}. Install savipp with its [{_EXTRAS[error.name]}] extra.")


def _fail(message: str, exit_code: int = 1) -> None:
    print(f"savipp: {message}", file=sys.stderr)
    sys.exit(exit_code)
