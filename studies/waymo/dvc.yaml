# The paper's Waymo experiments: `dvc repro studies/waymo/dvc.yaml`.
# A run is named by its matrix values: row, frame size, noise in cm, per cent of points, seed.

stages:
  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      data: ${data.sizes}
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/data/prepare-${key}.provenance.json
      prepare waymo '${data.path}/${item.split}'
      --params studies/waymo/params.yaml --out out/waymo/shards/${item.data}/${item.split}
      --size ${item.data}
    deps:
      - ${data.path}/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/waymo/params.yaml:
          - prepare
    outs:
      - out/waymo/shards/${item.data}/${item.split}: {persist: true}
      - results/waymo/data/prepare-${key}.provenance.json: {cache: false}

  # It runs every time, since DVC cannot see shards that are in a bucket.
  check:
    matrix:
      data: ${data.sizes}
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/data/check-${key}.provenance.json
      check out/waymo/shards/${item.data}/training
      out/waymo/shards/${item.data}/validation
      --expect ${data.training_segments} --expect ${data.validation_segments}
      --out results/waymo/data/check-${item.data}.json
    always_changed: true
    deps:
      - out/waymo/shards/${item.data}/training/manifest.json
      - out/waymo/shards/${item.data}/validation/manifest.json
      - core/savipp_core
    outs:
      - results/waymo/data/check-${item.data}.json: {cache: false}
      - results/waymo/data/check-${key}.provenance.json: {cache: false}

  verify:
    matrix:
      data: ${data.sizes}
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/data/verify-${key}.provenance.json
      verify out/waymo/shards/${item.data}/training
      out/waymo/shards/${item.data}/validation
      --params studies/waymo/params.yaml --out results/waymo/data/verify-${item.data}.json
    deps:
      - out/waymo/shards/${item.data}/training/manifest.json
      - out/waymo/shards/${item.data}/validation/manifest.json
      - results/waymo/data/check-${item.data}.json
      - ${data.path}/training
      - ${data.path}/validation
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
      - pipelines/savipp_pipelines/verify
    params:
      - studies/waymo/params.yaml:
          - verify
    outs:
      - results/waymo/data/verify-${item.data}.json: {cache: false}
      - results/waymo/data/verify-${key}.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train: &train
    matrix:
      row: ${sweeps.noise.rows}
      data: ${sweeps.noise.data}
      noise_cm: ${sweeps.noise.noise_cm}
      points_percent: ${sweeps.noise.points_percent}
      seed: ${sweeps.noise.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/runs/${key}/train.provenance.json
      train out/waymo/shards/${item.data}/training --params studies/waymo/params.yaml
      --model ${item.row} --noise-cm ${item.noise_cm}
      --points-percent ${item.points_percent} --seed ${item.seed}
      --validation out/waymo/shards/${item.data}/validation
      --out out/waymo/runs/${key} --curves results/waymo/runs/${key}/curves
    deps:
      - out/waymo/shards/${item.data}/training/manifest.json
      - out/waymo/shards/${item.data}/validation/manifest.json
      - results/waymo/data/verify-${item.data}.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/waymo/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/waymo/runs/${key}/run.json
      - out/waymo/runs/${key}/weights.safetensors
      - results/waymo/runs/${key}/curves: {cache: false}
      - results/waymo/runs/${key}/train.provenance.json: {cache: false}

  evaluate: &evaluate
    matrix:
      row: ${sweeps.noise.rows}
      data: ${sweeps.noise.data}
      noise_cm: ${sweeps.noise.noise_cm}
      points_percent: ${sweeps.noise.points_percent}
      seed: ${sweeps.noise.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/runs/${key}/evaluate.provenance.json
      evaluate out/waymo/runs/${key} out/waymo/shards/${item.data}/validation
      --params studies/waymo/params.yaml --data-name ${item.data}
      --out out/waymo/runs/${key} --summary results/waymo/runs/${key}/scores.json
    deps:
      - out/waymo/runs/${key}/run.json
      - out/waymo/runs/${key}/weights.safetensors
      - out/waymo/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/waymo/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/waymo/runs/${key}/objects.csv
      - results/waymo/runs/${key}/scores.json: {cache: false}
      - results/waymo/runs/${key}/evaluate.provenance.json: {cache: false}

  train_sparsity:
    <<: *train
    matrix:
      row: ${sweeps.sparsity.rows}
      data: ${sweeps.sparsity.data}
      noise_cm: ${sweeps.sparsity.noise_cm}
      points_percent: ${sweeps.sparsity.points_percent}
      seed: ${sweeps.sparsity.seeds}

  evaluate_sparsity:
    <<: *evaluate
    matrix:
      row: ${sweeps.sparsity.rows}
      data: ${sweeps.sparsity.data}
      noise_cm: ${sweeps.sparsity.noise_cm}
      points_percent: ${sweeps.sparsity.points_percent}
      seed: ${sweeps.sparsity.seeds}

  train_rows:
    <<: *train
    matrix:
      row: ${sweeps.rows.rows}
      data: ${sweeps.rows.data}
      noise_cm: ${sweeps.rows.noise_cm}
      points_percent: ${sweeps.rows.points_percent}
      seed: ${sweeps.rows.seeds}

  evaluate_rows:
    <<: *evaluate
    matrix:
      row: ${sweeps.rows.rows}
      data: ${sweeps.rows.data}
      noise_cm: ${sweeps.rows.noise_cm}
      points_percent: ${sweeps.rows.points_percent}
      seed: ${sweeps.rows.seeds}

  train_high_resolution:
    <<: *train
    matrix:
      row: ${sweeps.high_resolution.rows}
      data: ${sweeps.high_resolution.data}
      noise_cm: ${sweeps.high_resolution.noise_cm}
      points_percent: ${sweeps.high_resolution.points_percent}
      seed: ${sweeps.high_resolution.seeds}

  evaluate_high_resolution:
    <<: *evaluate
    matrix:
      row: ${sweeps.high_resolution.rows}
      data: ${sweeps.high_resolution.data}
      noise_cm: ${sweeps.high_resolution.noise_cm}
      points_percent: ${sweeps.high_resolution.points_percent}
      seed: ${sweeps.high_resolution.seeds}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
      data: ${sweeps.baselines.data}
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/waymo/shards/${item.data}/validation
      --params studies/waymo/params.yaml --data-name ${item.data}
      --out out/waymo/runs/${key} --summary results/waymo/runs/${key}/scores.json
    deps:
      - out/waymo/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/waymo/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/waymo/runs/${key}/objects.csv
      - results/waymo/runs/${key}/scores.json: {cache: false}
      - results/waymo/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/tables.provenance.json
      tables results/waymo --params studies/waymo/params.yaml
      --always tracking --always segmentation
    deps:
      - results/waymo/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/waymo/params.yaml:
          - sweeps
    outs:
      - results/waymo/tracking.csv: {cache: false}
      - results/waymo/tracking.md: {cache: false}
      - results/waymo/tracking.tex: {cache: false}
      - results/waymo/segmentation.csv: {cache: false}
      - results/waymo/segmentation.md: {cache: false}
      - results/waymo/segmentation.tex: {cache: false}
      - results/waymo/details: {cache: false}
      - results/waymo/tables.provenance.json: {cache: false}
    metrics:
      - results/waymo/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/waymo/report.provenance.json
      report results/waymo --params studies/waymo/params.yaml
      --run out/waymo/runs/${study.featured} --data out/waymo/shards/${data.sizes[0]}/validation
    deps:
      - out/waymo/runs/${study.featured}/run.json
      - out/waymo/runs/${study.featured}/weights.safetensors
      - out/waymo/runs/${study.featured}/objects.csv
      - out/waymo/shards/${data.sizes[0]}/validation/manifest.json
      - results/waymo/data
      - results/waymo/runs
      - results/waymo/metrics.json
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
      - studies/waymo/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/waymo/report.html
      - results/waymo/report.provenance.json: {cache: false}

plots:
  - waymo_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/waymo/tracking.csv: [com, box_miou]
  - waymo_loss:
      x: step
      y:
        ../../results/waymo/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
