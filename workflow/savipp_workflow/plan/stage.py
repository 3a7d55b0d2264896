"""One stage of a study: a savipp command, with what it reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template
from typing import Any, NamedTuple

from savipp_core.code_identity import Code, Sources
from savipp_core.hashing import json_digest
from savipp_core.user_code import UserCode

DATA_PATH = "${data.path}"  # left for DVC to fill in, so that moving the data changes no plan


class Output(NamedTuple):
    path: str
    in_git: bool = False  # or else in DVC's cache
    kept: bool = False  # DVC leaves it in place for the stage to reuse
    private: bool = False  # `dvc push` leaves it out
    is_metrics: bool = False


class Identity(NamedTuple):
    """What a stage's results depend on, apart from its input files."""

    settings: dict[str, Any]
    code: dict[str, str]
    digest: str


@dataclass(frozen=True, eq=False)
class Stage:
    """Its texts are templates, which the stages of a group share. `values` fill them in.

    Paths start at the workspace's root.
    """

    group: str
    key: str  # empty if it is alone
    arguments: tuple[str, ...]  # of the savipp command, in lines
    inputs: tuple[str, ...]
    outputs: tuple[Output, ...]
    provenance: str
    code: Code
    settings: dict[str, Any]
    values: Mapping[str, str] = field(default_factory=dict)
    # A JSON file of an earlier stage, and its one key that matters to this stage.
    follows: tuple[str, str] | None = None
    redone_with: tuple["Stage", ...] = ()  # stages whose identity is part of this one's
    always: bool = False
    user_code: tuple[UserCode, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.group}@{self.key}" if self.key else self.group

    @property
    def command(self) -> str:
        return self.arguments[0].split()[0]

    def fill(self, template: str) -> str:
        return Template(template).safe_substitute(self.values, key=self.key)

    def digests(self, sources: Sources) -> dict[str, str]:
        """Returns a digest of each module's code that it uses."""
        return sources.digests_with(self.code, self.user_code)

    def identity(self, sources: Sources) -> Identity:
        code = self.digests(sources)
        earlier = [stage.identity(sources).digest for stage in self.redone_with]
        return Identity(self.settings, code, json_digest([self.settings, code, earlier]))
