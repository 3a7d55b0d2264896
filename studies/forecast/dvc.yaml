# Forecasting class maps, on simulated scenes: `dvc repro studies/forecast/dvc.yaml`.
# A run is named by its matrix values: row, class order, seed.

stages:
  simulate:
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/data/simulate.provenance.json
      simulate --params studies/forecast/params.yaml --out out/forecast/raw
    deps:
      - core/savipp_core/boxes.py
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/images.py
      - core/savipp_core/manifest.py
      - core/savipp_core/params.py
      - core/savipp_core/points.py
      - core/savipp_core/progress.py
      - core/savipp_core/shard.py
      - core/savipp_core/storage.py
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/simulator
    params:
      - studies/forecast/params.yaml:
          - simulate
    outs:
      - out/forecast/raw
      - results/forecast/data/simulate.provenance.json: {cache: false}

  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/data/prepare-${key}.provenance.json
      prepare waymo out/forecast/raw/${item.split}
      --params studies/forecast/params.yaml --out out/forecast/shards/${item.split}
    deps:
      - out/forecast/raw/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/forecast/params.yaml:
          - prepare
    outs:
      - out/forecast/shards/${item.split}: {persist: true}
      - results/forecast/data/prepare-${key}.provenance.json: {cache: false}

  check:
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/data/check.provenance.json
      check out/forecast/shards/training out/forecast/shards/validation
      --out results/forecast/data/check.json
    deps:
      - out/forecast/shards/training/manifest.json
      - out/forecast/shards/validation/manifest.json
      - core/savipp_core
    outs:
      - results/forecast/data/check.json: {cache: false}
      - results/forecast/data/check.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train:
    matrix:
      row: ${sweeps.orders.rows}
      class_order: ${sweeps.orders.class_order}
      seed: ${sweeps.orders.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/runs/${key}/train.provenance.json
      train out/forecast/shards/training --params studies/forecast/params.yaml
      --model ${item.row} --class-order ${item.class_order} --seed ${item.seed}
      --out out/forecast/runs/${key} --curves results/forecast/runs/${key}/curves
    deps:
      - out/forecast/shards/training/manifest.json
      - results/forecast/data/check.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/forecast/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/forecast/runs/${key}/run.json
      - out/forecast/runs/${key}/weights.safetensors
      - results/forecast/runs/${key}/curves: {cache: false}
      - results/forecast/runs/${key}/train.provenance.json: {cache: false}

  evaluate:
    matrix:
      row: ${sweeps.orders.rows}
      class_order: ${sweeps.orders.class_order}
      seed: ${sweeps.orders.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/runs/${key}/evaluate.provenance.json
      evaluate out/forecast/runs/${key} out/forecast/shards/validation
      --params studies/forecast/params.yaml
      --out out/forecast/runs/${key} --summary results/forecast/runs/${key}/scores.json
    deps:
      - out/forecast/runs/${key}/run.json
      - out/forecast/runs/${key}/weights.safetensors
      - out/forecast/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/forecast/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/forecast/runs/${key}/objects.csv
      - results/forecast/runs/${key}/scores.json: {cache: false}
      - results/forecast/runs/${key}/evaluate.provenance.json: {cache: false}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/forecast/shards/validation
      --params studies/forecast/params.yaml
      --out out/forecast/runs/${key} --summary results/forecast/runs/${key}/scores.json
    deps:
      - out/forecast/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/forecast/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/forecast/runs/${key}/objects.csv
      - results/forecast/runs/${key}/scores.json: {cache: false}
      - results/forecast/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/tables.provenance.json
      tables results/forecast --params studies/forecast/params.yaml
    deps:
      - results/forecast/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/forecast/params.yaml:
          - sweeps
    outs:
      - results/forecast/forecast.csv: {cache: false}
      - results/forecast/forecast.md: {cache: false}
      - results/forecast/forecast.tex: {cache: false}
      - results/forecast/details: {cache: false}
      - results/forecast/tables.provenance.json: {cache: false}
    metrics:
      - results/forecast/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/forecast/report.provenance.json
      report results/forecast --params studies/forecast/params.yaml
      --run out/forecast/runs/${study.featured} --data out/forecast/shards/validation
      --picture results/forecast/strips.png
    deps:
      - out/forecast/runs/${study.featured}/run.json
      - out/forecast/runs/${study.featured}/weights.safetensors
      - out/forecast/runs/${study.featured}/objects.csv
      - out/forecast/shards/validation/manifest.json
      - results/forecast/data
      - results/forecast/runs
      - results/forecast/metrics.json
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
      - studies/forecast/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/forecast/report.html
      - results/forecast/strips.png: {cache: false}
      - results/forecast/report.provenance.json: {cache: false}

plots:
  - forecast_miou:
      template: scatter
      x: horizon
      y:
        ../../results/forecast/forecast.csv: miou
  - forecast_loss:
      x: step
      y:
        ../../results/forecast/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
