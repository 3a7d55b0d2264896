# The demo's chain at the smallest size, for tests: `dvc repro studies/smoke/dvc.yaml`.

stages:
  simulate:
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/data/simulate.provenance.json
      simulate --params studies/smoke/params.yaml --out out/smoke/raw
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
      - studies/smoke/params.yaml:
          - simulate
    outs:
      - out/smoke/raw
      - results/smoke/data/simulate.provenance.json: {cache: false}

  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/data/prepare-${key}.provenance.json
      prepare waymo out/smoke/raw/${item.split}
      --params studies/smoke/params.yaml --out out/smoke/shards/${item.split}
    deps:
      - out/smoke/raw/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/smoke/params.yaml:
          - prepare
    outs:
      - out/smoke/shards/${item.split}: {persist: true}
      - results/smoke/data/prepare-${key}.provenance.json: {cache: false}

  verify:
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/data/verify.provenance.json
      verify out/smoke/shards/training out/smoke/shards/validation
      --params studies/smoke/params.yaml --out results/smoke/data/verify.json
    deps:
      - out/smoke/shards/training/manifest.json
      - out/smoke/shards/validation/manifest.json
      - out/smoke/raw
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
      - pipelines/savipp_pipelines/verify
    params:
      - studies/smoke/params.yaml:
          - verify
    outs:
      - results/smoke/data/verify.json: {cache: false}
      - results/smoke/data/verify.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train:
    matrix:
      row: ${sweeps.noise.rows}
      noise_cm: ${sweeps.noise.noise_cm}
      seed: ${sweeps.noise.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/runs/${key}/train.provenance.json
      train out/smoke/shards/training --params studies/smoke/params.yaml
      --model ${item.row} --noise-cm ${item.noise_cm} --seed ${item.seed}
      --out out/smoke/runs/${key} --curves results/smoke/runs/${key}/curves
    deps:
      - out/smoke/shards/training/manifest.json
      - results/smoke/data/verify.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/smoke/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/smoke/runs/${key}/run.json
      - out/smoke/runs/${key}/weights.safetensors
      - results/smoke/runs/${key}/curves: {cache: false}
      - results/smoke/runs/${key}/train.provenance.json: {cache: false}

  evaluate:
    matrix:
      row: ${sweeps.noise.rows}
      noise_cm: ${sweeps.noise.noise_cm}
      seed: ${sweeps.noise.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/runs/${key}/evaluate.provenance.json
      evaluate out/smoke/runs/${key} out/smoke/shards/validation
      --params studies/smoke/params.yaml
      --out out/smoke/runs/${key} --summary results/smoke/runs/${key}/scores.json
    deps:
      - out/smoke/runs/${key}/run.json
      - out/smoke/runs/${key}/weights.safetensors
      - out/smoke/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/smoke/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/smoke/runs/${key}/objects.csv
      - results/smoke/runs/${key}/scores.json: {cache: false}
      - results/smoke/runs/${key}/evaluate.provenance.json: {cache: false}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/smoke/shards/validation
      --params studies/smoke/params.yaml
      --out out/smoke/runs/${key} --summary results/smoke/runs/${key}/scores.json
    deps:
      - out/smoke/shards/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/smoke/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/smoke/runs/${key}/objects.csv
      - results/smoke/runs/${key}/scores.json: {cache: false}
      - results/smoke/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/tables.provenance.json
      tables results/smoke --params studies/smoke/params.yaml
    deps:
      - results/smoke/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/smoke/params.yaml:
          - sweeps
    outs:
      - results/smoke/tracking.csv: {cache: false}
      - results/smoke/tracking.md: {cache: false}
      - results/smoke/tracking.tex: {cache: false}
      - results/smoke/details: {cache: false}
      - results/smoke/tables.provenance.json: {cache: false}
    metrics:
      - results/smoke/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/smoke/report.provenance.json
      report results/smoke --params studies/smoke/params.yaml
      --run out/smoke/runs/${study.featured} --data out/smoke/shards/validation
    deps:
      - out/smoke/runs/${study.featured}/run.json
      - out/smoke/runs/${study.featured}/weights.safetensors
      - out/smoke/runs/${study.featured}/objects.csv
      - out/smoke/shards/validation/manifest.json
      - results/smoke/data
      - results/smoke/runs
      - results/smoke/metrics.json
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
      - studies/smoke/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/smoke/report.html
      - results/smoke/report.provenance.json: {cache: false}

plots:
  - smoke_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/smoke/tracking.csv: [com, box_miou]
  - smoke_loss:
      x: step
      y:
        ../../results/smoke/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
