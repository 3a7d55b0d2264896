"""A study's datasets, from the `data` section of its params file."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic import Field

from savipp_core.errors import SavippError
from savipp_core.params import Params, Record, given, validate
from savipp_core.user_code import is_address
from savipp_workflow.plan.names import in_name, plain, within

SPLITS = ("training", "validation")


class Split(NamedTuple):
    name: str
    input: str  # what prepare is given, under the data's folder
    settings: Mapping[str, Any] = {}
    expected_videos: int | None = None


@dataclass(frozen=True)
class Data:
    """A dataset's splits, and how they are made. Runs train on the first and score the last."""

    name: str  # empty if the study has no other
    source: str
    splits: tuple[Split, ...] = tuple(Split(name, name) for name in SPLITS)
    folder: str = ""  # of its files, under data.path or the simulator's output
    simulated: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # of simulate and prepare
    is_part: bool = False  # some splits of another dataset, made again for scoring
    swept: Mapping[str, Any] = field(default_factory=dict)  # those that a sweep has varied

    def varied(self, settings: Mapping[str, Any]) -> "Data":
        swept = within(settings, "simulate", "prepare")
        if within(swept, "simulate") and not self.simulated:
            raise SavippError(f"A sweep sets {next(iter(swept))}, and this data is not simulated")
        return replace(self, settings={**self.settings, **swept}, swept=swept)

    def variant(self, *sections: str) -> str:
        parts = [in_name(*each) for each in within(self.swept, *sections).items()]
        return "-".join(parts + ["scored"] * (self.is_part and "prepare" in sections))


class Simulated(Record, frozen=True):
    """Streets, and on request a sharper copy of them and scenes of blocks."""

    source: Literal["simulated"] = "simulated"
    high_resolution: str | None = None
    blocks: tuple[str, ...] = ()
    block_size: str | None = None
    block_scenes: dict[str, int] = Field(default_factory=dict)  # settings of simulate

    def datasets(self, params: Params) -> Iterator[Data]:
        street = "street" if self.high_resolution or self.blocks else ""
        is_street = params.section("simulate").get("scenes", "street") == "street"
        names = (*SPLITS, "test") if params.section("simulate").get("test_scenes") else SPLITS
        made = functools.partial(Data, splits=tuple(Split(s, s) for s in names), simulated=True)
        yield made(street, "waymo" if is_street else "movi", folder=street)
        if self.high_resolution:
            settings = {"prepare.size": self.high_resolution}
            yield made("street_hr", "waymo", folder=street, settings=settings)
        counts = {f"simulate.{k}": v for k, v in self.block_scenes.items()}
        for scenes in self.blocks:
            chosen = given(**{"simulate.scenes": scenes, "prepare.size": self.block_size})
            yield made(scenes, "movi", folder=scenes, settings=chosen | counts)


class Waymo(Record, frozen=True):
    source: Literal["waymo"] = "waymo"
    path: str  # holds training/ and validation/
    training_segments: int | None = None  # another count is noted
    validation_segments: int | None = None
    sizes: tuple[str, ...] = ()  # a dataset for each

    def datasets(self, params: Params) -> Iterator[Data]:
        counts = self.training_segments, self.validation_segments
        splits = tuple(Split(name, name, {}, n) for name, n in zip(SPLITS, counts, strict=True))
        for size in self.sizes or [""]:
            settings = {"prepare.size": size} if size else {}
            yield Data(size, "waymo", splits, settings=settings)


class Movi(Record, frozen=True):
    source: Literal["movi"] = "movi"
    path: str  # holds VARIANT/VERSION/
    version: str = Field(default="128x128/1.0.0", pattern=r"^\w[\w./-]*$")
    variants: tuple[str, ...]

    def datasets(self, params: Params) -> Iterator[Data]:
        for name in self.variants:
            splits = tuple(Split(s, f"{name}-{s}.tfrecord-*") for s in ("train", "validation"))
            yield Data(name, "movi", splits, folder=f"{name}/{self.version}")


class LabelMaps(Record, frozen=True):
    source: Literal["labelmaps"] = "labelmaps"
    path: str
    training_frames: str  # START:STOP of each sequence
    validation_frames: str

    def datasets(self, params: Params) -> Iterator[Data]:
        ranges = zip(SPLITS, (self.training_frames, self.validation_frames), strict=True)
        splits = tuple(Split(name, "", {"prepare.frames": frames}) for name, frames in ranges)
        yield Data("", "labelmaps", splits)


class Kitti(Record, frozen=True):
    source: Literal["kitti"] = "kitti"
    path: str  # holds training/ and instances_txt/
    training: tuple[str | int, ...] = Field(min_length=1)  # sequences, as NAME or NAME=START:STOP
    validation: tuple[str | int, ...] = Field(min_length=1)

    def datasets(self, params: Params) -> Iterator[Data]:
        yield Data("", "kitti", _of_sequences(self.training, self.validation))


class Frames(Record, frozen=True):
    source: str = "frames"  # or a user's own, MODULE:SOURCE
    path: str  # holds training/ and validation/, unless their videos are named here
    training: tuple[str | int, ...] = ()  # as NAME or NAME=START:STOP
    validation: tuple[str | int, ...] = ()

    def datasets(self, params: Params) -> Iterator[Data]:
        if self.training and not self.validation:
            raise SavippError("data.training names videos, so data.validation must too")
        splits = _of_sequences(self.training, self.validation)
        yield Data("", self.source, splits) if splits else Data("", self.source)


def _of_sequences(*chosen: Sequence[str | int]) -> tuple[Split, ...]:
    named = ((split, list(map(str, names))) for split, names in zip(SPLITS, chosen, strict=True))
    return tuple(Split(split, "", {"prepare.sequences": names}) for split, names in named if names)


_LAYOUTS = {
    layout.model_fields["source"].default: layout
    for layout in (Simulated, Waymo, Movi, LabelMaps, Kitti, Frames)
}


def datasets_of(params: Params) -> dict[str, Data]:
    section = params.section("data")
    source = str(section.get("source") or "simulated")
    source = source if is_address(source) else source.lower()
    if not (kind := Frames if is_address(source) else _LAYOUTS.get(source)):
        raise SavippError(
            f"data.source must be one of {', '.join(_LAYOUTS)} or MODULE:SOURCE, and is '{source}'"
        )
    layout: Any = validate(kind, section | {"source": source}, "data")
    datasets = layout.datasets(params)
    return {data.name and plain(data.name, "The dataset"): data for data in datasets}
