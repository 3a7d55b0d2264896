"""The Beam graph and its options."""

import argparse
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from savipp_core.errors import SavippError
from savipp_core.machine import usable_cores
from savipp_pipelines.prepare.processes import processes_for
from savipp_pipelines.prepare.source import Unit
from savipp_pipelines.prepare.worker import PrepareJob, process

_DASK = "apache_beam.runners.dask.dask_runner"


def build(units: Sequence[Unit], job: PrepareJob, settings: Mapping[str, Any]) -> beam.Pipeline:
    try:
        pipeline = beam.Pipeline(options=PipelineOptions([], **settings))
    except ValueError as error:
        raise SavippError(f"Beam refused its options: {error}") from None
    _ = (
        pipeline
        | "List segments" >> beam.Create(list(enumerate(units)), reshuffle=False)
        # Without a break here, Dataflow fuses listing and converting onto one worker.
        | "Spread over workers" >> beam.Reshuffle()
        | "Convert" >> beam.Map(process, job)
    )
    return pipeline


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Returns the inputs, and the Beam options that were set.

    Beam itself would ignore a mistyped flag.
    """
    if any("dask" in argument.lower() and argument.startswith("--") for argument in arguments):
        importlib.import_module(_DASK)  # which registers its flags
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    try:
        parsed, inputs = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise SavippError(str(error)) from None
    if unknown := [argument for argument in inputs if argument.startswith("-")]:
        raise SavippError(f"Neither savipp nor Beam knows the flag {unknown[0].partition('=')[0]}")
    named = {
        a.dest for a in parser._actions for f in arguments if f.split("=")[0] in a.option_strings
    }
    if str(parsed.dry_run).lower() in ("false", "no", "0"):  # Beam takes any text for true
        named.discard("dry_run")
    return inputs, {name: value for name, value in vars(parsed).items() if name in named}


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    """Returns the `beam` section of a params file, as a command line."""
    flags = []
    for name, value in settings.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                flags.append(f"--{name}" if item is True else f"--{name}={item}")
    return flags


def with_runner_defaults(
    settings: Mapping[str, Any], units: Sequence[Unit]
) -> tuple[dict[str, Any], int]:
    """Returns Beam's options, and how many local processes would do a large job sooner."""
    runner = settings.get("runner", "direct").rpartition(".")[2].lower().removesuffix("runner")
    if runner == "dask":  # by default it would give 128 segments at a time to one worker
        spread = {} if "npartitions" in settings else {"partition_size": 1}
        return spread | dict(settings) | {"runner": f"{_DASK}.DaskRunner"}, 1
    if runner not in ("direct", "fnapi"):
        return dict(settings), 1
    workers = settings.get("direct_num_workers")
    if workers is None:
        workers = processes_for(units)
    elif workers < 0:
        raise SavippError(f"--direct_num_workers cannot be negative, got {workers}")
    # DirectRunner would first download another runner, Prism, and hang if it cannot.
    local = dict(settings) | {"runner": "FnApiRunner"}
    if settings.get("direct_running_mode", "in_memory") != "in_memory":
        return local | {"direct_num_workers": workers}, 1
    return local | {"direct_num_workers": 1}, workers or usable_cores()  # 0 is as in Beam
