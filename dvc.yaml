# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    cmd: savipp --stage demo:plan sync demo --check
    deps:
      - params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/demo/plan: {cache: false}

  simulate:
    cmd: >-
      savipp --stage demo:simulate
      simulate --params params.yaml --out out/demo/raw
    params:
      - out/demo/plan/simulate.json: [identity]
    outs:
      - out/demo/raw
      - results/demo/data/simulate.provenance.json

  prepare:
    foreach:
      training: {}
      validation: {}
      test: {}
    do:
      cmd: >-
        savipp --stage demo:prepare@${key}
        prepare waymo out/demo/raw/${key} --params params.yaml
        --out out/demo/shards/${key} --replace
      deps:
        - out/demo/raw
      params:
        - out/demo/plan/prepare@${key}.json: [identity]
      outs:
        - out/demo/shards/${key}: {persist: true}
        - results/demo/data/prepare-${key}.provenance.json: {persist: true}

  verify:
    cmd: >-
      savipp --stage demo:verify
      verify out/demo/shards/training out/demo/shards/validation out/demo/shards/test
      --params params.yaml --out results/demo/data/verify.json
    deps:
      - out/demo/shards
      - out/demo/raw
    params:
      - out/demo/plan/verify.json: [identity]
    outs:
      - results/demo/data/verify.json
      - results/demo/data/verify.provenance.json

  train:
    foreach:
      savipp_mini-0-0: {row: savipp_mini, flags: ' --noise-cm 0 --seed 0'}
      savipp_mini-40-0: {row: savipp_mini, flags: ' --noise-cm 40 --seed 0'}
      savipp_lite-0-0: {row: savipp_lite, flags: ' --noise-cm 0 --seed 0'}
    do:
      cmd: >-
        savipp --stage demo:train@${key}
        train out/demo/shards/training --validation out/demo/shards/validation
        --params params.yaml --model ${item.row}${item.flags}
        --out out/demo/runs/${key} --curves results/demo/runs/${key}/curves --replace
      deps:
        - out/demo/shards
      params:
        - out/demo/plan/train@${key}.json: [identity]
        - results/demo/data/verify.provenance.json: [stage]
      outs:
        - out/demo/runs/${key}/run.json: {persist: true}
        - out/demo/runs/${key}/weights.safetensors: {persist: true}
        - results/demo/runs/${key}/curves: {persist: true}
        - results/demo/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      savipp_mini-0-0: {}
      savipp_mini-40-0: {}
      savipp_lite-0-0: {}
    do:
      cmd: >-
        savipp --stage demo:evaluate@${key}
        evaluate out/demo/runs/${key} out/demo/shards/test
        --params params.yaml
        --out out/demo/runs/${key} --summary results/demo/runs/${key}/scores.json
      deps:
        - out/demo/shards
      params:
        - out/demo/plan/evaluate@${key}.json: [identity]
        - out/demo/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/demo/runs/${key}/objects.csv
        - out/demo/runs/${key}/predictions.npz
        - results/demo/runs/${key}/scores.json
        - results/demo/runs/${key}/evaluate.provenance.json

  baseline:
    foreach:
      box_copy: {}
      box_flow: {}
    do:
      cmd: >-
        savipp --stage demo:baseline@${key}
        evaluate ${key} out/demo/shards/test
        --params params.yaml
        --out out/demo/runs/${key} --summary results/demo/runs/${key}/scores.json
      deps:
        - out/demo/shards
      params:
        - out/demo/plan/baseline@${key}.json: [identity]
        - results/demo/data/verify.provenance.json: [stage]
      outs:
        - out/demo/runs/${key}/objects.csv
        - out/demo/runs/${key}/predictions.npz
        - results/demo/runs/${key}/scores.json
        - results/demo/runs/${key}/evaluate.provenance.json

  tables:
    cmd: >-
      savipp --stage demo:tables
      tables results/demo --params params.yaml --replace
      --always tracking --always segmentation --always claims
    deps:
      - results/demo/runs
    params:
      - out/demo/plan/tables.json: [identity]
    outs:
      - results/demo/tracking.csv: {cache: false}
      - results/demo/tracking.md: {cache: false}
      - results/demo/tracking.tex: {cache: false}
      - results/demo/segmentation.csv: {cache: false}
      - results/demo/segmentation.md: {cache: false}
      - results/demo/segmentation.tex: {cache: false}
      - results/demo/claims.csv: {cache: false}
      - results/demo/claims.md: {cache: false}
      - results/demo/claims.tex: {cache: false}
      - results/demo/details: {cache: false}
      - results/demo/metrics.json: {cache: false}
      - results/demo/records.json: {cache: false}
      - results/demo/recipe.json: {cache: false}
      - results/demo/tables.provenance.json: {cache: false}
    metrics:
      - results/demo/headline.json: {cache: false}

  report:
    cmd: >-
      savipp --stage demo:report
      report results/demo --params params.yaml
      --run out/demo/runs/savipp_mini-0-0 --data out/demo/shards/test
      --picture results/demo/masks.gif
      --figures results/demo/figures --long-videos out/demo/shards/validation
    deps:
      - results/demo/runs
      - out/demo/shards
    params:
      - out/demo/plan/report.json: [identity]
      - results/demo/tables.provenance.json: [stage]
    outs:
      - results/demo/report.html
      - results/demo/masks.gif: {cache: false}
      - results/demo/figures/comparison.png: {cache: false}
      - results/demo/figures/comparison.pdf: {cache: false}
      - results/demo/figures/long_clip.png: {cache: false}
      - results/demo/figures/long_clip.pdf: {cache: false}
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
        results/demo/runs/savipp_mini-0-0/curves/plots/metrics/loss.tsv: loss
