"""A step's operations and memory as they are counted, and its time as a trial measures it."""

import contextlib
import json
import time
from types import SimpleNamespace

import jax
import pytest

from savipp import open_dataset
from savipp_core.params import Params
from savipp_model.data.loader import training_batches
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.layers.architecture import Architecture
from savipp_model.runs.settings import RuntimeParams, load_settings
from savipp_model.training import trial
from savipp_model.training.footprint import footprint_of
from savipp_model.training.train import make_trainer
from tests.commands import savipp


def compiled(preset, size, clips):
    settings = load_settings(Params(), preset, precision="float32")
    trainer = make_trainer(settings, RuntimeParams())
    state = jax.eval_shape(trainer.initial_state, trainer.architecture.weight_shapes(), 0)
    batch = settings.family.batch_shapes(settings.model, settings.train, size, clips)
    lowered = jax.jit(trainer.step, donate_argnums=0).lower(state, batch)
    counted = footprint_of(settings, RuntimeParams(), size, clips)
    return counted, lowered.compile({"xla_backend_optimization_level": 0})


@pytest.mark.long
@pytest.mark.parametrize("preset", ["simone_lite", "savipp_small"])
def test_the_counts_are_near_xlas_own(preset):
    """XLA also counts elementwise work, and these models have few operations in loops."""
    counted, program = compiled(preset, (32, 48), 16)
    assert counted.operations == pytest.approx(program.cost_analysis()["flops"], rel=0.1)
    assert 1.5 < program.memory_analysis().temp_size_in_bytes / counted.temporary_bytes < 3


def test_the_papers_step_counts_as_the_official_models_does():
    counted = footprint_of(load_settings(Params(), "savipp"), RuntimeParams(), (128, 192), 1)
    assert counted.operations == pytest.approx(6 * 220e9, rel=0.03)


@pytest.mark.parametrize("preset", ["savipp_mini", "savipp_small", "crw_lite"])
def test_a_batchs_shapes_are_known_before_its_data(preset, streets):
    settings, dataset = load_settings(Params(), preset), open_dataset(streets / "training")
    family, model, params = settings.family, settings.model, settings.train
    batch = training_batches(family.examples(dataset, Architecture(model), params, {}))[0]
    expected = family.batch_shapes(model, params, dataset.size, params.batch_size)
    assert jax.eval_shape(lambda: batch) == expected


def test_a_trial_is_not_misled_by_a_pool_that_fills_in_the_first_steps(
    monkeypatch, streets, tiny, tmp_path
):
    """The clock is one that only the loader moves: by 100 s for each example that it makes."""
    pool, reuse, steps, size = 200, 10, 1000, 8
    made, draw, clock = set(), TrainingWindows.examples, [0.0]

    def examples(windows):
        made.clear()

        def pooled(number, example):
            episode = number // (pool * reuse), number % pool
            clock[0] += 100 * (episode not in made) + 1
            made.add(episode)
            return example

        return draw(windows).map_with_index(pooled)

    def first_reads(_, count):
        return count // (pool * reuse) * pool + min(count % (pool * reuse), pool)

    monkeypatch.setattr(TrainingWindows, "examples", examples)
    monkeypatch.setattr(TrainingWindows, "first_reads", first_reads)
    monkeypatch.setattr("savipp_model.training.loop.prefetched", contextlib.nullcontext)
    fake = SimpleNamespace(monotonic=lambda: clock[0], process_time=time.process_time)
    monkeypatch.setattr(trial, "time", fake)
    monkeypatch.setattr(trial, "_product_rate", lambda _: 1.0)
    savipp("train", streets / "training", *tiny, f"--steps={steps}", "--trial", "--out", tmp_path)
    timing = json.loads((tmp_path / "trial/timing.json").read_text())
    assert timing["loaded_step_s"] == pytest.approx(size * (1 + 100 / reuse))
    assert [path.name for path in tmp_path.iterdir()] == ["trial"]
