"""A training stage as a managed job of SkyPilot's."""

import importlib.metadata
import io
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from savipp_core import outputs, storage
from savipp_core.hashing import json_digest
from savipp_core.machine import ACCELERATOR_VARIABLE
from savipp_workflow.launch.chips import tpu_slice
from savipp_workflow.launch.jobs import Job, jobs_folder
from savipp_workflow.plan.study import Plan
from savipp_workflow.provenance import REVISION_VARIABLE, revision

_PYTHON = "~/savipp-env/bin/python"
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# uv brings a released Python, where the image's own 3.11 is a release candidate.
_SETUP = f"""\
set -e
python3 -m pip install --quiet uv
python3 -m uv venv --clear --managed-python --python {_VERSION} ~/savipp-env
python3 -m uv pip install --quiet --python {_PYTHON} -r requirements.txt -c constraints.txt
"""
_PREEMPTED = 143
_RESTARTS = 3  # after a failed install or call to the bucket; a lasting fault costs 4 short starts
# SkyPilot puts its controller in the job's zone, and its catalog has no machine for one in this.
_CONTROLLERS = {"us-central2-b": "gcp/us-central1"}
_LOGIN = [f"SKYPILOT_DOCKER_{part}" for part in ("SERVER", "USERNAME", "PASSWORD")]


class Buckets(NamedTuple):
    shards: str
    runs: str


def run_folder(job: Job, buckets: Buckets) -> str:
    arguments = job.task.arguments
    return storage.place_in(buckets.runs, arguments[arguments.index("--out") + 1])


def job_name(job: Job, buckets: Buckets) -> str:
    """By its folder in the bucket, so that a launch from any clone finds it."""
    readable = re.sub(r"[^a-z0-9]+", "-", job.stage.key.lower()).strip("-")[:40]
    return f"savipp-{readable}-{json_digest(run_folder(job, buckets))[:8]}"


def write_spec(job: Job, buckets: Buckets) -> Path:
    tpu, (commit, dirty) = job.resources.tpu, revision()
    usual_runtime = tpu_slice(tpu.accelerator).runtime
    resources: dict[str, Any] = {
        "infra": f"gcp/{tpu.zone[:-2]}/{tpu.zone}" if tpu.zone else "gcp",
        "accelerators": tpu.accelerator,
        "accelerator_args": {"runtime_version": tpu.runtime_version or usual_runtime},
        "use_spot": tpu.spot,
        "job_recovery": {
            "recover_on_exit_codes": [_PREEMPTED],
            "max_restarts_on_errors": _RESTARTS,
        },
    }
    command = (
        f"{'python' if tpu.image else _PYTHON} -m savipp {shlex.join(_arguments(job, buckets))}"
    )
    spec = {
        "name": job_name(job, buckets),
        "workdir": str(_workdir(job.plan)),
        "resources": resources | ({"image_id": f"docker:{tpu.image}"} if tpu.image else {}),
        "envs": {
            REVISION_VARIABLE: f"{commit or ''}{'+dirty' * dirty}",
            ACCELERATOR_VARIABLE: "tpu",
        }
        | _registry(tpu.image),
        **({} if tpu.image else {"setup": LiteralScalarString(_SETUP)}),
        "run": LiteralScalarString(f"{command}\n"),
    }
    YAML().dump(spec, text := io.StringIO())
    outputs.write_files({job.folder / "sky.yaml": text.getvalue().encode()})
    return job.folder / "sky.yaml"


def launch_flags(job: Job) -> list[str]:
    tpu, flags = job.resources.tpu, ["--yes", "--output", "id"]
    if controller := _CONTROLLERS.get(tpu.zone or ""):
        flags += ["--config", f"jobs.controller.resources.infra={controller}"]
    if tpu.image and _has_login():  # SkyPilot reads their values from the environment
        flags += [word for name in _LOGIN for word in ("--secret", name)]
    return flags


def _registry(image: str | None) -> dict[str, str]:
    """With an empty password, a host pulls from Artifact Registry as its service account."""
    server = (image or "").partition("/")[0]
    if _has_login() or not server.endswith("-docker.pkg.dev"):
        return {}
    return dict(zip(_LOGIN, (server, "", ""), strict=True))


def _has_login() -> bool:
    return all(name in os.environ for name in _LOGIN)


def write_workdir(plan: Plan) -> None:
    """What each host gets: the code whose identity the plan has, the params, and our versions."""
    folder, root = _workdir(plan), plan.workspace.root
    shutil.rmtree(folder, ignore_errors=True)
    for package, source in plan.workspace.packages().items():
        shutil.copytree(source, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (p for s in plan.stages for code in s.user_code for p in code.files().values()):
        if file.is_relative_to(root):  # an installed package of theirs is not sent
            outputs.write_files({folder / file.relative_to(root): file.read_bytes()})
    installed = {f"{each.name}=={each.version}" for each in importlib.metadata.distributions()}
    texts = {
        "requirements.txt": [*_requirements(), "jax[tpu]"],
        "constraints.txt": sorted(installed),
        ".skyignore": ["__pycache__"],  # or SkyPilot would leave out all that git ignores
    }
    files = {folder / name: "\n".join([*lines, ""]).encode() for name, lines in texts.items()}
    outputs.write_files(files | {folder / plan.places.params_file: plan.params_file.read_bytes()})


def _workdir(plan: Plan) -> Path:
    return jobs_folder(plan) / "workdir"


def _arguments(job: Job, buckets: Buckets) -> list[str]:
    """Returns the stage's own, with the data and the run in their buckets."""
    given = job.task.arguments
    kept = given[given.index("train") : given.index("--out")]
    moved = [
        storage.place_in(buckets.shards, word) if before in ("train", "--validation") else word
        for before, word in zip(("", *kept), kept, strict=False)
    ]
    return [
        "--provenance",
        "provenance.json",
        *moved,
        "--out",
        run_folder(job, buckets),
        "--distributed",
    ]


def _requirements() -> Iterator[str]:
    for requirement in map(Requirement, importlib.metadata.requires("savipp") or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": "model"}):
            requirement.marker = None
            yield str(requirement)
