"""From what a user names to the model, baseline or function that it stands for."""

from pathlib import Path
from typing import Any

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_core.user_code import UserCode, is_address
from savipp_evaluation.scoring.baselines import TRACKERS
from savipp_evaluation.scoring.forecasting import FORECASTERS, Forecast
from savipp_evaluation.scoring.user_tracker import UserTracker
from savipp_model.interface import Tracker
from savipp_model.runs.presets import code_of
from savipp_model.runs.trained import TrainedModel, load_model

Method = TrainedModel | Tracker | Forecast


def open_method(subject: str, params: Params) -> Method:
    """`subject` is a run folder, a baseline, a function, or a row that names one of those two."""
    row = params.row(subject).model
    if "tracker" in row or (is_address(subject) and not Path(subject).is_dir()):
        return UserTracker(UserCode.at(str(row.get("tracker", subject)), Path.cwd()))
    baselines, name = TRACKERS | FORECASTERS, str(row.get("baseline", subject))
    if name in baselines:
        return baselines[name]
    if not (storage.is_remote(subject) or Path(subject).is_dir()):
        raise SavippError(
            f"'{name}' is neither a run folder, nor a function such as my_module:track, nor "
            f"one of the baselines: {', '.join(baselines)}."
        )
    return load_model(subject)


def identity_of(method: Method, subject: str) -> dict[str, Any]:
    """Returns what tells this method's outputs from another's."""
    if not isinstance(method, TrainedModel):
        return {"model": subject} | (
            {"code": method.digests} if isinstance(method, UserTracker) else {}
        )
    own = code_of(method.record.preset)
    return ({"code": own.digests()} if own else {}) | {
        "model": method.record.name,
        "weights_sha256": method.record.weights_sha256,
        "step": method.checkpoint_step or method.record.train.steps,
        "finished": method.checkpoint_step is None,
    }
