"""A user's own tracker, model or source, named as `MODULE:NAME`: loading it, and its identity."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from savipp_core import file_reads
from savipp_core.code_identity import whole_module
from savipp_core.errors import TERMINATED, SavippError, gist
from savipp_core.hashing import file_digest

_ADDRESS = re.compile(r"(?P<module>[\w./-]+?)(\.py)?:(?P<name>[\w.]+)")
_read_on_import: dict["UserCode", list[str]] = {}
_their_folders: dict["UserCode", str] = {}  # to which their code has changed


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


class UserCode(NamedTuple):
    module: str
    name: str
    folder: Path  # where the module is sought, before the installed packages

    @staticmethod
    def at(address: str, folder: Path) -> "UserCode":
        match = _ADDRESS.fullmatch(address)
        if not match or not all(parts := re.split("[./]", match["module"].removeprefix("./"))):
            raise SavippError(
                f"'{address}' names no code. Write MODULE:NAME, as in my_module:track, "
                "for a module under the working directory or an installed one."
            )
        return UserCode(".".join(parts), match["name"], folder.absolute())

    @property
    def address(self) -> str:
        return f"{self.module}:{self.name}"

    def load(self, kind: Any, what: str) -> Any:
        """Imports the object, which must be an instance of `kind`. Messages call that `what`."""
        file_reads.watch(self.files().values())
        before = len(file_reads.read_so_far)
        if str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        with self.blamed("when it was imported"):
            found: Any = importlib.import_module(self.module)
        _read_on_import.setdefault(self, file_reads.read_so_far[before:])
        for name in self.name.split("."):
            found = getattr(found, name, None)
        if not isinstance(found, kind):
            raise SavippError(f"The module {self.module} has no {what} '{self.name}'")
        return found

    @contextmanager
    def blamed(self, when: str) -> Iterator[None]:
        """A failure of the user's code becomes one message, with the line of theirs to look at.

        If their code changes the working directory, the change holds for their code alone.
        """
        try:
            with chdir(_their_folders.get(self, os.curdir)):
                ours = os.getcwd()
                yield
                if os.getcwd() != ours:
                    _their_folders[self] = os.getcwd()
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and error.code == TERMINATED:
                raise
            theirs = {str(path) for path in self.files().values()}
            lines = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in theirs]
            where = f" at {lines[-1].filename}, line {lines[-1].lineno}" if lines else ""
            raise SavippError(
                f"{self.address} failed {when}{where}: {type(error).__name__}: {gist(error)}"
            ) from None

    def digests(self) -> dict[str, str]:
        """Returns a digest of each whole module, since its code may call things through strings."""
        return {name: _read(name, path)[0] for name, path in sorted(self.files().items())}

    def read_on_import(self) -> list[str | None]:
        """Returns a digest of each other file that importing it has read, in this process."""
        own = set(map(str, self.files().values()))
        return [file_reads.digest_of(p) for p in _read_on_import.get(self, ()) if p not in own]

    def api_used(self) -> tuple[str, ...]:
        """Returns the full names of all that it imports from savipp."""
        imported = {each for name, path in self.files().items() for each in _read(name, path)[1]}
        return tuple(sorted(name for name in imported if re.match(r"savipp(_|\.|$)", name)))

    def files(self) -> dict[str, Path]:
        """Returns the module, and all that it imports from its folder or its own package."""
        root, package = self._root(), self.module.partition(".")[0]
        files: dict[str, Path] = {}
        waiting = [self.module]
        while waiting:
            parts = waiting.pop().split(".")
            is_near = parts[0] == package or (
                root == self.folder and not parts[0].startswith("savipp")
            )
            for length in range(1, len(parts) + 1) if is_near else ():
                name = ".".join(parts[:length])
                if name not in files and (path := _file_of(name, root)):
                    files[name] = path
                    waiting += _read(name, path)[1]
        return files

    def _root(self) -> Path:
        if _file_of(self.module, self.folder):
            return self.folder
        # Only a top-level package can be found without importing anything.
        spec = importlib.util.find_spec(self.module.partition(".")[0])
        for place in (spec.submodule_search_locations or [spec.origin or ""]) if spec else ():
            if _file_of(self.module, Path(place).parent):
                return Path(place).parent
        raise SavippError(f"There is no module {self.module} in {self.folder}, nor installed")


def _file_of(module: str, root: Path) -> Path | None:
    *packages, last = module.split(".")
    folder = root.joinpath(*packages)
    options = [folder / last / "__init__.py", folder / f"{last}.py", *folder.glob(f"{last}.*.so")]
    return next((path for path in options if path.is_file()), None)


def _read(module: str, path: Path) -> tuple[str, set[str]]:
    return whole_module(module, path) if path.suffix == ".py" else (file_digest(path)[:12], set())
