"""A study's dvc.yaml, and the files that tell DVC each stage's identity."""

import io
import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import FoldedScalarString

from savipp_core import outputs
from savipp_core.code_identity import PACKAGES
from savipp_core.errors import SavippError
from savipp_core.params import parse_yaml
from savipp_workflow.plan.places import RECIPE, RUNS
from savipp_workflow.plan.stage import Identity, Output, Stage
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import LINKS

PLAN_STAGE = "plan"
LINKED = "out/code/linked"  # its absence has DVC link a workspace's code again
_STAGE_COMMAND = "savipp --stage "
_LINK_COMMAND = "savipp init . --links"
_PLOTS = ("noise", "miou", "loss")
_HEADER = """\
# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.
"""


def pipeline_path(plan: Plan) -> Path:
    return plan.params_file.with_name("dvc.yaml")


def sync(plan: Plan) -> bool:
    """Returns whether dvc.yaml changed. One that we did not write is kept beside the new one."""
    path, text = pipeline_path(plan), pipeline_text(plan)
    old = path.read_bytes() if path.is_file() else b""
    files = {path: text.encode()}
    old = old.replace(b"\r\n", b"\n")
    if old and not old.startswith(_HEADER[:26].encode()):
        backup = path.with_suffix(".yaml.orig")
        outputs.check_replaceable([backup], lambda kept: kept.read_bytes() == old)
        files = {backup: old} | files
    if changed := not _says_the_same(old.decode(errors="replace"), text):
        outputs.write_files(files)
    write_identities(plan)
    return changed


def check_in_step(plan: Plan) -> None:
    path = pipeline_path(plan)
    if not (path.is_file() and _says_the_same(path.read_text("utf-8"), pipeline_text(plan))):
        raise SavippError(
            f"{plan.places.params_file} asks for other stages than its dvc.yaml has. "
            f"Run `savipp sync {plan.name}`."
        )


def write_identities(plan: Plan) -> None:
    lock = pipeline_path(plan).with_suffix(".lock")
    locked = lock.read_text("utf-8") if lock.is_file() else ""
    for stage in plan.stages:
        identity, ran = plan.identity(stage), plan.provenance(stage)
        # After `dvc commit`, the lock may claim an identity that the stage never ran with.
        is_belied = ran and ran.identity != identity.digest and identity.digest in locked
        write_identity(plan, stage, identity, {"ran": ran.identity} if ran and is_belied else {})


def write_identity(
    plan: Plan, stage: Stage, identity: Identity, remark: Mapping[str, Any] | None = None
) -> None:
    # As a key, the digest is compared by DVC without becoming a column of `dvc exp show`.
    record = {"identity": {identity.digest: remark or {}}} | identity._asdict()
    text = json.dumps(record, indent=1).encode() + b"\n"
    path = plan.file(stage, identity_file(plan, stage))
    if not (path.is_file() and path.read_bytes() == text):
        outputs.write_files({path: text})


def identity_file(plan: Plan, stage: Stage) -> str:
    return f"{plan.places.identities}/{_name(stage)}.json"


def command_of(plan: Plan, stage: Stage) -> list[str]:
    """Returns the command as lines of a template."""
    return [f"{_STAGE_COMMAND}{plan.name}:{_name(stage)}", *stage.arguments]


def outputs_of(stage: Stage) -> list[Output]:
    """Includes its provenance, which is kept as its other outputs are."""
    in_git, kept = any(o.in_git for o in stage.outputs), any(o.kept for o in stage.outputs)
    return [*stage.outputs, Output(stage.provenance, in_git=in_git, kept=kept)]


def pipeline_text(plan: Plan) -> str:
    groups = defaultdict(list)
    for stage in plan.stages:
        groups[stage.group].append(stage)
    up = posixpath.relpath(".", posixpath.dirname(plan.places.params_file) or ".")
    wdir = {} if up == "." else {"wdir": up}
    stages = _first_stages(plan, wdir)
    stages |= {name: _group(plan, members, wdir) for name, members in groups.items()}
    document = CommentedMap(stages=CommentedMap(stages))
    results = posixpath.normpath(f"{up}/{plan.places.results}")
    if wdir:  # DVC shows the whole of the root's params file unasked
        document["params"] = [f"{results}/{RECIPE}"]
    document["plots"] = _plots(plan, results)
    _add_users_own(plan, document)
    for mapping in (document, document["stages"]):
        for key in list(mapping)[1:]:
            mapping.yaml_set_comment_before_after_key(key, before="\n")
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1000
    yaml.representer.ignore_aliases = lambda *_: True
    yaml.dump(document, text := io.StringIO())
    return f"{_HEADER}\n{text.getvalue()}"


def _says_the_same(first: str, second: str) -> bool:
    """`dvc stage add` lays the whole file out in its own way."""
    return first == second or parse_yaml(first, "dvc.yaml") == parse_yaml(second, "dvc.yaml")


