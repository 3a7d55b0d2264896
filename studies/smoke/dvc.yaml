# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage smoke:plan sync smoke --check
    deps:
      - studies/smoke/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/smoke/plan: {cache: false}

  simulate:
    wdir: ../..
    cmd: >-
      savipp --stage smoke:simulate
      simulate --params studies/smoke/params.yaml --out out/smoke/raw
    params:
      - out/smoke/plan/simulate.json: [identity]
    outs:
      - out/smoke/raw
      - results/smoke/data/simulate.provenance.json

  prepare:
    foreach:
      training: {}
      validation: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage smoke:prepare@${key}
        prepare waymo out/smoke/raw/${key} --params studies/smoke/params.yaml
        --out out/smoke/shards/${key} --replace
      deps:
        - out/smoke/raw
      params:
        - out/smoke/plan/prepare@${key}.json: [identity]
      outs:
        - out/smoke/shards/${key}: {persist: true}
        - results/smoke/data/prepare-${key}.provenance.json: {persist: true}

  verify:
    wdir: ../..
    cmd: >-
      savipp --stage smoke:verify
      verify out/smoke/shards/training out/smoke/shards/validation
      --params studies/smoke/params.yaml --out results/smoke/data/verify.json
    deps:
      - out/smoke/shards
      - out/smoke/raw
    params:
      - out/smoke/plan/verify.json: [identity]
    outs:
      - results/smoke/data/verify.json
      - results/smoke/data/verify.provenance.json

  train:
    foreach:
      savipp_lite-0-0: {flags: ' --noise-cm 0 --seed 0'}
      savipp_lite-0-1: {flags: ' --noise-cm 0 --seed 1'}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage smoke:train@${key}
        train out/smoke/shards/training --validation out/smoke/shards/validation
        --params studies/smoke/params.yaml --model savipp_lite${item.flags}
        --out out/smoke/runs/${key} --curves results/smoke/runs/${key}/curves --replace
      deps:
        - out/smoke/shards
      params:
        - out/smoke/plan/train@${key}.json: [identity]
        - results/smoke/data/verify.provenance.json: [stage]
      outs:
        - out/smoke/runs/${key}/run.json: {persist: true}
        - out/smoke/runs/${key}/weights.safetensors: {persist: true}
        - results/smoke/runs/${key}/curves: {persist: true}
        - results/smoke/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      savipp_lite-0-0: {}
      savipp_lite-0-1: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage smoke:evaluate@${key}
        evaluate out/smoke/runs/${key} out/smoke/shards/validation
        --params studies/smoke/params.yaml
        --out out/smoke/runs/${key} --summary results/smoke/runs/${key}/scores.json
      deps:
        - out/smoke/shards
      params:
        - out/smoke/plan/evaluate@${key}.json: [identity]
        - out/smoke/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/smoke/runs/${key}/objects.csv
        - out/smoke/runs/${key}/predictions.npz
        - results/smoke/runs/${key}/scores.json
        - results/smoke/runs/${key}/evaluate.provenance.json

  baseline:
    foreach:
      box_copy: {}
      box_flow: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage smoke:baseline@${key}
        evaluate ${key} out/smoke/shards/validation
        --params studies/smoke/params.yaml
        --out out/smoke/runs/${key} --summary results/smoke/runs/${key}/scores.json
      deps:
        - out/smoke/shards
      params:
        - out/smoke/plan/baseline@${key}.json: [identity]
        - results/smoke/data/verify.provenance.json: [stage]
      outs:
        - out/smoke/runs/${key}/objects.csv
        - out/smoke/runs/${key}/predictions.npz
        - results/smoke/runs/${key}/scores.json
        - results/smoke/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage smoke:tables
      tables results/smoke --params studies/smoke/params.yaml --replace
      --always tracking --always segmentation
    deps:
      - results/smoke/runs
    params:
      - out/smoke/plan/tables.json: [identity]
    outs:
      - results/smoke/tracking.csv: {cache: false}
      - results/smoke/tracking.md: {cache: false}
      - results/smoke/tracking.tex: {cache: false}
      - results/smoke/segmentation.csv: {cache: false}
      - results/smoke/segmentation.md: {cache: false}
      - results/smoke/segmentation.tex: {cache: false}
      - results/smoke/details: {cache: false}
      - results/smoke/metrics.json: {cache: false}
      - results/smoke/records.json: {cache: false}
      - results/smoke/recipe.json: {cache: false}
      - results/smoke/tables.provenance.json: {cache: false}
    metrics:
      - results/smoke/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage smoke:report
      report results/smoke --params studies/smoke/params.yaml
      --run out/smoke/runs/savipp_lite-0-0 --data out/smoke/shards/validation
      --picture results/smoke/masks.gif
      --figures results/smoke/figures --long-videos out/smoke/shards/validation
    deps:
      - results/smoke/runs
      - out/smoke/shards
    params:
      - out/smoke/plan/report.json: [identity]
      - results/smoke/tables.provenance.json: [stage]
    outs:
      - results/smoke/report.html
      - results/smoke/masks.gif: {cache: false}
      - results/smoke/figures/comparison.png: {cache: false}
      - results/smoke/figures/comparison.pdf: {cache: false}
      - results/smoke/figures/long_clip.png: {cache: false}
      - results/smoke/figures/long_clip.pdf: {cache: false}
      - results/smoke/report.provenance.json: {cache: false}

params:
  - ../../results/smoke/recipe.json

plots:
  - smoke_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/smoke/tracking.csv: [com, box_miou]
  - smoke_loss:
      x: step
      y:
        ../../results/smoke/runs/savipp_lite-0-0/curves/plots/metrics/loss.tsv: loss
