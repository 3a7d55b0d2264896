"""A study's stages as DVC recorded them, beside the files as they are now."""

import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from dvc.dependency import ParamsDependency
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.tree import Tree

from savipp_core.errors import SavippError
from savipp_evaluation.records.provenance import Provenance, read_provenance

Stage = Any  # DVC's classes carry no types
Entry = Any  # a stage's dependency or output


class Pipeline:
    def __init__(self, study: str) -> None:
        self.study = study
        try:
            self._repo = Repo()
            self.root = Path(self._repo.root_dir)
            folder = self.root if study == "demo" else self.root / "studies" / study
            if not (folder / "dvc.yaml").is_file():
                raise SavippError(f"There is no study '{study}': {folder / 'dvc.yaml'} is missing")
            self.stages: list[Stage] = self._repo.stage.load_file(str(folder / "dvc.yaml"))
        except DvcException as error:
            raise SavippError(str(error)) from None
        self.params, self.results = folder / "params.yaml", self.root / "results" / study
        self._md5 = functools.cache(_md5)

    def stage(self, name: str) -> Stage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        raise SavippError(
            f"The {self.study} study has no stage '{name}'. `savipp audit` lists them."
        )

    def maker_of(self, path: Path) -> Stage | None:
        return next((s for s in self.stages if any(map(path.is_relative_to, outputs(s)))), None)

    def short(self, path: Path | str) -> str:
        return str(path).replace(f"{self.root}{os.sep}", "")

    def provenance(self, stage: Stage, root: Path | None = None) -> Provenance | None:
        files = [
            (root or self.root) / self.short(path) for path in outputs(stage) if is_provenance(path)
        ]
        try:
            return read_provenance(files[0]) if files else None
        except (SavippError, FileNotFoundError):
            return None  # the check of the stage's outputs reports it

    def hash_now(self, path: Path) -> str:
        """DVC's hash, from the bytes. DVC itself trusts a file's unchanged time and size."""
        if not path.is_dir():
            return self._md5(path)
        listing = [
            {"md5": md5, "relpath": name} for name, md5 in sorted(self.listing(path).items())
        ]
        return hashlib.md5(json.dumps(listing, sort_keys=True).encode()).hexdigest() + ".dir"

    def listing(self, folder: Path) -> dict[str, str]:
        files = map(Path, self._repo.dvcignore.find(self._repo.fs, str(folder)))
        return {file.relative_to(folder).as_posix(): self._md5(file) for file in files}

    def recorded_listing(self, entry: Entry) -> dict[str, str] | None:
        """A folder's files when it was recorded, if DVC's cache still has the list."""
        try:
            tree = Tree.load(self._repo.cache.local, entry.hash_info)
        except FileNotFoundError:
            return None
        return {"/".join(key): hashed.value for key, _, hashed in tree}


def inputs(stage: Stage) -> list[Entry]:
    """Its local dependencies. Files in a bucket are checked through the manifests."""
    return [
        dep
        for dep in stage.deps
        if not isinstance(dep, ParamsDependency) and dep.protocol == "local"
    ]


def outputs(stage: Stage) -> list[Path]:
    return [Path(out.fs_path) for out in stage.outs]


def is_provenance(path: Path) -> bool:
    return path.name.endswith(".provenance.json")


def _md5(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "md5").hexdigest()
