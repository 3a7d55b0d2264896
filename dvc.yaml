# The demo study: `dvc repro`. Its settings are in params.yaml.
# A run is named by its matrix values: row, noise in cm, seed.

stages:
  simulate:
    cmd: >-
      savipp --provenance results/demo/data/simulate.provenance.json
      simulate --params params.yaml --out out/demo/raw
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
      - simulate
    outs:
      - out/demo/raw
      - results/demo/data/simulate.provenance.json: {cache: false}

  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      split: [training, validation]
    cmd: >-
      savipp --provenance results/demo/data/prepare-${key}.provenance.json
      prepare waymo out/demo/raw/${item.split}
      --params params.yaml --out out/demo/shards/${item.split}
    deps:
      - out/demo/raw/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - prepare
    outs:
      - out/demo/shards/${item.split}: {persist: true}
      - results/demo/data/prepare-${key}.provenance.json: {cache: false}

  verify:
    cmd: >-
      savipp --provenance results/demo/data/verify.provenance.json
      verify out/demo/shards/training out/demo/shards/validation
      --params params.yaml --out results/demo/data/verify.json
    deps:
      - out/demo/shards/training/manifest.json
      - out/demo/shards/validation/manifest.json
      - out/demo/raw
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
      - pipelines/savipp_pipelines/verify
    params:
      - verify
    outs:
      - results/demo/data/verify.json: {cache: false}
      - results/demo/data/verify.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train:
    matrix:
      row: ${sweeps.noise.rows}
      noise_cm: ${sweeps.noise.noise_cm}
      seed: ${sweeps.noise.seeds}
    cmd: >-
      savipp --provenance results/demo/runs/${key}/train.provenance.json
      train out/demo/shards/training --params params.yaml
      --model ${item.row} --noise-cm ${item.noise_cm} --seed ${item.seed}
      --out out/demo/runs/${key} --curves results/demo/runs/${key}/curves
    deps:
      - out/demo/shards/training/manifest.json
      - results/demo/data/verify.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - train
      - rows.${item.row}
    outs:
      - out/demo/runs/${key}/run.json
      - out/demo/runs/${key}/weights.safetensors
      - results/demo/runs/${key}/curves: {cache: false}
      - results/demo/runs/${key}/train.provenance.json: {cache: false}

  evaluate:
    matrix:
      row: ${sweeps.noise.rows}
      noise_cm: ${sweeps.noise.noise_cm}
      seed: ${sweeps.noise.seeds}
    cmd: >-
      savipp --provenance results/demo/runs/${key}/evaluate.provenance.json
      evaluate out/demo/runs/${key} out/demo/shards/validation
      --params params.yaml
      --out out/demo/runs/${key} --summary results/demo/runs/${key}/scores.json
    deps:
      - out/demo/runs/${key}/run.json
      - out/demo/runs/${key}/weights.safetensors
      - out/demo/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - evaluate
      - rows.${item.row}
    outs:
      - out/demo/runs/${key}/objects.csv
      - results/demo/runs/${key}/scores.json: {cache: false}
      - results/demo/runs/${key}/evaluate.provenance.json: {cache: false}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
    cmd: >-
      savipp --provenance results/demo/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/demo/shards/validation
      --params params.yaml
      --out out/demo/runs/${key} --summary results/demo/runs/${key}/scores.json
    deps:
      - out/demo/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - evaluate
      - rows.${item.row}
    outs:
      - out/demo/runs/${key}/objects.csv
      - results/demo/runs/${key}/scores.json: {cache: false}
      - results/demo/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    cmd: >-
      savipp --provenance results/demo/tables.provenance.json
      tables results/demo --params params.yaml
    deps:
      - results/demo/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - sweeps
    outs:
      - results/demo/tracking.csv: {cache: false}
      - results/demo/tracking.md: {cache: false}
      - results/demo/tracking.tex: {cache: false}
      - results/demo/details: {cache: false}
      - results/demo/tables.provenance.json: {cache: false}
    metrics:
      - results/demo/metrics.json: {cache: false}

  report:
    cmd: >-
      savipp --provenance results/demo/report.provenance.json
      report results/demo --params params.yaml
      --run out/demo/runs/${study.featured} --data out/demo/shards/validation
      --picture results/demo/masks.gif
    deps:
      - out/demo/runs/${study.featured}/run.json
      - out/demo/runs/${study.featured}/weights.safetensors
      - out/demo/runs/${study.featured}/objects.csv
      - out/demo/shards/validation/manifest.json
      - results/demo/data
      - results/demo/runs
      - results/demo/metrics.json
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
      - study
      - sweeps
      - evaluate
      - rows
    outs:
      - results/demo/report.html
      - results/demo/masks.gif: {cache: false}
      - results/demo/report.provenance.json: {cache: false}

plots:
  - demo_noise:
      template: scatter
      x: noise_cm
      y:
        results/demo/tracking.csv: [com, box_miou]
  - demo_loss:
      x: step
      y:
        results/demo/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
