"""How a command ends when something goes wrong. Only a bug of ours shows a traceback."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from savipp_core.errors import TERMINATED, SavippError, gist

_MODEL_EXTRA = ("dvclive", "flax", "grain", "jax", "jinja2", "matplotlib", "optax", "pandas")
_EXTRAS = dict.fromkeys((*_MODEL_EXTRA, "orbax", "scipy", "tensorboardX"), "model")
_EXTRAS |= dict.fromkeys(("dvc", "pathspec", "psutil", "submitit"), "workflow")
_OUT_OF_MEMORY = ("RESOURCE_EXHAUSTED", "Out of memory", "bad_alloc", "Insufficient memory")


@contextmanager
def reporting_failures() -> Iterator[None]:
    # SIGTERM unwinds as an error does, so that scratch is removed and locks are let go.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    # These raise a failure again in the main thread, after showing its traceback in their own.
    for library in ("absl", "apache_beam.runners.common", ""):
        logging.getLogger(library).addFilter(_has_no_traceback)
    sys.unraisablehook = _show_unless_abandoned
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # likewise
    try:
        yield
    except Exception as error:
        if (message := explanation(error)) is None:
            raise
        print(f"savipp: {message}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    finally:
        signal.signal(signal.SIGTERM, previous)


def explanation(error: Exception) -> str | None:
    if isinstance(error, SavippError):
        return str(error)
    if isinstance(error, OSError):
        return gist(error)
    if isinstance(error, MemoryError) or any(sign in gist(error) for sign in _OUT_OF_MEMORY):
        in_training = "Take each batch in parts with --accumulate, or pass --rematerialise."
        advice = in_training if "train" in sys.argv else "Use a smaller size or batch."
        return f"Out of memory ({gist(error):.150}). {advice}"
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"This needs {error.name}. Install savipp with its [{_EXTRAS[error.name]}] extra."
    return None


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _show_unless_abandoned(unraisable: Any) -> None:
    """When one file of a checkpoint fails, each other one reports back to a loop that has ended."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
