"""Setting JAX up for this machine."""

import jax

from savipp_core.dataset import cache_folder
from savipp_core.errors import SavippError


def keep_compiled_programs() -> None:
    """Runs that differ only in seed or noise then share one compilation."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def join_cluster(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """With no arguments, JAX finds the cluster from a TPU pod's or Slurm's environment."""
    if coordinator and (hosts is None or host is None):
        raise SavippError("--coordinator needs --hosts and --host")
    try:
        jax.distributed.initialize(
            coordinator,
            hosts,
            host,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,  # and not every interface of the machine
        )
    except ValueError as error:
        raise SavippError(f"Cannot join a cluster: {error}") from None


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"
