"""Why a study's scores differ between two revisions, by what its stages recorded."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from savipp_core.errors import some_of
from savipp_core.manifest import DATA_PATH
from savipp_evaluation.scoring.scores import SCORES

RECORDS = "records.json"  # git's copy of a planned study's scores and provenance
# Scores and provenance, by their paths in the results folder. They may be of any format.
RecordsByPath = Mapping[str, Any]
# Each kind can bring about those that follow it.
_KINDS = ("runs", "settings", "protocol", "code", "libraries", "hardware", "data", "weights")
_FIGURES = ("tracking", "videos", "forecast")
_Cause = tuple[str, str]  # its kind, and what changed


def causes(old: RecordsByPath, new: RecordsByPath) -> list[str]:
    """Returns a line for each change, with the runs or stages that it reached."""
    found: dict[_Cause, dict[str, None]] = {}
    for cause, where in _changes(old, new):
        found.setdefault(cause, {})[where] = None
    return [
        f"{kind}: {change} ({some_of(found[kind, change], 3)})"
        for kind, change in sorted(found, key=lambda cause: _KINDS.index(cause[0]))
    ]


def _changes(old: RecordsByPath, new: RecordsByPath) -> Iterator[tuple[_Cause, str]]:
    """A stage counts only if what it makes has changed: the data, the weights or the scores."""
    changed: dict[str, set[str]] = {}  # by run whose figures differ, the kinds of its own causes
    for path in (path for path in {**old, **new} if path.endswith(f"/{SCORES}")):
        run = PurePosixPath(path).parent.name
        if path not in old or path not in new:
            yield ("runs", "added" if path in new else "removed"), run
        elif any(old[path].get(key) != new[path].get(key) for key in (*_FIGURES, "model")):
            own = list(_of_scores(old[path], new[path]))
            changed[run] = {kind for kind, _ in own}
            yield from ((cause, run) for cause in own)
    kinds = {kind for each in changed.values() for kind in each}
    for path in (path for path in old if path.endswith("provenance.json") and path in new):
        file = PurePosixPath(path)
        run = file.parent.name if path.startswith("runs/") else ""
        if run and file.name.startswith("train"):  # its scores may be under other runs' names
            counts = "weights" in (changed.get(run, ()) if f"runs/{run}/{SCORES}" in new else kinds)
        elif run:
            counts = run in changed
        else:
            counts = "data" in kinds if path.startswith("data/") else file.name.startswith("tables")
        where = run or new[path].get("stage") or path
        yield from ((cause, where) for cause in _of_stage(old[path], new[path]) if counts)


def _of_scores(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Cause]:
    protocols = (each.get("protocol") or {} for each in (old, new))
    for name, change in _differing(*protocols):
        setting = name if name in ("size", "fps") else f"evaluate.{name}"
        yield "protocol", f"{setting} {change}"
    if old["data_digest"] != new["data_digest"]:
        yield "data", "scored on other shards"
    was, now = (each.get("learning") or {} for each in (old, new))
    if was.get("training_digest") != now.get("training_digest"):
        yield "data", "trained on other shards"
    if was.get("weights_sha256") != now.get("weights_sha256"):
        yield "weights", "trained again"
    if was.get("settings") and now.get("settings"):
        yield from _of_settings(was["settings"], now["settings"])


def _of_stage(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Cause]:
    def differing(key: str) -> dict[str, str]:
        return dict(_differing(old.get(key) or {}, new.get(key) or {}))

    yield from _of_settings(old.get("settings", {}), new.get("settings", {}))
    if modules := differing("code"):
        yield "code", some_of(modules)
    for name in differing("read"):
        yield "data" if name == DATA_PATH else "code", f"the content of {name}"
    for name, change in differing("packages").items():
        if name in old["packages"] and name in new["packages"]:
            yield "libraries", f"{name} {change}"
    yield from (("hardware", f"{name} {change}") for name, change in differing("hardware").items())


def _of_settings(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Cause]:
    """Leaves out the digests and the list of runs, which the other causes cover."""
    for name, change in _differing(old, new):
        if name != "runs" and not name.startswith("run."):
            yield "protocol" if name.startswith("evaluate.") else "settings", f"{name} {change}"


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in {**old, **new}:
        if (was := old.get(name)) != (now := new.get(name)):
            yield name, f"{'unset' if was is None else was} -> {'unset' if now is None else now}"