def _add_users_own(plan: Plan, document: CommentedMap) -> None:
    """Adds the stages, plots and other entries that a user has put into the present file."""
    path = pipeline_path(plan)
    if not (path.is_file() and path.read_bytes().startswith(_HEADER[:26].encode())):
        return
    present = parse_yaml(path, str(path)) or {}
    studies = {plan.name}  # and its earlier name, if it was renamed
    for name, stage in present.pop("stages", {}).items():
        command = str(stage.get("do", stage).get("cmd"))
        if command.startswith(_STAGE_COMMAND):
            studies.add(command.removeprefix(_STAGE_COMMAND).partition(":")[0])
        elif command != _LINK_COMMAND:
            if name in document["stages"]:
                raise SavippError(f"savipp needs the name of your stage '{name}' in {path}")
            document["stages"][name] = stage
    plots = {f"{study}_{name}" for study in studies for name in _PLOTS}
    recipes = tuple(f"results/{study}/{RECIPE}" for study in studies)

    def is_ours(entry: str | dict[str, Any]) -> bool:
        return entry.endswith(recipes) if isinstance(entry, str) else entry.keys() <= plots

    for key, entries in present.items():
        if key not in document:
            document[key] = entries
        else:
            document[key] += [entry for entry in entries if not is_ours(entry)]


def _name(stage: Stage) -> str:
    return f"{stage.group}@$key" if stage.key else stage.group


def _first_stages(plan: Plan, wdir: Mapping[str, str]) -> dict[str, Any]:
    code = PACKAGES if plan.workspace.is_checkout else LINKS
    inputs = [plan.places.params_file, *code.values()]
    stages: dict[str, Any] = {}
    if not plan.workspace.is_checkout:
        # Git ignores the links, so a clone and the copy of `dvc exp run --temp` start without them.
        inputs.append(LINKED)
        if not wdir:
            stages["link"] = {
                "cmd": _LINK_COMMAND,
                "outs": [_inline(LINKED, cache=False)],
            }
    command = f"{_STAGE_COMMAND}{plan.name}:{PLAN_STAGE} sync {plan.name} --check"
    # DVC's cache of runs would bring old identities back, whatever the stages have recorded since.
    identities = [_inline(plan.places.identities, cache=False)]
    stages[PLAN_STAGE] = {**wdir, "cmd": command, "deps": inputs, "outs": identities}
    # A user's code may read anything, and DVC does not see through links among the data.
    if any(stage.user_code or stage.reads for stage in plan.stages):
        stages[PLAN_STAGE]["always_changed"] = True
    return stages


def _group(plan: Plan, stages: Sequence[Stage], wdir: Mapping[str, str]) -> dict[str, Any]:
    """Returns one definition, in which only the values that differ between the stages are
    variables."""
    first = stages[0]
    used = Template(json.dumps(_body(plan, first, str))).get_identifiers()
    varying = [n for n in first.values if n in used and len({s.values[n] for s in stages}) > 1]
    as_key = [name for name in varying if all(s.values[name] == s.key for s in stages)]
    listed = [name for name in varying if name not in as_key]
    values = {name: _escaped(value) for name, value in first.values.items()}
    values |= {name: f"${{item.{name}}}" for name in listed}
    values |= dict.fromkeys([*as_key, "key"], "${key}")
    body = {**wdir, **_body(plan, first, lambda text: Template(text).safe_substitute(values))}
    if not first.key:
        return body
    items = {
        stage.key: _flow(CommentedMap({name: _escaped(stage.values[name]) for name in listed}))
        for stage in stages
    }
    return {"foreach": items, "do": body}


def _body(plan: Plan, stage: Stage, fill: Callable[[str], str]) -> dict[str, Any]:
    followed = [(identity_file(plan, stage), "identity"), *filter(None, [stage.follows])]
    files = outputs_of(stage)
    body = {
        "cmd": _folded([fill(line) for line in command_of(plan, stage)]),
        "always_changed": stage.always,
        "deps": [fill(path) for path in stage.inputs],
        "params": [{fill(path): _flow(CommentedSeq([key]))} for path, key in followed],
        "outs": [_output(each, fill) for each in files if not each.is_metrics],
        "metrics": [_output(each, fill) for each in files if each.is_metrics],
    }
    return {key: value for key, value in body.items() if value}


def _output(output: Output, fill: Callable[[str], str]) -> Any:
    options = [("cache", False)] * output.in_git + [("persist", True)] * output.kept
    options += [("push", False)] * output.private
    return _inline(fill(output.path), **dict(options)) if options else fill(output.path)


def _plots(plan: Plan, results: str) -> list[dict[str, Any]]:
    plots = {}
    if "tracking" in plan.headline_tables:
        scores = {f"{results}/tracking.csv": _flow(CommentedSeq(["com", "box_miou"]))}
        plots["noise"] = {"template": "scatter", "x": "noise_cm", "y": scores}
    if "forecast" in plan.headline_tables:
        plots["miou"] = {
            "template": "scatter",
            "x": "horizon",
            "y": {f"{results}/forecast.csv": "miou"},
        }
    if plan.featured:
        curve = f"{results}/{RUNS}/{plan.featured.training_name}/curves/plots/metrics/loss.tsv"
        plots["loss"] = {"x": "step", "y": {curve: "loss"}}
    return [{f"{plan.name}_{name}": plot} for name, plot in plots.items()]


def _escaped(value: str) -> str:
    """DVC would fill in any `${...}` of a user's text."""
    return value.replace("${", "\\${")


def _inline(path: str, **options: bool) -> dict[str, Any]:
    return {path: _flow(CommentedMap(options))}


def _flow(collection: Any) -> Any:
    collection.fa.set_flow_style()
    return collection


def _folded(lines: Sequence[str]) -> FoldedScalarString:
    tidy = [line.replace("  --", " --").strip() for line in lines if line.strip()]
    text: Any = FoldedScalarString(" ".join(tidy))
    text.fold_pos = [len(" ".join(tidy[:count])) for count in range(1, len(tidy))]
    return text
