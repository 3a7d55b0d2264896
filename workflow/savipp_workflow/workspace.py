"""The folder that holds studies: a checkout of savipp, or one that `savipp init` made."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from savipp_core.code_identity import PACKAGES
from savipp_core.errors import SavippError
from savipp_core.hashing import package_folder
from savipp_core.params import Record, read_params
from savipp_workflow import frozen

# By package. A workspace has links at these paths, to the installed packages.
LINKS = PACKAGES | {"savipp": "out/code/savipp"}


class StudyParams(Record, frozen=True):
    name: str = "study"  # of the one at the root; the others are named by their folders
    title: str = "Results"
    featured: str | None = None  # the run that the report shows; by default the first trained
    compared: tuple[str, ...] | None = None  # the runs beside it in Figure 5
    share_frames: bool = False  # let `dvc push` upload outputs that hold a real dataset's frames


@dataclass(frozen=True)
class Workspace:
    root: Path

    @staticmethod
    def around_here() -> "Workspace":
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / ".dvc").is_dir():
                return Workspace(folder)
        raise SavippError("This folder is in no workspace. `savipp init DIR` makes one.")

    def studies(self) -> dict[str, Path]:
        """Returns each one's params file.

        The one at the root, which `dvc repro` runs, comes first.
        """
        nested = {
            path.parent.name: path for path in sorted(self.root.glob("studies/*/params.yaml"))
        }
        if not (main := self.root / "params.yaml").is_file():
            return nested
        name = read_params(main).load(StudyParams, "study").name
        if name in nested:
            raise SavippError(f"{main} and {nested[name]} are both the study '{name}'")
        return {name: main} | nested

    def study(self, name: str | None) -> tuple[str, Path]:
        studies = self.studies()
        name = name or next(iter(studies), "")
        if name not in studies:
            raise SavippError(f"There is no study '{name}'. Choose from {', '.join(studies)}.")
        return name, studies[name]

    @property
    def is_checkout(self) -> bool:
        code = self.root / PACKAGES["savipp_core"]
        return code.is_dir() and not code.is_symlink()

    def freeze(self) -> None:
        """Starts this command again from a copy of the code, unless it runs from one."""
        if not frozen.is_running():
            command = [sys.executable, "-P", "-m", "savipp", *sys.argv[1:]]
            os.execve(sys.executable, command, frozen.environment(self.packages()))

    def packages(self) -> dict[str, Path]:
        """Returns the code that stages run: a checkout's own, even if another is installed."""
        if self.is_checkout and not frozen.is_running():
            return {package: self.root / folder for package, folder in PACKAGES.items()}
        return {package: package_folder(package) for package in PACKAGES}
