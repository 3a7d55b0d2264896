"""The one kind of error that reaches users without a traceback."""

from collections.abc import Iterable


class SavippError(Exception):
    """A problem with the user's input or set-up. Its message names the cause."""

    exit_code = 1


def some_of(items: Iterable[str], limit: int = 5) -> str:
    """The first few items, for a message that must stay readable."""
    listed = list(items)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
