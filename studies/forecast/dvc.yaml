# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage forecast:plan sync forecast --check
    deps:
      - studies/forecast/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/forecast/plan: {cache: false}

  simulate:
    wdir: ../..
    cmd: >-
      savipp --stage forecast:simulate
      simulate --params studies/forecast/params.yaml --out out/forecast/raw
    params:
      - out/forecast/plan/simulate.json: [identity]
    outs:
      - out/forecast/raw
      - results/forecast/data/simulate.provenance.json

  prepare:
    foreach:
      training: {}
      validation: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage forecast:prepare@${key}
        prepare waymo out/forecast/raw/${key} --params studies/forecast/params.yaml
        --out out/forecast/shards/${key} --replace
      deps:
        - out/forecast/raw
      params:
        - out/forecast/plan/prepare@${key}.json: [identity]
      outs:
        - out/forecast/shards/${key}: {persist: true}
        - results/forecast/data/prepare-${key}.provenance.json: {persist: true}

  check:
    wdir: ../..
    cmd: >-
      savipp --stage forecast:check
      check out/forecast/shards/training out/forecast/shards/validation
      --out results/forecast/data/check.json
    deps:
      - out/forecast/shards
    params:
      - out/forecast/plan/check.json: [identity]
    outs:
      - results/forecast/data/check.json
      - results/forecast/data/check.provenance.json

  baseline:
    foreach:
      copy_last: {}
      flow_warp: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage forecast:baseline@${key}
        evaluate ${key} out/forecast/shards/validation
        --params studies/forecast/params.yaml
        --out out/forecast/runs/${key} --summary results/forecast/runs/${key}/scores.json
      deps:
        - out/forecast/shards
      params:
        - out/forecast/plan/baseline@${key}.json: [identity]
        - results/forecast/data/check.provenance.json: [stage]
      outs:
        - out/forecast/runs/${key}/objects.csv
        - out/forecast/runs/${key}/predictions.npz
        - results/forecast/runs/${key}/scores.json
        - results/forecast/runs/${key}/evaluate.provenance.json

  train:
    foreach:
      forecaster-original-0: {flags: ' --class-order original --seed 0'}
      forecaster-first-0: {flags: ' --class-order first --seed 0'}
      forecaster-second-0: {flags: ' --class-order second --seed 0'}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage forecast:train@${key}
        train out/forecast/shards/training --validation out/forecast/shards/validation
        --params studies/forecast/params.yaml --model forecaster${item.flags}
        --out out/forecast/runs/${key} --curves results/forecast/runs/${key}/curves --replace
      deps:
        - out/forecast/shards
      params:
        - out/forecast/plan/train@${key}.json: [identity]
        - results/forecast/data/check.provenance.json: [stage]
      outs:
        - out/forecast/runs/${key}/run.json: {persist: true}
        - out/forecast/runs/${key}/weights.safetensors: {persist: true}
        - results/forecast/runs/${key}/curves: {persist: true}
        - results/forecast/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      forecaster-original-0: {}
      forecaster-first-0: {}
      forecaster-second-0: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage forecast:evaluate@${key}
        evaluate out/forecast/runs/${key} out/forecast/shards/validation
        --params studies/forecast/params.yaml
        --out out/forecast/runs/${key} --summary results/forecast/runs/${key}/scores.json
      deps:
        - out/forecast/shards
      params:
        - out/forecast/plan/evaluate@${key}.json: [identity]
        - out/forecast/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/forecast/runs/${key}/objects.csv
        - out/forecast/runs/${key}/predictions.npz
        - results/forecast/runs/${key}/scores.json
        - results/forecast/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage forecast:tables
      tables results/forecast --params studies/forecast/params.yaml --replace
      --always forecast
    deps:
      - results/forecast/runs
    params:
      - out/forecast/plan/tables.json: [identity]
    outs:
      - results/forecast/forecast.csv: {cache: false}
      - results/forecast/forecast.md: {cache: false}
      - results/forecast/forecast.tex: {cache: false}
      - results/forecast/details: {cache: false}
      - results/forecast/metrics.json: {cache: false}
      - results/forecast/records.json: {cache: false}
      - results/forecast/recipe.json: {cache: false}
      - results/forecast/tables.provenance.json: {cache: false}
    metrics:
      - results/forecast/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage forecast:report
      report results/forecast --params studies/forecast/params.yaml
      --run out/forecast/runs/forecaster-original-0 --data out/forecast/shards/validation
      --picture results/forecast/strips.png
    deps:
      - results/forecast/runs
      - out/forecast/shards
    params:
      - out/forecast/plan/report.json: [identity]
      - results/forecast/tables.provenance.json: [stage]
    outs:
      - results/forecast/report.html
      - results/forecast/strips.png: {cache: false}
      - results/forecast/report.provenance.json: {cache: false}

params:
  - ../../results/forecast/recipe.json

plots:
  - forecast_miou:
      template: scatter
      x: horizon
      y:
        ../../results/forecast/forecast.csv: miou
  - forecast_loss:
      x: step
      y:
        ../../results/forecast/runs/forecaster-original-0/curves/plots/metrics/loss.tsv: loss
