"""Finding a preset by its name, whether ours or a user's own."""

from pathlib import Path

from savipp_core.errors import SavippError
from savipp_core.user_code import UserCode, is_address
from savipp_model.families.registry import PRESETS
from savipp_model.interface import Preset


def code_of(preset: str, folder: Path | None = None) -> UserCode | None:
    return UserCode.at(preset, folder or Path.cwd()) if is_address(preset) else None


def preset_named(name: str, folder: Path | None = None) -> Preset:
    """A user's module is sought in `folder`, which is by default the working directory."""
    if code := code_of(name, folder):
        return code.load(Preset, "Preset")
    if name not in PRESETS:
        raise SavippError(
            f"'{name}' is neither a preset, nor a row whose model.preset names one, nor "
            f"MODULE:PRESET. The presets are {', '.join(PRESETS)}."
        )
    return PRESETS[name]


def check_apart(preset: str, run: str) -> None:
    """Refuses a user's model whose code lies in the run's folder, which may be a stranger's."""
    if code := code_of(preset):
        for path in code.files().values():
            if path.resolve().is_relative_to(Path(run).resolve()):
                raise SavippError(
                    f"{path} is inside the run's folder, and savipp never runs code from there. "
                    "Keep the model's code in your workspace, and the run in a folder of its own."
                )
        if not code.api_used():
            raise SavippError(f"{preset} imports nothing from savipp, so it is no preset")
