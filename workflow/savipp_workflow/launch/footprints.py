"""What a training job's step needs of each accelerator. It is counted once, and then remembered."""

import re
from contextlib import suppress

from savipp_core import outputs
from savipp_core.cache import cache_folder
from savipp_core.code_identity import Code
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.manifest import read_manifest
from savipp_core.params import parse_json
from savipp_model.interface import Size
from savipp_model.runs.timing import Footprint
from savipp_workflow.launch.jobs import Job

_COUNTING = Code(
    ("savipp_model.training.counting.temporary_bytes", "savipp_model.training.counting.operations")
)


def footprint(job: Job, clips: int) -> Footprint | None:
    """Returns None if the step's shapes are not known before it has data."""
    settings, size = job.training, _size(job)
    if not (size and settings.family.batch_shapes):
        return None
    if any(side % settings.model.size_multiple for side in settings.model.input_size(size)):
        raise SavippError(
            f"{job.name} needs sides that are multiples of {settings.model.size_multiple}, and "
            f"its data is {size[0]}x{size[1]}"
        )
    code = job.plan.code_of(job.stage, ()), job.plan.sources.digests(_COUNTING)
    key = json_digest([job.step_settings, job.runtime.rematerialise, size, clips, code])
    if not (path := cache_folder() / "footprints" / key).is_file():
        import jax

        from savipp_model.training.footprint import footprint_of

        jax.config.update("jax_platforms", "cpu")  # or the launcher would hold its jobs' GPUs
        counted = footprint_of(settings, job.runtime, size, clips)
        outputs.write_files({path: counted.model_dump_json().encode()})
    return parse_json(Footprint, path.read_bytes(), str(path))


def _size(job: Job) -> Size | None:
    assert job.run
    data = job.plan.data_of(job.run)
    size = job.plan.places.params.varied(data.data.settings).section("prepare").get("size")
    if sides := re.fullmatch(r"\s*(\d+)\D+(\d+)\s*", str(size)):
        return int(sides[1]), int(sides[2])
    with suppress(SavippError):  # the source's own size, once its shards are there
        return read_manifest(data.split(0)).videos[0].size
    return None
