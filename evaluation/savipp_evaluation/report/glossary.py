"""The words that explain a study to someone who has never seen the project."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from savipp_core.params import Params
from savipp_evaluation.scoring.scores import Scores
from savipp_evaluation.tables.render import HEADINGS, ORIGINS
from savipp_evaluation.tables.study import Run
from savipp_evaluation.tables.table import LOWER_IS_BETTER

AHEAD = "miou_at_"  # and then a forecast's horizon, in the name of its score
_OF_DATA = ("simulate.", "prepare.", "evaluate.")  # these settings change what is scored

_SCORES = {
    "com": "Centre of mass: how far the middle of an object's mask is from the middle of its true "
    "box, in per cent of the frame's diagonal.",
    "box_miou": "How well the predicted box overlaps the true one, as intersection over union.",
    "box_recall": "The share of frames in which a visible object has any mask, right or not.",
    "mask_iou": "How well the predicted mask overlaps the true one, as intersection over union.",
    "miou": "How well each predicted mask overlaps the true one. Two empty masks count as 100.",
    "fg_ari": "Adjusted Rand index: how well the pixels of objects are grouped into objects. "
    "Chance is 0, and the background does not count.",
    "hota": "Finding objects and keeping their identities: the geometric mean of DetA and AssA.",
    "det_a": "Detection accuracy: whether each object is found in each frame.",
    "ass_a": "Association accuracy: whether each object keeps one identity.",
    "smotsa": "The overlap of matched masks, less false masks and ID switches. It can be negative.",
    "id_switches": "The number of times that an object changes its identity.",
    "j_and_f": "The accuracy of each mask's region and of its boundary, as in DAVIS.",
}
_OTHER_COLUMNS = {
    "holds": ("Holds", "Whether this study's runs bear the claim out."),
    "margin": ("Margin", "The gap between the two scores, positive where it favours the claim."),
    "score": ("Score", "That of the tracker which the claim is about."),
    "against": ("Against", "The score that it is compared with."),
    "difference": ("Difference", "This score, less that of the same seed trained on clean LiDAR."),
    "low": ("Low", "The lower end of the difference's 95 % interval, over seeds and videos."),
    "high": ("High", "The upper end of that interval."),
    "steps": ("Steps", "The length of training."),
    "first_loss": ("First loss", "The training loss at the start."),
    "last_loss": ("Last loss", "The training loss at the end."),
    "untrained": ("Untrained", "The score with the weights that training started from."),
    "trained": ("Trained", "The score after training."),
}
_CURVES = {
    "loss": "The sum of the losses that training minimises. Each kind of model has its own scale.",
    "validation_loss": "The same loss, on videos that the model does not learn from.",
    "gradient_norm": "The size of each step's gradient, before it is clipped.",
    "slots_in_use": "The slots that win any pixel. Near 1, the model has collapsed.",
}

# Each table's title, and what it is about.
TABLES = {
    "tracking": (
        "Tracking in short clips",
        "A tracker is given the box of each object in a clip's first frame, and must mark that "
        "object's pixels (its mask) and its box in every later frame.",
    ),
    "segmentation": (
        "Telling objects apart",
        "These scores compare a tracker's masks with the true ones, over each short clip.",
    ),
    "videos": (
        "Tracking through whole videos",
        "A tracker is given one box for every object, however small, when it first appears. It "
        "must follow the object for as long as it stays, and find it again after it was hidden.",
    ),
    "forecast": (
        "Forecasts",
        "A class map gives each pixel a class, such as road or vehicle. A forecaster sees a few "
        "past maps, and must predict those that follow.",
    ),
    "claims": (
        "The paper's claims, tested here",
        "Each claim of the SAVi++ paper (Elsayed et al., 2022) is a comparison of two trackers.",
    ),
    "details/by_class": (
        "Tracking by class",
        "The scores of short clips, for each kind of object.",
    ),
    "details/sparsity": (
        "Tracking with fewer LiDAR points",
        "Points are dropped in training only. Every run is scored on the same clips.",
    ),
    "details/differences": (
        "What worse LiDAR changes",
        "Each run that was trained on noisy or sparse LiDAR is set against its clean twin.",
    ),
    "details/learning": ("What training changed", "Each model is scored before and after it."),
}
FIGURES = {
    "comparison": "The trackers side by side on one clip. In depth, red is near and blue is far.",
    "long_clip": "A clip of up to 50 frames, tracked from its first frame with no further help.",
    "noise": "Scores by the noise on the LiDAR in training. The grey lines are baselines.",
    "sparsity": "Scores by the share of LiDAR points that training kept.",
    "segmentation": "The scores for telling objects apart. Longer bars are better.",
    "horizons": "A forecast's score by how far ahead it looks. Higher is better.",
    "confusion": "What each class was forecast as, furthest ahead. The diagonal is right.",
}

_BASELINES = {
    "box_copy": "Leaves each first box where it is.",
    "box_flow": "Moves and scales each box with the optical flow inside it.",
    "kmeans_depth": "Clusters the pixels by their place and true depth.",
    "kmeans_flow": "Clusters the pixels by their place and true flow.",
    "kmeans_flow_depth": "Clusters the pixels by their place, true flow and true depth.",
    "copy_last": "Repeats the last map that it saw.",
    "flow_warp": "Carries the last map on along its optical flow.",
}
_REGIONS = "Our model, not the paper's: {} follows each object in a crop around it."
_PRESETS = {
    "savipp": "SAVi++, the paper's model.",
    "savipp_hr": "SAVi++, the paper's model, at twice the resolution.",
    "savipp_movi": "SAVi++, the paper's model.",
    "savipp_mini": "The paper's method, SAVi++, in a network small enough for a CPU.",
    "savipp_small": "A very small SAVi++.",
    "savipp_dino": _REGIONS.format("a network on pretrained DINOv2 features"),
    "savipp_lite": _REGIONS.format("a small network"),
    **dict.fromkeys(["savi_s", "savi_m", "savi_l"], "SAVi, the model that SAVi++ builds on."),
    **dict.fromkeys(["simone", "simone_lite"], "SIMONe, which is given no boxes."),
    **dict.fromkeys(["crw", "crw_lite"], "CRW, which carries masks along similar patches."),
    "forecaster": "Our network, which learns how the things in a map move on.",
}
_TARGETS = {"depth": "depth", "flow": "optical flow", "rgb": "colour"}


class Column(NamedTuple):
    heading: str
    term: str  # what the key under a table calls it
    meaning: str
    better: str = ""  # "higher" or "lower", for a score

    @property
    def arrow(self) -> str:
        return {"higher": "↑", "lower": "↓", "": ""}[self.better]


def column(name: str) -> Column:
    if name.startswith(AHEAD):
        meaning = "How well each class's forecast pixels overlap its true ones, as intersection "
        meaning += "over union, averaged over the classes. The number after + is the frames ahead."
        return Column(f"mIoU +{name.removeprefix(AHEAD)}", "mIoU", meaning, "higher")
    if name in _SCORES:
        better = "lower" if name in LOWER_IS_BETTER else "higher"
        return Column(HEADINGS[name], HEADINGS[name], _SCORES[name], better)
    heading, meaning = _OTHER_COLUMNS[name]
    return Column(heading, heading, meaning)


def curve(name: str) -> tuple[str, str]:
    """Returns the title and the meaning of a training curve."""
    score = name.removeprefix("validation_")
    if score != name and (score in _SCORES or score.startswith(AHEAD)):
        said = column(score)
        where = "It is measured on a few validation clips, so it differs from the tables."
        meaning = f"{said.meaning} {said.better.capitalize()} is better. {where}"
        return f"Validation {said.heading}", meaning
    usual = "One of the losses, or another figure that the model logs."
    return name.replace("_", " ").capitalize(), _CURVES.get(name, usual)


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}"


def origin(name: str) -> str:
    """Returns the words that follow "videos of"."""
    return (ORIGINS | {"frames": "this study's own"}).get(name, name)


def extent(scores: Scores) -> str:
    """Says how much was scored, and at what size."""
    protocol, amount = scores.protocol, ""
    if tracking := scores.tracking:
        objects = counted(tracking.overall["objects"] or 0, "object")
        length = f" of {protocol.frames} frames" if protocol else ""
        amount = (
            f"{counted(tracking.windows, 'clip')}{length} with {objects} (counted clip by clip)"
        )
    elif videos := scores.videos:
        amount = f"{counted(videos.frames, 'frame')} in {counted(videos.videos, 'whole video')}"
    elif forecast := scores.forecast:
        amount = f"maps with {sum(map(any, forecast.confusion[max(forecast.confusion)]))} classes"
        amount += f", from {counted(protocol.context or 0, 'past map')}" if protocol else ""
    if not protocol:
        return amount
    height, width = protocol.size
    return f"{amount}, at {width} by {height} pixels and {protocol.fps:g} frames a second"


def conditions(run: Run) -> tuple[str, ...]:
    """Returns what two runs must share for their scores to be compared."""
    played = {"videos": "Played forwards", "backwards": "Played backwards"}
    swept = [_setting(*each) for each in run.swept.items() if each[0].startswith(_OF_DATA)]
    return run.dataset, played.get(run.scores.variant.protocol, ""), *swept, extent(run.scores)


def differences(run: Run) -> list[str]:
    """Returns what tells a run's line from others of the same model."""
    variant = run.scores.variant
    said = [f"{variant.noise_cm:g} cm of LiDAR noise in training"] * bool(variant.noise_cm)
    said += [f"{variant.points_percent:g} % of LiDAR points in training"] * (
        variant.points_percent != 100
    )
    said += [f"{variant.class_order} reordering of classes"] * (variant.class_order != "original")
    swept = (_setting(*each) for each in run.swept.items() if not each[0].startswith(_OF_DATA))
    return [*said, *filter(None, swept)]


