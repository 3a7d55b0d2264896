# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage camvid:plan sync camvid --check
    deps:
      - studies/camvid/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/camvid/plan: {cache: false}
    always_changed: true

  prepare:
    foreach:
      training: {flags: " --set 'prepare.frames=\"0:60\"'"}
      validation: {flags: " --set 'prepare.frames=\"-35:\"'"}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage camvid:prepare@${key}
        prepare labelmaps . --under-data-path --params studies/camvid/params.yaml${item.flags}
        --out out/camvid/shards/${key} --replace
      params:
        - out/camvid/plan/prepare@${key}.json: [identity]
      outs:
        - out/camvid/shards/${key}: {persist: true, push: false}
        - results/camvid/data/prepare-${key}.provenance.json: {persist: true}

  check:
    wdir: ../..
    cmd: >-
      savipp --stage camvid:check
      check out/camvid/shards/training out/camvid/shards/validation
      --out results/camvid/data/check.json
    deps:
      - out/camvid/shards
    params:
      - out/camvid/plan/check.json: [identity]
    outs:
      - results/camvid/data/check.json
      - results/camvid/data/check.provenance.json

  baseline:
    foreach:
      copy_last: {}
      flow_warp: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage camvid:baseline@${key}
        evaluate ${key} out/camvid/shards/validation
        --params studies/camvid/params.yaml
        --out out/camvid/runs/${key} --summary results/camvid/runs/${key}/scores.json
      deps:
        - out/camvid/shards
      params:
        - out/camvid/plan/baseline@${key}.json: [identity]
        - results/camvid/data/check.provenance.json: [stage]
      outs:
        - out/camvid/runs/${key}/objects.csv
        - out/camvid/runs/${key}/predictions.npz
        - results/camvid/runs/${key}/scores.json
        - results/camvid/runs/${key}/evaluate.provenance.json

  train:
    foreach:
      forecaster-0: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage camvid:train@${key}
        train out/camvid/shards/training --validation out/camvid/shards/validation
        --params studies/camvid/params.yaml --model forecaster --seed 0
        --out out/camvid/runs/${key} --curves results/camvid/runs/${key}/curves --replace
      deps:
        - out/camvid/shards
      params:
        - out/camvid/plan/train@${key}.json: [identity]
        - results/camvid/data/check.provenance.json: [stage]
      outs:
        - out/camvid/runs/${key}/run.json: {persist: true}
        - out/camvid/runs/${key}/weights.safetensors: {persist: true}
        - results/camvid/runs/${key}/curves: {persist: true}
        - results/camvid/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      forecaster-0: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage camvid:evaluate@${key}
        evaluate out/camvid/runs/forecaster-0 out/camvid/shards/validation
        --params studies/camvid/params.yaml
        --out out/camvid/runs/${key} --summary results/camvid/runs/${key}/scores.json
      deps:
        - out/camvid/shards
      params:
        - out/camvid/plan/evaluate@${key}.json: [identity]
        - out/camvid/runs/forecaster-0/run.json: [weights_sha256]
      outs:
        - out/camvid/runs/${key}/objects.csv
        - out/camvid/runs/${key}/predictions.npz
        - results/camvid/runs/${key}/scores.json
        - results/camvid/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage camvid:tables
      tables results/camvid --params studies/camvid/params.yaml --replace
      --always forecast
    deps:
      - results/camvid/runs
    params:
      - out/camvid/plan/tables.json: [identity]
    outs:
      - results/camvid/forecast.csv: {cache: false}
      - results/camvid/forecast.md: {cache: false}
      - results/camvid/forecast.tex: {cache: false}
      - results/camvid/details: {cache: false}
      - results/camvid/metrics.json: {cache: false}
      - results/camvid/records.json: {cache: false}
      - results/camvid/recipe.json: {cache: false}
      - results/camvid/tables.provenance.json: {cache: false}
    metrics:
      - results/camvid/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage camvid:report
      report results/camvid --params studies/camvid/params.yaml
      --run out/camvid/runs/forecaster-0 --data out/camvid/shards/validation
    deps:
      - results/camvid/runs
      - out/camvid/shards
    params:
      - out/camvid/plan/report.json: [identity]
      - results/camvid/tables.provenance.json: [stage]
    outs:
      - results/camvid/report.html: {push: false}
      - results/camvid/report.provenance.json

params:
  - ../../results/camvid/recipe.json

plots:
  - camvid_miou:
      template: scatter
      x: horizon
      y:
        ../../results/camvid/forecast.csv: miou
  - camvid_loss:
      x: step
      y:
        ../../results/camvid/runs/forecaster-0/curves/plots/metrics/loss.tsv: loss
