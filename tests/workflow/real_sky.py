"""Run by SkyPilot's own Python, with no network: what its code makes of our commands and specs."""

import functools
import json
import pathlib
import sys
from types import SimpleNamespace

import sky
from sky.catalog import common
from sky.client.cli import command
from sky.jobs.recovery_strategy import StrategyExecutor
from sky.utils import controller_utils

# The catalog is a download. Its fetcher, fetch_gcp.py, leaves TPU v4's zone only an n1 host.
CATALOG = """\
InstanceType,AcceleratorName,vCPUs,MemoryGiB,Price,SpotPrice,Region,AvailabilityZone
n1-highmem-8,,8,52,1,1,us-central2,us-central2-b
n2-standard-8,,8,32,1,1,us-central1,us-central1-a
"""
path = pathlib.Path(common.get_catalog_path("gcp/vms.csv"))
path.parent.mkdir(parents=True, exist_ok=True)
path.write_text(CATALOG)


def has_controller(task):
    controller = controller_utils.Controllers.JOBS_CONTROLLER
    (wanted,) = controller_utils.get_controller_resources(controller, task.resources)
    place = {"region": wanted.region, "zone": wanted.zone}
    return bool(
        sky.catalog.get_default_instance_type(wanted.cpus, wanted.memory, **place, clouds="gcp")
    )


def read(words):
    task = sky.Task.from_yaml(words[0])
    task.validate_name(), task.validate_run(), task.expand_and_validate_workdir()
    (wanted,) = task.resources
    sky.skypilot_config.reload_config()
    unaided = has_controller(task)
    command.jobs.commands["launch"].make_context("launch", words)  # which applies any --config
    recovery = SimpleNamespace(
        **wanted.job_recovery, restart_cnt_on_failure=0, runtime_restart_cnt_on_failure=0
    )
    restarts = functools.partial(StrategyExecutor.should_restart_on_failure, recovery)
    return {
        "name": task.name,
        "envs": task.envs,
        "zone": wanted.zone,
        "spot": wanted.use_spot,
        "accelerator": next(iter(wanted.accelerators)),
        "runtime": wanted.accelerator_args["runtime_version"],
        "registry": wanted.docker_login_config and wanted.docker_login_config.server,
        "restarts": [restarts([code]) for code in (1, 1, 1, 1, 143)],
        "has_controller_unaided": unaided,
        "has_controller": has_controller(task),
    }


for name, words in {
    "queue": ["--skip-finished", "--all", "--output", "json"],
    "cancel": ["--yes", "1", "2"],
}.items():
    command.jobs.commands[name].make_context(name, words)
print(json.dumps({name: read(words) for name, words in json.loads(sys.argv[1]).items()}))
