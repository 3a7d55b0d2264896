"""The stages that make a dataset and check it."""

import posixpath
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from savipp_core.code_identity import Code
from savipp_core.manifest import DATA_PATH
from savipp_core.params import dotted
from savipp_core.user_code import UserCode, is_address
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.datasets import Data, Split
from savipp_workflow.plan.names import appended, as_flags, within
from savipp_workflow.plan.places import Places
from savipp_workflow.plan.stage import Output, Stage


@dataclass(frozen=True)
class DataStages:
    places: Places
    data: Data

    @property
    def shards(self) -> str:
        """It holds every split."""
        return self._folder("shards", self.data.variant("simulate", "prepare"), self.data.name)

    def split(self, number: int) -> str:
        return f"{self.shards}/{self.data.splits[number].name}"

    def stages(self) -> list[Stage]:
        """The last is the one that training waits for."""
        return [*self._simulate(), *map(self._prepare, self.data.splits), *self._checks()]

    @property
    def _raw(self) -> str:
        return self._folder("raw", self.data.variant("simulate"), self.data.folder)

    def _folder(self, kind: str, variant: str, name: str) -> str:
        return _joined("/", self.places.out, _joined("-", kind, variant), name)

    def _settings(self, section: str, split: Split | None = None) -> tuple[str, dict]:
        """Returns the flags that set the dataset's own, and all of them."""
        own = within({**self.data.settings, **(split.settings if split else {})}, section)
        return appended(as_flags(own)), dotted(
            {section: self.places.params.varied(own).section(section)}
        )

    def _record(self, group: str, key: str) -> str:
        return f"{self.places.results}/data/{group}{'-$key' if key else ''}"

    def _simulate(self) -> Iterator[Stage]:
        if not self.data.simulated:
            return
        variant = self.data.variant("simulate")
        group, key = _group("simulate", variant), _joined("-", self.data.folder, variant)
        flags, settings = self._settings("simulate")
        yield Stage(
            group,
            key,
            arguments=(f"simulate {self.places.params_flag}$flags --out $raw",),
            inputs=(),
            outputs=(Output("$raw"),),
            provenance=f"{self._record(group, key)}.provenance.json",
            code=Code((ENTRIES["simulate"],)),
            settings=settings,
            values={"raw": self._raw, "flags": flags},
        )

    def _prepare(self, split: Split) -> Stage:
        data, variant = self.data, self.data.variant("simulate", "prepare")
        group, key = _group("prepare", variant), _joined("-", data.name, variant, split.name)
        # A real dataset's path is the user's text, so it stays out of the shell.
        given = "$raw/$split" if data.simulated else "$input --under-data-path"
        under = posixpath.normpath(posixpath.join(data.folder, split.input))
        flags, settings = self._settings("prepare", split)
        return Stage(
            group,
            key,
            arguments=(
                f"prepare $source {given} {self.places.params_flag}$flags",
                "--out $shards/$split --replace",
            ),
            inputs=("$raw",) * data.simulated,
            reads=(DATA_PATH,) * (not data.simulated),
            # A rerun keeps the shards whose input, settings and code are unchanged.
            outputs=(Output("$shards/$split", kept=True, private=self.places.is_private(data)),),
            provenance=f"{self._record(group, key)}.provenance.json",
            code=Code((ENTRIES["prepare"],), (data.source,)),
            settings=settings,
            user_code=(UserCode.at(data.source, self.places.root),)
            if is_address(data.source)
            else (),
            reuses="$shards/$split",
            bucket=settings.get("prepare.bucket"),
            values={
                "source": data.source,
                "input": shlex.quote(under),
                "split": split.name,
                "flags": flags,
                "raw": self._raw,
                "shards": self.shards,
            },
        )

    def _checks(self) -> Iterator[Stage]:
        params = self.places.params
        verifies = self.data.source == "waymo" and "verify" in params.sections
        in_bucket = bool(params.varied(self.data.settings).section("prepare").get("bucket"))
        expected = [split.expected_videos for split in self.data.splits]
        check = None
        if not verifies or in_bucket or all(expected):
            flags = " ".join(f"--expect {count}" for count in expected if all(expected))
            # DVC cannot see shards that are in a bucket, so then they are checked every time.
            yield (check := self._check("check", flags, {}, always=in_bucket))
        if verifies:
            settings = dotted({"verify": params.section("verify")})
            yield self._check("verify", self.places.params_flag, settings, after=check)

    def _check(
        self,
        command: str,
        flags: str,
        settings: dict,
        always: bool = False,
        after: Stage | None = None,
    ) -> Stage:
        variant = self.data.variant("simulate", "prepare")
        group, key = (
            _group(command, variant) + "_scored" * self.data.is_part,
            _joined("-", self.data.name, variant),
        )
        record, simulated = self._record(group, key), self.data.simulated
        folders = " ".join(f"$shards/{split.name}" for split in self.data.splits)
        return Stage(
            group,
            key,
            arguments=(
                f"{command} {folders}",
                f"{flags} --out {record}.json",
            ),
            inputs=("$shards", "$raw") if command == "verify" and simulated else ("$shards",),
            reads=(DATA_PATH,) * (command == "verify" and not simulated),
            outputs=(Output(f"{record}.json"),),
            provenance=f"{record}.provenance.json",
            code=Code((ENTRIES[command],)),
            settings=settings,
            values={"shards": self.shards, "raw": self._raw},
            follows=(after.provenance, "stage") if after else None,
            always=always,
        )


def _group(command: str, variant: str) -> str:
    return f"{command}_swept" if variant else command


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))
