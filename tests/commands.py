"""Running savipp and other programs as a user would."""

import contextlib
import io
import os
import signal
import socket
import subprocess
import sys
import time
from unittest import mock

from savipp.cli import main


def savipp(*arguments, fails=False):
    """In this process, which saves importing JAX again. Returns all that it printed."""
    output, code = io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["savipp", *map(str, arguments)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as ending:
            code = ending.code
    assert bool(code) == fails, output.getvalue()
    return output.getvalue()


def start(*command, cwd=None, **environment):
    return subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, code=0):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        if process.poll() is None:
            kill(process)
    assert process.returncode == code, output
    return output


def run(*command, code=0, **options):
    return finish(start(*command, **options), code)


def kill(process):
    """SIGKILL for it and for its children, as when a machine is taken away."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()[0]


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline, kill(process)
        time.sleep(0.005)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def saved_steps(run_folder):
    return sorted(
        int(path.name) for path in run_folder.glob("checkpoints/*/*") if path.name.isdigit()
    )


def shard_bytes(folder):
    found = {path.name: path.read_bytes() for path in (folder / "shards").iterdir()}
    assert found
    return found


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
