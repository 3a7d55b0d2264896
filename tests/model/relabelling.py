"""Training twice, on the true boxes and on others, to see which weights the later boxes reach."""

import jax

from savipp_model.data.clips import Clips
from savipp_model.data.loader import training_batches
from savipp_model.runs.settings import RuntimeParams
from savipp_model.training.train import make_trainer


def moved_by_later_boxes(dataset, settings, relabel):
    """Returns the parts of the model whose weights differ, and the last step's report."""
    trainer = make_trainer(settings, RuntimeParams())
    batch = training_batches(Clips(dataset, settings.model, settings.train))[0]
    relabelled = batch.boxes.copy()
    relabelled[:, 1:] = relabel(relabelled[:, 1:])
    step, results = jax.jit(trainer.step), []
    for boxes in (batch.boxes, relabelled):
        state = trainer.initial_state(trainer.architecture.initial_weights(0), 0)
        for _ in range(3):
            state, report = step(state, batch._replace(boxes=boxes))
        results.append(state.weights)
    first, second = results
    return {name.split("/")[0] for name in first if (first[name] != second[name]).any()}, report
