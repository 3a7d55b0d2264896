#!/usr/bin/env python
"""In place of SkyPilot's command: a managed job is a process here, which is preempted once."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from savipp_core import storage

HOME = Path(os.environ["FAKE_SKY"])


def manage(spec, record):
    """As on a host, the workdir is copied out of the repository."""
    subprocess.run(["cp", "-r", spec["workdir"], workdir := HOME / record.stem], check=True)
    command = spec["run"].replace("~/savipp-env/bin/python", f"exec {sys.executable}")
    folder = command.partition("--out ")[2].split()[0]
    environment = os.environ | spec["envs"] | {"SAVIPP_ACCELERATOR": ""}  # this host has no TPU
    options = {"shell": True, "cwd": workdir, "env": environment}
    first = subprocess.Popen(command, **options)
    while first.poll() is None and not has_checkpoint(folder):
        time.sleep(0.1)
    first.kill()
    first.wait()
    subprocess.run(command, **options)
    record.unlink()


def has_checkpoint(folder):
    runs = storage.folders_in(f"{folder}/checkpoints")
    steps = [step for each in runs for step in storage.folders_in(each)]
    return any(storage.size_of(f"{step}/commit_success.txt") for step in steps)


match sys.argv[1:]:
    case ["jobs", "queue", *_]:
        if not (HOME / "calls").exists():
            sys.exit("sky.exceptions.ClusterNotUpError: No in-progress managed jobs.")
        print(json.dumps([json.loads(path.read_text()) for path in HOME.glob("*.json")], indent=2))
    case ["jobs", "launch", path, *_]:
        spec, number = YAML(typ="safe").load(Path(path)), os.getpid()
        entry = {"job_id": number, "job_name": spec["name"], "status": "RUNNING"}
        (HOME / f"{number}.json").write_text(json.dumps(entry))
        with (HOME / "calls").open("a") as calls, (HOME / "log").open("a") as log:
            print(spec["name"], file=calls)
            again = [sys.executable, __file__, "manage", path, str(HOME / f"{number}.json")]
            subprocess.Popen(again, stdout=log, stderr=log)
        print(number)
    case ["manage", path, record]:
        manage(YAML(typ="safe").load(Path(path)), Path(record))
    case _:
        sys.exit(f"unexpected: {sys.argv}")
