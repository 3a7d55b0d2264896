"""The folder that holds studies: a checkout of savipp, or one that `savipp init` made."""

import os
from dataclasses import dataclass
from pathlib import Path

from savipp_core.code_identity import SOURCE_ROOTS, Sources
from savipp_core.errors import SavippError
from savipp_core.hashing import package_folder
from savipp_core.params import Record, read_params

# By package. A workspace has links at these paths, to the installed packages.
CODE_FOLDERS = {
    package: f"{root}/{package}"
    for package, root in (SOURCE_ROOTS | {"savipp_workflow": "workflow"}).items()
}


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
        code = self.root / CODE_FOLDERS["savipp_core"]
        return code.is_dir() and not code.is_symlink()

    def sources(self) -> Sources:
        if not self.is_checkout:
            return Sources()
        return Sources({package: self.root / CODE_FOLDERS[package] for package in SOURCE_ROOTS})

    def environment(self) -> dict[str, str] | None:
        """Returns what makes Python run this checkout's code, if the installed savipp is another.

        That is so in a second clone, and in the copy that `dvc exp run --temp` works in.
        """
        own = self.root / CODE_FOLDERS["savipp_core"]
        if not self.is_checkout or own.samefile(package_folder("savipp_core")):
            return None
        roots = [self.root, *((self.root / folder).parent for folder in CODE_FOLDERS.values())]
        paths = [*map(str, roots), *filter(None, [os.environ.get("PYTHONPATH")])]
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
