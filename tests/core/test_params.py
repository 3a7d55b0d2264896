import pytest

from savipp_core.errors import SavippError
from savipp_core.params import read_params
from savipp_model.runs.settings import load_settings
from tests.commands import run, savipp


def settings(tmp_path, text, encoding="utf-8"):
    (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
    return load_settings(read_params(tmp_path / "params.yaml"), "savipp")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rate_in_exponent_form_is_a_float(tmp_path, encoding):
    assert (
        settings(tmp_path, "train:\r\n  learning_rate: 3e-4\r\n", encoding).train.learning_rate
        == 0.0003
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {lerning_rate: 1}", "unknown key 'lerning_rate'"),
        ("trian: {steps: 1}", "unknown section trian"),
        ("train: {steps: '10'}", "steps"),
        ("train: {steps: 1.5}", "steps"),
        ("train: {flip: no}", "flip"),
        ("train: {learning_rate: .nan}", "learning_rate"),
        ("train: {steps: 1, steps: 2}", "duplicate key"),
        ("train: 3", "key: value"),
        ("rows: {savipp: {model: {encoder: {mpl: 3}}}}", "unknown key 'encoder.mpl'"),
        ("rows: {savipp: {model: {init: learned}}}", "learned slots have no boxes"),
        ("rows: {savipp: {model: {preset: nope}}}", "presets"),
    ],
)
def test_unknown_keys_and_wrong_types_are_refused(tmp_path, text, message):
    with pytest.raises(SavippError, match=message):
        settings(tmp_path, text)


def test_flags_beat_the_row_which_beats_the_study(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text(
        "train: {steps: 1, frames: 2, seed: 3}\nrows: {savipp: {train: {steps: 4, frames: 5}}}"
    )
    train = load_settings(read_params(path), "savipp", steps=6).train
    assert (train.steps, train.frames, train.seed) == (6, 5, 3)


def test_set_beats_the_row_and_is_refused_for_what_the_command_does_not_read(tmp_path):
    (path := tmp_path / "params.yaml").write_text(
        "rows: {savipp: {train: {learning_rate: 1}, model: {encoder: {mlp: 3}}}}"
    )
    given = "train.learning_rate=3e-3", "model.encoder.transformer.layers=0"
    found = load_settings(read_params(path, given, ["train", "model"]), "savipp")
    encoder = found.model.encoder
    assert (found.train.learning_rate, encoder.mlp, encoder.transformer.layers) == (0.003, 3, 0)
    refusal = savipp("simulate", "--out", tmp_path, "--set", "train.steps=1", fails=True)
    assert "This command reads simulate" in refusal


def test_a_mistake_is_one_line_with_no_traceback(tmp_path):
    output = run("savipp", "inspect", tmp_path, code=1)
    assert output.splitlines() == [
        f"savipp: {tmp_path} is not a finished dataset: it has no manifest.json. "
        "Run `savipp prepare`."
    ]
    assert "No such file" in savipp(
        "simulate", "--out", tmp_path, "--params", tmp_path / "none.yaml", fails=True
    )


def test_help_imports_nothing_heavy():
    imports = run("savipp", "--help", PYTHONPROFILEIMPORTTIME="1")
    loaded = {
        line.split("|")[-1].strip()
        for line in imports.splitlines()
        if line.startswith("import time")
    }
    assert "typer" in loaded
    assert not loaded & {"numpy", "jax", "apache_beam", "pandas", "pydantic", "tensorflow", "dvc"}
