# The paper's MOVi experiments: `dvc repro studies/movi/dvc.yaml`.
# A run is named by its matrix values: row, dataset, seed.

stages:
  # Persistent, so that a rerun can keep the shards whose input, settings and code are unchanged.
  prepare:
    matrix:
      data: ${data.variants}
      split: [train, validation]
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/data/prepare-${key}.provenance.json
      prepare movi '${data.path}/${item.data}/${data.version}/${item.data}-${item.split}.tfrecord-*'
      --params studies/movi/params.yaml --out out/movi/shards/${item.data}/${item.split}
    deps:
      - ${data.path}/${item.data}/${data.version}
      - core/savipp_core
      - pipelines/savipp_pipelines/formats
      - pipelines/savipp_pipelines/prepare
    params:
      - studies/movi/params.yaml:
          - prepare
    outs:
      - out/movi/shards/${item.data}/${item.split}: {persist: true}
      - results/movi/data/prepare-${key}.provenance.json: {cache: false}

  # It runs every time, since DVC cannot see shards that are in a bucket.
  check:
    matrix:
      data: ${data.variants}
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/data/check-${key}.provenance.json
      check out/movi/shards/${item.data}/train
      out/movi/shards/${item.data}/validation
      --out results/movi/data/check-${item.data}.json
    always_changed: true
    deps:
      - out/movi/shards/${item.data}/train/manifest.json
      - out/movi/shards/${item.data}/validation/manifest.json
      - core/savipp_core
    outs:
      - results/movi/data/check-${item.data}.json: {cache: false}
      - results/movi/data/check-${key}.provenance.json: {cache: false}

  # Checkpoints are no outputs: DVC would delete them before a rerun could resume.
  train: &train
    matrix:
      row: ${sweeps.rows.rows}
      data: ${sweeps.rows.data}
      seed: ${sweeps.rows.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/runs/${key}/train.provenance.json
      train out/movi/shards/${item.data}/train --params studies/movi/params.yaml
      --model ${item.row} --seed ${item.seed}
      --validation out/movi/shards/${item.data}/validation
      --out out/movi/runs/${key} --curves results/movi/runs/${key}/curves
    deps:
      - out/movi/shards/${item.data}/train/manifest.json
      - out/movi/shards/${item.data}/validation/manifest.json
      - results/movi/data/check-${item.data}.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - model/savipp_model/training
    params:
      - studies/movi/params.yaml:
          - train
          - rows.${item.row}
    outs:
      - out/movi/runs/${key}/run.json
      - out/movi/runs/${key}/weights.safetensors
      - results/movi/runs/${key}/curves: {cache: false}
      - results/movi/runs/${key}/train.provenance.json: {cache: false}

  evaluate: &evaluate
    matrix:
      row: ${sweeps.rows.rows}
      data: ${sweeps.rows.data}
      seed: ${sweeps.rows.seeds}
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/runs/${key}/evaluate.provenance.json
      evaluate out/movi/runs/${key} out/movi/shards/${item.data}/validation
      --params studies/movi/params.yaml --data-name ${item.data}
      --out out/movi/runs/${key} --summary results/movi/runs/${key}/scores.json
    deps:
      - out/movi/runs/${key}/run.json
      - out/movi/runs/${key}/weights.safetensors
      - out/movi/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/movi/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/movi/runs/${key}/objects.csv
      - results/movi/runs/${key}/scores.json: {cache: false}
      - results/movi/runs/${key}/evaluate.provenance.json: {cache: false}

  train_ablations:
    <<: *train
    matrix:
      row: ${sweeps.ablations.rows}
      data: ${sweeps.ablations.data}
      seed: ${sweeps.ablations.seeds}

  evaluate_ablations:
    <<: *evaluate
    matrix:
      row: ${sweeps.ablations.rows}
      data: ${sweeps.ablations.data}
      seed: ${sweeps.ablations.seeds}

  train_crw_c:
    <<: *train
    matrix:
      row: ${sweeps.crw_c.rows}
      data: ${sweeps.crw_c.data}
      seed: ${sweeps.crw_c.seeds}

  evaluate_crw_c:
    <<: *evaluate
    matrix:
      row: ${sweeps.crw_c.rows}
      data: ${sweeps.crw_c.data}
      seed: ${sweeps.crw_c.seeds}

  train_crw_d_e:
    <<: *train
    matrix:
      row: ${sweeps.crw_d_e.rows}
      data: ${sweeps.crw_d_e.data}
      seed: ${sweeps.crw_d_e.seeds}

  evaluate_crw_d_e:
    <<: *evaluate
    matrix:
      row: ${sweeps.crw_d_e.rows}
      data: ${sweeps.crw_d_e.data}
      seed: ${sweeps.crw_d_e.seeds}

  baseline:
    matrix:
      row: ${sweeps.baselines.rows}
      data: ${sweeps.baselines.data}
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/runs/${key}/evaluate.provenance.json
      evaluate ${item.row} out/movi/shards/${item.data}/validation
      --params studies/movi/params.yaml --data-name ${item.data}
      --out out/movi/runs/${key} --summary results/movi/runs/${key}/scores.json
    deps:
      - out/movi/shards/${item.data}/validation/manifest.json
      - core/savipp_core
      - model/savipp_model/data
      - model/savipp_model/nn
      - model/savipp_model/runs
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/scoring
    params:
      - studies/movi/params.yaml:
          - evaluate
          - rows.${item.row}
    outs:
      - out/movi/runs/${key}/objects.csv
      - results/movi/runs/${key}/scores.json: {cache: false}
      - results/movi/runs/${key}/evaluate.provenance.json: {cache: false}

  tables:
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/tables.provenance.json
      tables results/movi --params studies/movi/params.yaml
    deps:
      - results/movi/runs
      - core/savipp_core/errors.py
      - core/savipp_core/hashing.py
      - core/savipp_core/params.py
      - core/savipp_core/storage.py
      - evaluation/savipp_evaluation/records
      - evaluation/savipp_evaluation/tables
    params:
      - studies/movi/params.yaml:
          - sweeps
    outs:
      - results/movi/segmentation.csv: {cache: false}
      - results/movi/segmentation.md: {cache: false}
      - results/movi/segmentation.tex: {cache: false}
      - results/movi/details: {cache: false}
      - results/movi/tables.provenance.json: {cache: false}
    metrics:
      - results/movi/metrics.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --provenance results/movi/report.provenance.json
      report results/movi --params studies/movi/params.yaml
      --run out/movi/runs/${study.featured} --data out/movi/shards/${study.featured_data}/validation
    deps:
      - out/movi/runs/${study.featured}/run.json
      - out/movi/runs/${study.featured}/weights.safetensors
      - out/movi/runs/${study.featured}/objects.csv
      - out/movi/shards/${study.featured_data}/validation/manifest.json
      - results/movi/data
      - results/movi/runs
      - results/movi/metrics.json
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
      - studies/movi/params.yaml:
          - study
          - sweeps
          - evaluate
          - rows
    outs:
      - results/movi/report.html
      - results/movi/report.provenance.json: {cache: false}

plots:
  - movi_loss:
      x: step
      y:
        ../../results/movi/runs/${study.featured}/curves/plots/metrics/loss.tsv: loss
