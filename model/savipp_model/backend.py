"""Setting JAX up for this machine."""

import jax

from savipp_core.dataset import cache_folder


def keep_compiled_programs() -> None:
    """Runs that differ only in seed or noise then share one compilation."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"
