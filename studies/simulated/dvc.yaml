# Every kind of row, small, on simulated scenes: `dvc repro studies/simulated/dvc.yaml`.
# A run is named by its matrix values: row, data, noise in cm, per cent of points, seed.

stages:
  simulate:
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/simulate.provenance.json
      simulate --params studies/simulated/params.yaml --out out/simulated/raw/street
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
      - studies/simulated/params.yaml:
          - simulate
    outs:
      - out/simulated/raw/street
      - results/simulated/data/simulate.provenance.json: {cache: false}

  simulate_blocks:
    matrix:
      data: ${data.blocks}
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/simulate-${key}.provenance.json
      simulate --params studies/simulated/params.yaml --out out/simulated/raw/${item.data}
      --scenes ${item.data} ${data.block_scenes}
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
      - studies/simulated/params.yaml:
          - simulate
    outs:
      - out/simulated/raw/${item.data}
      - results/simulated/data/simulate-${key}.provenance.json: {cache: false}

  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/prepare-${key}.provenance.json
      prepare waymo out/simulated/raw/street/${item.split}
      --params studies/simulated/params.yaml --out out/simulated/shards/street/${item.split}
    deps:
      - out/simulated/raw/street/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/simulated/params.yaml:
          - prepare
    outs:
      - out/simulated/shards/street/${item.split}: {persist: true}
      - results/simulated/data/prepare-${key}.provenance.json: {cache: false}

  prepare_hr:
    matrix:
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/prepare_hr-${key}.provenance.json
      prepare waymo out/simulated/raw/street/${item.split}
      --params studies/simulated/params.yaml --out out/simulated/shards/street_hr/${item.split}
      --size ${data.high_resolution}
    deps:
      - out/simulated/raw/street/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/simulated/params.yaml:
          - prepare
    outs:
      - out/simulated/shards/street_hr/${item.split}: {persist: true}
      - results/simulated/data/prepare_hr-${key}.provenance.json: {cache: false}

  prepare_blocks:
    matrix:
      data: ${data.blocks}
      split: [training, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/prepare_blocks-${key}.provenance.json
      prepare movi out/simulated/raw/${item.data}/${item.split}
      --params studies/simulated/params.yaml --out out/simulated/shards/${item.data}/${item.split}
      --size ${data.block_size}
    deps:
      - out/simulated/raw/${item.data}/${item.split}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/simulated/params.yaml:
          - prepare
    outs:
      - out/simulated/shards/${item.data}/${item.split}: {persist: true}
      - results/simulated/data/prepare_blocks-${key}.provenance.json: {cache: false}

  verify:
    matrix:
      data: [street, street_hr]
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/verify-${key}.provenance.json
      verify out/simulated/shards/${item.data}/training
      out/simulated/shards/${item.data}/validation
      --params studies/simulated/params.yaml --out results/simulated/data/gate-${item.data}.json
    deps:
      - out/simulated/shards/${item.data}/training/manifest.json
      - out/simulated/shards/${item.data}/validation/manifest.json
      - out/simulated/raw/street
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
      - pipelines/savipp_pipelines/verify
    params:
      - studies/simulated/params.yaml:
          - verify
    outs:
      - results/simulated/data/gate-${item.data}.json: {cache: false}
      - results/simulated/data/verify-${key}.provenance.json: {cache: false}

  check:
    matrix:
      data: ${data.blocks}
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/data/check-${key}.provenance.json
      check out/simulated/shards/${item.data}/training
      out/simulated/shards/${item.data}/validation
      --out results/simulated/data/gate-${item.data}.json
    deps:
      - out/simulated/shards/${item.data}/training/manifest.json
      - out/simulated/shards/${item.data}/validation/manifest.json
      - core/savipp_core
    outs:
      - results/simulated/data/gate-${item.data}.json: {cache: false}
      - results/simulated/data/check-${key}.provenance.json: {cache: false}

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
      savipp --provenance results/simulated/runs/${key}/train.provenance.json
      train out/simulated/shards/${item.data}/training --params studies/simulated/params.yaml
      --model ${item.row} --noise-cm ${item.noise_cm}
      --points-percent ${item.points_percent} --seed ${item.seed}
      --out out/simulated/runs/${key} --curves results/simulated/runs/${key}/curves
    deps:
      - out/simulated/shards/${item.data}/training/manifest.json
      - results/simulated/data/gate-${item.data}.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/simulated/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/simulated/runs/${key}/run.json
      - out/simulated/runs/${key}/weights.safetensors
      - results/simulated/runs/${key}/curves: {cache: false}
      - results/simulated/runs/${key}/train.provenance.json: {cache: false}

  evaluate: &evaluate
    matrix:
      row: ${sweeps.noise.rows}
      data: ${sweeps.noise.data}
      noise_cm: ${sweeps.noise.noise_cm}
      points_percent: ${sweeps.noise.points_percent}
      seed: ${sweeps.noise.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/runs/${key}/evaluate.provenance.json
      evaluate out/simulated/runs/${key} out/simulated/shards/${item.data}/validation
      --params studies/simulated/params.yaml --data-name ${item.data}
      --out out/simulated/runs/${key} --summary results/simulated/runs/${key}/scores.json
    deps:
      - out/simulated/runs/${key}/run.json
      - out/simulated/runs/${key}/weights.safetensors
      - out/simulated/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/simulated/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/simulated/runs/${key}/objects.csv
      - results/simulated/runs/${key}/scores.json: {cache: false}
      - results/simulated/runs/${key}/evaluate.provenance.json: {cache: false}

  train_mild_noise:
    <<: *train
    matrix:
      row: ${sweeps.mild_noise.rows}
      data: ${sweeps.mild_noise.data}
      noise_cm: ${sweeps.mild_noise.noise_cm}
      points_percent: ${sweeps.mild_noise.points_percent}
      seed: ${sweeps.mild_noise.seeds}

  evaluate_mild_noise:
    <<: *evaluate
    matrix:
      row: ${sweeps.mild_noise.rows}
      data: ${sweeps.mild_noise.data}
      noise_cm: ${sweeps.mild_noise.noise_cm}
      points_percent: ${sweeps.mild_noise.points_percent}
      seed: ${sweeps.mild_noise.seeds}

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

  train_anchors:
    <<: *train
    matrix:
      row: ${sweeps.anchors.rows}
      data: ${sweeps.anchors.data}
      noise_cm: ${sweeps.anchors.noise_cm}
      points_percent: ${sweeps.anchors.points_percent}
      seed: ${sweeps.anchors.seeds}

  evaluate_anchors:
    <<: *evaluate
    matrix:
      row: ${sweeps.anchors.rows}
      data: ${sweeps.anchors.data}
      noise_cm: ${sweeps.anchors.noise_cm}
      points_percent: ${sweeps.anchors.points_percent}
      seed: ${sweeps.anchors.seeds}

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

  train_blocks:
    <<: *train
    matrix:
      row: ${sweeps.blocks.rows}
      data: ${sweeps.blocks.data}
      noise_cm: ${sweeps.blocks.noise_cm}
      points_percent: ${sweeps.blocks.points_percent}
      seed: ${sweeps.blocks.seeds}

  evaluate_blocks:
    <<: *evaluate
    matrix:
      row: ${sweeps.blocks.rows}
      data: ${sweeps.blocks.data}
      noise_cm: ${sweeps.blocks.noise_cm}
      points_percent: ${sweeps.blocks.points_percent}
      seed: ${sweeps.blocks.seeds}

  train_ablations:
    <<: *train
    matrix:
      row: ${sweeps.ablations.rows}
      data: ${sweeps.ablations.data}
      noise_cm: ${sweeps.ablations.noise_cm}
      points_percent: ${sweeps.ablations.points_percent}
      seed: ${sweeps.ablations.seeds}

  evaluate_ablations:
    <<: *evaluate
    matrix:
      row: ${sweeps.ablations.rows}
      data: ${sweeps.ablations.data}
      noise_cm: ${sweeps.ablations.noise_cm}
      points_percent: ${sweeps.ablations.points_percent}
      seed: ${sweeps.ablations.seeds}

  train_unconditional:
    <<: *train
    matrix:
      row: ${sweeps.unconditional.rows}
      data: ${sweeps.unconditional.data}
      noise_cm: ${sweeps.unconditional.noise_cm}
      points_percent: ${sweeps.unconditional.points_percent}
      seed: ${sweeps.unconditional.seeds}

  evaluate_unconditional:
    <<: *evaluate
    matrix:
      row: ${sweeps.unconditional.rows}
      data: ${sweeps.unconditional.data}
      noise_cm: ${sweeps.unconditional.noise_cm}
      points_percent: ${sweeps.unconditional.points_percent}
      seed: ${sweeps.unconditional.seeds}

  baseline: &baseline
    matrix:
      row: ${sweeps.baselines.rows}
      data: ${sweeps.baselines.data}
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/simulated/shards/${item.data}/validation
      --params studies/simulated/params.yaml --data-name ${item.data}
      --out out/simulated/runs/${key} --summary results/simulated/runs/${key}/scores.json
    deps:
      - out/simulated/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/simulated/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/simulated/runs/${key}/objects.csv
      - results/simulated/runs/${key}/scores.json: {cache: false}
      - results/simulated/runs/${key}/evaluate.provenance.json: {cache: false}

  baseline_blocks:
    <<: *baseline
    matrix:
      row: ${sweeps.block_baselines.rows}
      data: ${sweeps.block_baselines.data}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/tables.provenance.json
      tables results/simulated --params studies/simulated/params.yaml
      --always tracking --always segmentation
    deps:
      - results/simulated/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/simulated/params.yaml:
          - sweeps
    outs:
      - results/simulated/tracking.csv: {cache: false}
      - results/simulated/tracking.md: {cache: false}
      - results/simulated/tracking.tex: {cache: false}
      - results/simulated/segmentation.csv: {cache: false}
      - results/simulated/segmentation.md: {cache: false}
      - results/simulated/segmentation.tex: {cache: false}
      - results/simulated/details: {cache: false}
      - results/simulated/tables.provenance.json: {cache: false}
    metrics:
      - results/simulated/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/simulated/report.provenance.json
      report results/simulated --params studies/simulated/params.yaml
      --run out/simulated/runs/${study.featured} --data out/simulated/shards/street/validation
    deps:
      - out/simulated/runs/${study.featured}/run.json
      - out/simulated/runs/${study.featured}/weights.safetensors
      - out/simulated/runs/${study.featured}/objects.csv
      - out/simulated/shards/street/validation/manifest.json
      - results/simulated/data
      - results/simulated/runs
      - results/simulated/metrics.json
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
      - studies/simulated/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/simulated/report.html
      - results/simulated/report.provenance.json: {cache: false}

plots:
  - simulated_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/simulated/tracking.csv: [com, box_miou]
  - simulated_loss:
      x: step
      y:
        ../../results/simulated/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
