"""What a training step needs of an accelerator, known before there is any data or device."""

import jax

from savipp_model.interface import Size
from savipp_model.runs.settings import RuntimeParams, Settings
from savipp_model.runs.timing import Footprint
from savipp_model.training.counting import bytes_of, operations, temporary_bytes
from savipp_model.training.first_weights import frozen_names
from savipp_model.training.train import make_trainer


def footprint_of(settings: Settings, runtime: RuntimeParams, size: Size, clips: int) -> Footprint:
    """Returns the footprint on an accelerator of a step that takes `clips` clips at once."""
    batch_shapes = settings.family.batch_shapes
    assert batch_shapes
    if fit := settings.family.fit:
        settings = settings._replace(model=fit(settings.model, None))
    trainer = make_trainer(settings, runtime.model_copy(update={"accumulate": 1}), "bfloat16")
    weights = trainer.architecture.weight_shapes()
    frozen = {name: weights.pop(name) for name in frozen_names(weights, settings.train.frozen)}
    state = jax.eval_shape(trainer.initial_state, weights, 0)
    batch = batch_shapes(settings.model, settings.train, size, clips)
    program = jax.make_jaxpr(trainer.step)(state, batch, frozen).jaxpr
    return Footprint(
        operations=operations(program),
        state_bytes=sum(map(bytes_of, jax.tree.leaves((state, frozen)))),
        batch_bytes=sum(map(bytes_of, jax.tree.leaves(batch))),
        temporary_bytes=temporary_bytes(program),
    )
