"""Setting JAX up for this machine."""

import functools
import glob
import ipaddress
import os
import re
import socket
import warnings
from collections.abc import Callable
from typing import Any

import jax

from savipp_core import storage
from savipp_core.cache import cache_folder
from savipp_core.errors import SavippError, gist
from savipp_core.machine import ACCELERATOR_VARIABLE

_UNREADABLE = r"Error reading persistent compilation cache entry for '(.*?)'"


def keep_compiled_programs(run: str = "") -> None:
    """Runs that differ only in seed or noise then share one compilation.

    A run in a bucket keeps an accelerator's programs there, for the machine that replaces this one.
    """
    check_accelerators()
    folder = str(cache_folder() / "jax")
    if storage.is_remote(run) and on_accelerator():
        folder = storage.join(run, "compiled")
        # JAX would give the same folder to XLA's autotuner for GPUs, which takes it for a path.
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        warnings.filterwarnings("always", _UNREADABLE)
        warnings.showwarning = functools.partial(_heal, folder, warnings.showwarning)


def check_accelerators() -> None:
    """Refuses to go on with the CPU, as JAX would, in a job that was given accelerators."""
    if not (given := os.environ.get(ACCELERATOR_VARIABLE)):
        return
    try:
        problem = "" if on_accelerator() else "JAX sees only the CPU"
    except RuntimeError as error:
        problem = f"JAX cannot use them ({gist(error)})"
    if problem:
        extra = "tpu" if given == "tpu" else "cuda12"
        raise SavippError(
            f"This job was given {given.upper()}s, and {problem}. Install savipp's [{extra}] "
            f"extra, in a checkout with `make setup EXTRA={extra}`, and check the driver."
        )


def _heal(folder: str, show: Callable[..., None], message: Warning | str, *rest: Any) -> None:
    """JAX never replaces a program that a kill has cut short. It only warns, and then compiles."""
    if not (unreadable := re.match(_UNREADABLE, str(message))):
        show(message, *rest)
        return
    for path in storage.files_named(storage.join(folder, f"{glob.escape(unreadable[1])}-*")):
        storage.delete(path)


def join_cluster(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """With no arguments, JAX finds the cluster from a TPU pod's or Slurm's environment."""
    if coordinator and (hosts is None or host is None):
        raise SavippError("--coordinator needs --hosts and --host")
    try:
        jax.distributed.initialize(
            coordinator,
            hosts,
            host,
            local_device_ids=_slurm_gpus(),
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=_bind_address(coordinator) if coordinator else None,
        )
    except ValueError as error:
        raise SavippError(f"Cannot join a cluster: {error}") from None
    jax.devices()  # the hosts give each other only minutes to get here, so no slow work comes first


def leads() -> bool:
    return jax.process_index() == 0


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def _slurm_gpus() -> list[int] | None:
    """Returns this task's share of its node's GPUs. JAX would take one, however many there are."""
    if "JAX_LOCAL_DEVICE_IDS" in os.environ or "SLURM_LOCALID" not in os.environ:
        return None
    gpus = len(list(filter(None, os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))))
    if gpus and gpus < int(os.environ.get("SLURM_GPUS_ON_NODE", gpus)):
        return list(range(gpus))  # Slurm has already shared them out
    tasks = int(os.environ.get("SLURM_NTASKS", 1)) // int(os.environ.get("SLURM_STEP_NUM_NODES", 1))
    share = gpus // max(tasks, 1)
    first = share * int(os.environ["SLURM_LOCALID"])
    return list(range(first, first + share)) or None


def _bind_address(coordinator: str) -> str | None:
    """Returns the named interface alone.

    Debian maps a host's own name to 127.0.1.1, which no other host can reach, and there JAX's
    choice of every interface stands.
    """
    name = coordinator.rpartition(":")[0].strip("[]")
    try:
        addresses = [entry[4][0] for entry in socket.getaddrinfo(name, None)]
    except socket.gaierror:
        raise SavippError(
            f"--coordinator must be HOST:PORT, and '{name}' is no known host"
        ) from None
    is_alias = name not in ("localhost", *addresses)
    is_loopback = any(ipaddress.ip_address(address).is_loopback for address in addresses)
    return None if is_alias and is_loopback else coordinator
