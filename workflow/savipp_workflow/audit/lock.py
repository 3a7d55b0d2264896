"""A study's stages as dvc.lock recorded them, beside the files as they are now."""

import functools
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import pathspec

from savipp_core.errors import SavippError
from savipp_core.params import parse_yaml
from savipp_workflow.pipeline_file import outputs_of
from savipp_workflow.plan.stage import Stage
from savipp_workflow.plan.study import Plan


class Locked(NamedTuple):
    """Paths are as the pipeline has them, and hashes are DVC's."""

    command: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    keys: dict[str, dict[str, Any]]  # the values that it read from JSON files


class Pipeline:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.root, self.results = plan, plan.workspace.root, plan.results
        self.locked = read_lock(plan.params_file.with_name("dvc.lock"))
        self.made = {p: md5 for each in self.locked.values() for p, md5 in each.outputs.items()}
        self._md5 = functools.cache(_md5)
        ignore = self.root / ".dvcignore"
        lines = ignore.read_text("utf-8").splitlines() if ignore.is_file() else []
        self._ignored = pathspec.GitIgnoreSpec.from_lines([".git", ".hg", ".dvc/", *lines])

    def inputs(self, stage: Stage) -> list[str]:
        return [os.path.normpath(stage.fill(template)) for template in stage.inputs]

    def outputs(self, stage: Stage) -> list[str]:
        return [stage.fill(output.path) for output in outputs_of(stage)]

    @functools.cached_property
    def makers(self) -> dict[str, Stage]:
        """Returns the stage that makes each output."""
        return {path: stage for stage in self.plan.stages for path in self.outputs(stage)}

    def parts_of(self, path: str) -> list[str]:
        """Returns the outputs that make up a stage's input."""
        return [part for part in self.makers if f"{part}/".startswith(f"{path}/")]

    def is_here(self, path: str) -> bool:
        return (self.root / path).exists()

    def read(self, path: str) -> bytes | None:
        """Returns an output's bytes, or git's copy of them, if either is here."""
        if self.is_here(path):
            return (self.root / path).read_bytes()
        return self.results.recorded.get(path.removeprefix(f"{self.plan.places.results}/"))

    @functools.cached_property
    def has_remote(self) -> bool:
        configs = (path.read_text("utf-8") for path in self.root.glob(".dvc/config*"))
        return any(re.search(r"^\s*remote\s*=", text, re.M) for text in configs)

    def short(self, path: Path | str) -> str:
        return str(path).replace(f"{self.root}{os.sep}", "")

    def hash_now(self, path: Path) -> str:
        """Returns DVC's hash, from the bytes.

        DVC itself trusts a file's unchanged time and size.
        """
        if not path.is_dir():
            return self._md5(path)
        files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        listing = [
            {"md5": self._md5(file), "relpath": file.relative_to(path).as_posix()}
            for file in files
            if not (file.is_relative_to(self.root) and self._ignored.match_file(self.short(file)))
        ]
        listing.sort(key=lambda entry: entry["relpath"])
        return hashlib.md5(json.dumps(listing, sort_keys=True).encode()).hexdigest() + ".dir"


def read_lock(path: Path) -> dict[str, Locked]:
    def hashes(entries: list[dict[str, str]]) -> dict[str, str]:
        return {os.path.normpath(entry["path"]): entry.get("md5", "") for entry in entries}

    try:
        stages = parse_yaml(path, str(path))["stages"] if path.is_file() else {}
        return {
            name: Locked(
                stage["cmd"],
                hashes(stage.get("deps", [])),
                hashes(stage["outs"]),
                stage.get("params", {}),
            )
            for name, stage in stages.items()
        }
    except (KeyError, TypeError, AttributeError):
        raise SavippError(f"{path} is not a lock file of DVC 3") from None


def _md5(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "md5").hexdigest()
