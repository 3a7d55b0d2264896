"""What a stage asks of a cluster: the `launch` section of a study, and of its rows."""

from typing import Annotated, Any

from pydantic import Field

from savipp_core.errors import SavippError, some_of
from savipp_core.params import Params, Record, merge, validate
from savipp_workflow.plan.code import ENTRIES

Duration = Annotated[str, Field(pattern=r"^\d+(\.\d+)?[smhd]$")]  # such as 90s or 1.5h
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Tpu(Record, frozen=True):
    accelerator: str = "tpu-v4-16"
    runtime_version: str | None = None  # by default, Google's for JAX on that version of TPU
    zone: str | None = Field(default=None, pattern=r"^[a-z]+-[a-z]+\d+-[a-z]$")
    spot: bool = True
    image: str | None = None  # built from the Dockerfile; without one, each host installs
    price: float | None = Field(default=None, ge=0)  # of the whole slice, for an hour
    price_per_chip: float | None = Field(default=None, ge=0)  # in its place


class Resources(Record, frozen=True):
    cpus: int = Field(default=1, ge=1)  # on each node
    gpus: int | None = Field(default=None, ge=0)
    gpu_model: str | None = None  # on Slurm, for the estimate and the check of memory
    nodes: int = Field(default=1, ge=1)
    memory_gb: float | None = Field(default=None, gt=0)
    limit: Duration = "4h"  # after which Slurm requeues the job
    expect: Duration | None = None  # for the estimate, where nothing better is known
    price: float | None = Field(default=None, ge=0)  # of the whole job on Slurm, for an hour
    slurm: dict[str, str | int | bool] = Field(default_factory=dict)  # any options of sbatch
    tpu: Tpu = Tpu()


def resources_for(params: Params, command: str, row: str | None) -> Resources:
    """`all` is overridden by the command's own, and the study's by the row's."""
    settings: dict[str, Any] = {}
    for section in (params.section("launch"), params.row(row).launch if row else {}):
        if unknown := [str(key) for key in section if key not in ("all", *ENTRIES)]:
            raise SavippError(
                f"launch: unknown key {some_of(unknown)}. Its keys are all, {', '.join(ENTRIES)}."
            )
        for key in ("all", command):
            settings = merge(settings, section.get(key) or {})
    resources = validate(Resources, settings, f"launch.{command}")
    if resources.nodes > 1 and command != "train":
        raise SavippError(f"launch.{command}: only training can use several nodes")
    return resources


def seconds(duration: str) -> float:
    return float(duration[:-1]) * _SECONDS[duration[-1]]