def label(run: Run, with_seed: bool = False) -> str:
    said = ", ".join(differences(run) + [f"seed {run.scores.variant.seed}"] * with_seed)
    return f"{run.scores.model} ({said})" if said else run.scores.model


def _setting(name: str, value: str) -> str:
    return f"{name} = {value}" if value else ""


def baseline_of(run: Run, params: Params) -> str:
    """Returns the baseline or function that an untrained run's row stands for."""
    model = params.row(run.scores.variant.row).model
    return str(model.get("baseline", model.get("tracker", run.scores.variant.row)))


def describe(run: Run, params: Params) -> str:
    """Says what a run's tracker or forecaster is, and what it learned from."""
    if run.imported:
        return "It was scored outside this study, on the same data and by the same protocol."
    if (learning := run.scores.learning) is None:
        if (name := baseline_of(run, params)) in _BASELINES:
            return f"{_BASELINES[name]} It learns nothing."
        if run.scores.code:
            return f"A function of this study's own, in {', '.join(run.scores.code)}."
        return "A baseline, which this study did not train."
    preset = learning.settings.get("model.preset")
    said = [_PRESETS.get(preset, f"The model {preset}.") if preset else "A trained model."]
    if learning.settings.get("run.started_from"):
        said.append("It starts from the weights of another run.")
    elif not learning.steps:
        said.append("It is not trained.")
    said += _training(learning.settings) if learning.steps else []
    changed = [name for name in params.row(run.scores.variant.row).model if name != "preset"]
    presets = [params.row(row).model.get("preset") for row in params.section("rows")]
    if changed and presets.count(preset) > 1:
        said.append(f"It departs from {preset} in: {', '.join(changed)}.")
    return " ".join(said)


def _training(settings: Mapping[str, Any]) -> list[str]:
    """Returns the sentences that tell a model's ablations apart."""
    without = settings.get("train.without_targets", ())
    targets = settings.get("model.decoder.targets", [settings.get("model.target")])
    predicted = " and ".join(_TARGETS[t] for t in targets if t in _TARGETS and t not in without)
    has_lidar = settings.get("model.lidar") and "depth" not in without
    from_boxes = "model.lidar" in settings or settings.get("model.decoder", True) is None
    sentences = {
        f"It learns masks by predicting {predicted}.": predicted,
        f"It learns from every frame's boxes{' and LiDAR' * bool(has_lidar)}.": from_boxes,
        "It sees no video.": settings.get("model.encoder", True) is None,
        "It is given no boxes.": settings.get("model.init") == "learned",
        "It has our anchors, which keep each mask near its box.": settings.get("model.anchored"),
    }
    return [sentence for sentence, applies in sentences.items() if applies]
