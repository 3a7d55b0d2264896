"""The one kind of error that reaches users without a traceback."""

import re
import signal
from collections.abc import Iterable

# Text that is only ever shown to the user. No code identity counts a function that returns one.
Message = str
TERMINATED = 128 + signal.SIGTERM  # the status of a command that was told to stop


class SavippError(Exception):
    """A problem with the user's input or set-up. Its message names the cause."""

    exit_code = 1


def some_of(items: Iterable[str], limit: int = 5) -> str:
    """Returns the first few items, for a message that must stay readable."""
    listed = list(items)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def check_format(kind: str, version: object, newest: int, path: object) -> None:
    if version not in range(1, newest + 1):
        raise SavippError(
            f"{path} has {kind} format {version}, and this savipp reads up to {newest}. "
            "Upgrade savipp."
        )


def gist(error: BaseException) -> str:
    """Returns a library's message, which may run to pages, as part of one line."""
    first = str(error).strip().partition("\n")[0]
    text = re.sub(r" ?\[(source locations|while running|tensorstore_spec).*", "", first)
    # The cause tends to come last.
    return f"{text[:100]} ... {text[-300:]}" if len(text) > 400 else text or repr(error)
