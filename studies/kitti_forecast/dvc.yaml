# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage kitti_forecast:plan sync kitti_forecast --check
    deps:
      - studies/kitti_forecast/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/kitti_forecast/plan: {cache: false}
    always_changed: true

  prepare:
    foreach:
      training: {flags: " --set 'prepare.sequences=[\"0000=0:154\", \"0003=0:144\"]'"}
      validation: {flags: " --set 'prepare.sequences=[\"0001=0:100\", \"0002=0:91\", \"0010=0:21\", \"0017=0:145\"]'"}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti_forecast:prepare@${key}
        prepare kitti . --under-data-path --params studies/kitti_forecast/params.yaml${item.flags}
        --out out/kitti_forecast/shards/${key} --replace
      params:
        - out/kitti_forecast/plan/prepare@${key}.json: [identity]
      outs:
        - out/kitti_forecast/shards/${key}: {persist: true, push: false}
        - results/kitti_forecast/data/prepare-${key}.provenance.json: {persist: true}

  check:
    wdir: ../..
    cmd: >-
      savipp --stage kitti_forecast:check
      check out/kitti_forecast/shards/training out/kitti_forecast/shards/validation
      --out results/kitti_forecast/data/check.json
    deps:
      - out/kitti_forecast/shards
    params:
      - out/kitti_forecast/plan/check.json: [identity]
    outs:
      - results/kitti_forecast/data/check.json
      - results/kitti_forecast/data/check.provenance.json

  baseline:
    foreach:
      copy_last: {}
      flow_warp: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti_forecast:baseline@${key}
        evaluate ${key} out/kitti_forecast/shards/validation
        --params studies/kitti_forecast/params.yaml
        --out out/kitti_forecast/runs/${key} --summary results/kitti_forecast/runs/${key}/scores.json
      deps:
        - out/kitti_forecast/shards
      params:
        - out/kitti_forecast/plan/baseline@${key}.json: [identity]
        - results/kitti_forecast/data/check.provenance.json: [stage]
      outs:
        - out/kitti_forecast/runs/${key}/objects.csv
        - out/kitti_forecast/runs/${key}/predictions.npz
        - results/kitti_forecast/runs/${key}/scores.json
        - results/kitti_forecast/runs/${key}/evaluate.provenance.json

  train:
    foreach:
      forecaster-0: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti_forecast:train@${key}
        train out/kitti_forecast/shards/training --validation out/kitti_forecast/shards/validation
        --params studies/kitti_forecast/params.yaml --model forecaster --seed 0
        --out out/kitti_forecast/runs/${key} --curves results/kitti_forecast/runs/${key}/curves --replace
      deps:
        - out/kitti_forecast/shards
      params:
        - out/kitti_forecast/plan/train@${key}.json: [identity]
        - results/kitti_forecast/data/check.provenance.json: [stage]
      outs:
        - out/kitti_forecast/runs/${key}/run.json: {persist: true}
        - out/kitti_forecast/runs/${key}/weights.safetensors: {persist: true}
        - results/kitti_forecast/runs/${key}/curves: {persist: true}
        - results/kitti_forecast/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      forecaster-0: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti_forecast:evaluate@${key}
        evaluate out/kitti_forecast/runs/forecaster-0 out/kitti_forecast/shards/validation
        --params studies/kitti_forecast/params.yaml
        --out out/kitti_forecast/runs/${key} --summary results/kitti_forecast/runs/${key}/scores.json
      deps:
        - out/kitti_forecast/shards
      params:
        - out/kitti_forecast/plan/evaluate@${key}.json: [identity]
        - out/kitti_forecast/runs/forecaster-0/run.json: [weights_sha256]
      outs:
        - out/kitti_forecast/runs/${key}/objects.csv
        - out/kitti_forecast/runs/${key}/predictions.npz
        - results/kitti_forecast/runs/${key}/scores.json
        - results/kitti_forecast/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage kitti_forecast:tables
      tables results/kitti_forecast --params studies/kitti_forecast/params.yaml --replace
      --always forecast
    deps:
      - results/kitti_forecast/runs
    params:
      - out/kitti_forecast/plan/tables.json: [identity]
    outs:
      - results/kitti_forecast/forecast.csv: {cache: false}
      - results/kitti_forecast/forecast.md: {cache: false}
      - results/kitti_forecast/forecast.tex: {cache: false}
      - results/kitti_forecast/details: {cache: false}
      - results/kitti_forecast/metrics.json: {cache: false}
      - results/kitti_forecast/records.json: {cache: false}
      - results/kitti_forecast/recipe.json: {cache: false}
      - results/kitti_forecast/tables.provenance.json: {cache: false}
    metrics:
      - results/kitti_forecast/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage kitti_forecast:report
      report results/kitti_forecast --params studies/kitti_forecast/params.yaml
      --run out/kitti_forecast/runs/forecaster-0 --data out/kitti_forecast/shards/validation
    deps:
      - results/kitti_forecast/runs
      - out/kitti_forecast/shards
    params:
      - out/kitti_forecast/plan/report.json: [identity]
      - results/kitti_forecast/tables.provenance.json: [stage]
    outs:
      - results/kitti_forecast/report.html: {push: false}
      - results/kitti_forecast/report.provenance.json

params:
  - ../../results/kitti_forecast/recipe.json

plots:
  - kitti_forecast_miou:
      template: scatter
      x: horizon
      y:
        ../../results/kitti_forecast/forecast.csv: miou
  - kitti_forecast_loss:
      x: step
      y:
        ../../results/kitti_forecast/runs/forecaster-0/curves/plots/metrics/loss.tsv: loss
