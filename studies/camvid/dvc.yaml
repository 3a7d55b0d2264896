# Forecasting on real class maps: `dvc repro studies/camvid/dvc.yaml`.
# A run is named by its matrix values: row, seed.

stages:
  prepare_training:
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/data/prepare-training.provenance.json
      prepare labelmaps '${data.path}' --frames=${data.training_frames}
      --params studies/camvid/params.yaml --out out/camvid/shards/training
    deps:
      - ${data.path}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/camvid/params.yaml:
          - prepare
    outs:
      - out/camvid/shards/training: {persist: true}
      - results/camvid/data/prepare-training.provenance.json: {cache: false}

  prepare_validation:
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/data/prepare-validation.provenance.json
      prepare labelmaps '${data.path}' --frames=${data.validation_frames}
      --params studies/camvid/params.yaml --out out/camvid/shards/validation
    deps:
      - ${data.path}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/camvid/params.yaml:
          - prepare
    outs:
      - out/camvid/shards/validation: {persist: true}
      - results/camvid/data/prepare-validation.provenance.json: {cache: false}

  check:
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/data/check.provenance.json
      check out/camvid/shards/training out/camvid/shards/validation
      --out results/camvid/data/check.json
    deps:
      - out/camvid/shards/training/manifest.json
      - out/camvid/shards/validation/manifest.json
      - core/savipp_core
    outs:
      - results/camvid/data/check.json: {cache: false}
      - results/camvid/data/check.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train:
    matrix:
      row: ${sweeps.learned.rows}
      seed: ${sweeps.learned.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/runs/${key}/train.provenance.json
      train out/camvid/shards/training --params studies/camvid/params.yaml
      --model ${item.row} --seed ${item.seed}
      --out out/camvid/runs/${key} --curves results/camvid/runs/${key}/curves
    deps:
      - out/camvid/shards/training/manifest.json
      - results/camvid/data/check.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/camvid/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/camvid/runs/${key}/run.json
      - out/camvid/runs/${key}/weights.safetensors
      - results/camvid/runs/${key}/curves: {cache: false}
      - results/camvid/runs/${key}/train.provenance.json: {cache: false}

  evaluate:
    matrix:
      row: ${sweeps.learned.rows}
      seed: ${sweeps.learned.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/runs/${key}/evaluate.provenance.json
      evaluate out/camvid/runs/${key} out/camvid/shards/validation
      --params studies/camvid/params.yaml
      --out out/camvid/runs/${key} --summary results/camvid/runs/${key}/scores.json
    deps:
      - out/camvid/runs/${key}/run.json
      - out/camvid/runs/${key}/weights.safetensors
      - out/camvid/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/camvid/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/camvid/runs/${key}/objects.csv
      - results/camvid/runs/${key}/scores.json: {cache: false}
      - results/camvid/runs/${key}/evaluate.provenance.json: {cache: false}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/camvid/shards/validation
      --params studies/camvid/params.yaml
      --out out/camvid/runs/${key} --summary results/camvid/runs/${key}/scores.json
    deps:
      - out/camvid/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/camvid/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/camvid/runs/${key}/objects.csv
      - results/camvid/runs/${key}/scores.json: {cache: false}
      - results/camvid/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/tables.provenance.json
      tables results/camvid --params studies/camvid/params.yaml
    deps:
      - results/camvid/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/camvid/params.yaml:
          - sweeps
    outs:
      - results/camvid/forecast.csv: {cache: false}
      - results/camvid/forecast.md: {cache: false}
      - results/camvid/forecast.tex: {cache: false}
      - results/camvid/details: {cache: false}
      - results/camvid/tables.provenance.json: {cache: false}
    metrics:
      - results/camvid/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/camvid/report.provenance.json
      report results/camvid --params studies/camvid/params.yaml
      --run out/camvid/runs/${study.featured} --data out/camvid/shards/validation
    deps:
      - out/camvid/runs/${study.featured}/run.json
      - out/camvid/runs/${study.featured}/weights.safetensors
      - out/camvid/runs/${study.featured}/objects.csv
      - out/camvid/shards/validation/manifest.json
      - results/camvid/data
      - results/camvid/runs
      - results/camvid/metrics.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/pictures.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/report
      - evaluation/savipp_evaluation/scoring
      - evaluation/savipp_evaluation/tables
    params:
      - studies/camvid/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/camvid/report.html
      - results/camvid/report.provenance.json: {cache: false}

plots:
  - camvid_loss:
      x: step
      y:
        ../../results/camvid/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
