"""One stage of a study: a savipp command, with what it reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template
from typing import Any, NamedTuple

from savipp_core.code_identity import Code
from savipp_core.hashing import json_digest
from savipp_core.user_code import UserCode


class Output(NamedTuple):
    path: str
    in_git: bool = False  # or else in DVC's cache
    kept: bool = False  # DVC leaves it in place for the stage to reuse
    private: bool = False  # `dvc push` leaves it out
    is_metrics: bool = False


class Identity(NamedTuple):
    """What a stage's results depend on, apart from the files of earlier stages."""

    settings: dict[str, Any]
    code: dict[str, str]
    read: dict[str, str]  # digests of the user's data, and of what the user's code has read
    earlier: list[str | None]

    @property
    def digest(self) -> str:
        return json_digest(self)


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
    reads: tuple[str, ...] = ()  # the user's files, which it follows by content, through any links
    user_code: tuple[UserCode, ...] = ()
    reuses: str | None = None  # the folder in which it looks for finished work
    bucket: str | None = None  # the prefix under which it keeps that folder's contents

    @property
    def name(self) -> str:
        return f"{self.group}@{self.key}" if self.key else self.group

    @property
    def command(self) -> str:
        return self.arguments[0].split()[0]

    def fill(self, template: str) -> str:
        return Template(template).safe_substitute(self.values, key=self.key)
