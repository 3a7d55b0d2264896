"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def argument(text: str, metavar: str) -> Any:
    return typer.Argument(help=text, metavar=metavar, show_default=False)


def _local(path: str | Path) -> Path:
    if "://" in str(path):
        raise typer.BadParameter("it must be a local or mounted folder")
    return Path(path)


Params = Annotated[Path | None, option("Take settings from this file. Flags override it.", "FILE")]
Data = Annotated[str, argument("A prepared dataset: a folder or a gs:// prefix.", "DATA")]
Datasets = Annotated[list[str], argument("Prepared datasets, one for each split.", "DATA...")]
RunFolder = Annotated[str, argument("A folder that `savipp train` wrote, or is writing.", "RUN")]
Results = Annotated[Path, argument("A study's results, such as results/demo.", "RESULTS")]
Out = Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR", parser=_local)]
Set = Annotated[
    list[str] | None,
    option("Override a setting, as in train.learning_rate=0.003.", "KEY=VALUE", "--set"),
]
Replace = Annotated[bool, option("Replace what another job wrote there.", None, "--replace")]
Study = Annotated[str | None, argument("A study's name. Default: the one at the root.", "[STUDY]")]
