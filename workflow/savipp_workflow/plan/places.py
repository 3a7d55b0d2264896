"""Where a study's files are, from the workspace's root."""

from dataclasses import dataclass
from pathlib import Path

from savipp_core.params import Params
from savipp_workflow.plan.datasets import Data
from savipp_workflow.workspace import StudyParams

RUNS, IMPORTED = "runs", "imported"
HEADLINE, RECIPE = "headline.json", "recipe.json"  # what `dvc exp show` compares


@dataclass(frozen=True)
class Places:
    name: str
    params_file: str
    params: Params
    root: Path

    @property
    def study(self) -> StudyParams:
        return self.params.load(StudyParams, "study")

    @property
    def out(self) -> str:
        return f"out/{self.name}"

    @property
    def results(self) -> str:
        return f"results/{self.name}"

    @property
    def identities(self) -> str:
        return f"{self.out}/plan"

    @property
    def params_flag(self) -> str:
        return f"--params {self.params_file}"

    def is_private(self, data: Data) -> bool:
        """A real dataset's terms may forbid passing its frames on."""
        return not (data.simulated or self.study.share_frames)
