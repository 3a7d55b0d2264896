"""The accelerators that `launch` knows, with their nominal figures. docs/tpu.md has the sources."""

import re
from typing import NamedTuple

from savipp_core.errors import SavippError

GIB = 2**30
GPU_SHARE = 0.75  # of a GPU's memory, which is all that JAX takes
_TPU_SHARE = 0.9  # the runtime keeps some, and the programs need some


class Chip(NamedTuple):
    """What JAX sees as one device."""

    name: str
    rate: float | None  # the peak of operations a second, in bfloat16
    usable_bytes: float


class Allocation(NamedTuple):
    """The devices that share a job's batch."""

    devices: int
    hosts: int
    chip: Chip | None = None  # None for CPUs, and for GPUs of an unknown model


class TpuVersion(NamedTuple):
    tflops: float  # of a chip
    memory_gib: int
    runtime: str
    sizes: tuple[int, ...]  # the numbers that end the slices' names
    per_chip: int  # how many of that number make a chip
    devices_per_chip: int = 1


class TpuSlice(NamedTuple):
    allocation: Allocation
    chips: int
    runtime: str


_BASE, _SMALL = "tpu-ubuntu2204-base", (1, 4, 8, 16, 32, 64, 128, 256)
_LARGE = (8, 16, 32, 64, *range(128, 12289, 128))
TPUS = {
    "v2": TpuVersion(46, 15, _BASE, (8, 32, 128, 256, 512), 2, 2),
    "v3": TpuVersion(140, 32, _BASE, (8, 32, 64, 128, 256, 512, 1024, 2048), 2, 2),
    "v4": TpuVersion(275, 32, _BASE, _LARGE, 2),
    "v5litepod": TpuVersion(197, 16, "v2-alpha-tpuv5-lite", _SMALL, 1),
    "v5p": TpuVersion(459, 96, "v2-alpha-tpuv5", _LARGE, 2),
    "v6e": TpuVersion(920, 32, "v2-alpha-tpuv6e", _SMALL, 1),
}
# TFLOP/s and GiB. The V100 has no bfloat16, so its rate is for float32.
_GPUS = {
    "v100-16gb": (15.7, 16),
    "v100-32gb": (15.7, 32),
    "a100-40gb": (312, 40),
    "a100-80gb": (312, 80),
    "h100": (989, 80),
    "h200": (989, 140),
    "l4": (121, 22),
    "l40s": (362, 45),
}


def tpu_slice(name: str) -> TpuSlice:
    parts = re.fullmatch(r"tpu-(\w+)-(\d+)", name)
    if not (parts and (version := TPUS.get(parts[1]))):
        raise SavippError(
            f"There is no TPU '{name}'. A slice is tpu-VERSION-SIZE, and the versions are "
            f"{', '.join(TPUS)}."
        )
    if (size := int(parts[2])) not in version.sizes:
        sizes = ", ".join(map(str, version.sizes[:8])) + ", ..." * (len(version.sizes) > 8)
        raise SavippError(f"There is no TPU '{name}'. The sizes of {parts[1]} are {sizes}")
    chips, parts_of_chip = size // version.per_chip, version.devices_per_chip
    memory = version.memory_gib * GIB * _TPU_SHARE
    chip = Chip(f"TPU {parts[1]}", version.tflops * 1e12 / parts_of_chip, memory / parts_of_chip)
    hosts = 1 if size <= 8 else chips // 4
    return TpuSlice(Allocation(chips * parts_of_chip, hosts, chip), chips, version.runtime)


def gpu_named(model: str) -> Chip:
    if model.lower() not in _GPUS:
        raise SavippError(
            f"There are no figures for the GPU '{model}'. gpu_model is one of {', '.join(_GPUS)}, "
            "or null."
        )
    tflops, memory_gib = _GPUS[model.lower()]
    return Chip(model, tflops * 1e12, memory_gib * GIB * GPU_SHARE)


def gpu_reported(name: str, memory_mib: float) -> Chip:
    """Returns a card as nvidia-smi describes it, such as `NVIDIA A100-SXM4-80GB`."""
    words = re.split(r"[ -]", name.lower())
    rates = (tflops * 1e12 for key, (tflops, _) in _GPUS.items() if key.split("-")[0] in words)
    return Chip(name, next(rates, None), memory_mib * 2**20 * GPU_SHARE)
