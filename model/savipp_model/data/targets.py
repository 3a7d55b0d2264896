"""Which of a model's losses a dataset can feed."""

from collections.abc import Collection

from savipp_core.dataset import Dataset
from savipp_core.errors import Message, SavippError
from savipp_model.interface import ModelConfig, Target

_COUNTS = {"depth": "points", "flow": "frames_with_flow", "rgb": "frames"}


def missing_targets(model: ModelConfig, dataset: Dataset) -> list[Target]:
    return [target for target in model.targets if not dataset.manifest.total(_COUNTS[target])]


def describe_losses(model: ModelConfig, without: Collection[Target]) -> Message:
    fed = [name for name, target in model.losses.items() if target not in without]
    unfed = [name for name in model.losses if name not in fed]
    lacking = " or ".join(target for target in model.targets if target in without)
    if unfed and not fed:
        raise SavippError(f"With no {lacking}, this model has no loss to learn from")
    sentences = [f"The data feeds these losses: {', '.join(fed)}."] if fed else []
    if unfed:
        sentences.append(f"With no {lacking}, it does not feed: {', '.join(unfed)}.")
    if unfed and fed == ["boxes"]:
        sentences.append("So only the box readout learns, and the masks stay as they are.")
    return " ".join(sentences)
