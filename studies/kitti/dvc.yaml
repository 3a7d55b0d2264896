# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage kitti:plan sync kitti --check
    deps:
      - studies/kitti/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/kitti/plan: {cache: false}
    always_changed: true

  prepare:
    foreach:
      training: {flags: " --set 'prepare.sequences=[\"0000=0:153\", \"0003=0:143\"]'"}
      validation: {flags: " --set 'prepare.sequences=[\"0001=0:99\", \"0002=0:91\", \"0010=0:21\", \"0017=0:145\"]'"}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:prepare@${key}
        prepare kitti . --under-data-path --params studies/kitti/params.yaml${item.flags}
        --out out/kitti/shards/${key} --replace
      params:
        - out/kitti/plan/prepare@${key}.json: [identity]
      outs:
        - out/kitti/shards/${key}: {persist: true, push: false}
        - results/kitti/data/prepare-${key}.provenance.json: {persist: true}

  check:
    wdir: ../..
    cmd: >-
      savipp --stage kitti:check
      check out/kitti/shards/training out/kitti/shards/validation
      --out results/kitti/data/check.json
    deps:
      - out/kitti/shards
    params:
      - out/kitti/plan/check.json: [identity]
    outs:
      - results/kitti/data/check.json
      - results/kitti/data/check.provenance.json

  prepare_swept:
    foreach:
      prepare.size=375x1242-scored-validation: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:prepare_swept@${key}
        prepare kitti . --under-data-path --params studies/kitti/params.yaml --set prepare.size=375x1242 --set 'prepare.sequences=["0001=0:99", "0002=0:91", "0010=0:21", "0017=0:145"]'
        --out out/kitti/shards-prepare.size=375x1242-scored/validation --replace
      params:
        - out/kitti/plan/prepare_swept@${key}.json: [identity]
      outs:
        - out/kitti/shards-prepare.size=375x1242-scored/validation: {persist: true, push: false}
        - results/kitti/data/prepare_swept-${key}.provenance.json: {persist: true}

  check_swept_scored:
    foreach:
      prepare.size=375x1242-scored: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:check_swept_scored@${key}
        check out/kitti/shards-prepare.size=375x1242-scored/validation
        --out results/kitti/data/check_swept_scored-${key}.json
      deps:
        - out/kitti/shards-prepare.size=375x1242-scored
      params:
        - out/kitti/plan/check_swept_scored@${key}.json: [identity]
      outs:
        - results/kitti/data/check_swept_scored-${key}.json
        - results/kitti/data/check_swept_scored-${key}.provenance.json

  train:
    foreach:
      savipp_dino-0-0: {row: savipp_dino, flags: ' --noise-cm 0 --seed 0'}
      savipp_dino-0-1: {row: savipp_dino, flags: ' --noise-cm 0 --seed 1'}
      savipp_dino-0-2: {row: savipp_dino, flags: ' --noise-cm 0 --seed 2'}
      dino_no_lidar-0-0: {row: dino_no_lidar, flags: ' --noise-cm 0 --seed 0'}
      dino_no_lidar-0-1: {row: dino_no_lidar, flags: ' --noise-cm 0 --seed 1'}
      dino_no_lidar-0-2: {row: dino_no_lidar, flags: ' --noise-cm 0 --seed 2'}
      savipp_dino-10-0: {row: savipp_dino, flags: ' --noise-cm 10 --seed 0'}
      savipp_dino-20-0: {row: savipp_dino, flags: ' --noise-cm 20 --seed 0'}
      savipp_dino-40-0: {row: savipp_dino, flags: ' --noise-cm 40 --seed 0'}
      dino_untrained-0-0: {row: dino_untrained, flags: ' --noise-cm 0 --seed 0'}
      dino_no_pretraining-0-0: {row: dino_no_pretraining, flags: ' --noise-cm 0 --seed 0'}
      savipp_lite-0-0: {row: savipp_lite, flags: ' --noise-cm 0 --seed 0'}
      savipp_mini-0-0: {row: savipp_mini, flags: ' --noise-cm 0 --seed 0'}
      dino_no_rules-0-0: {row: dino_no_rules, flags: ' --noise-cm 0 --seed 0'}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:train@${key}
        train out/kitti/shards/training --validation out/kitti/shards/validation
        --params studies/kitti/params.yaml --model ${item.row}${item.flags}
        --out out/kitti/runs/${key} --curves results/kitti/runs/${key}/curves --replace
      deps:
        - out/kitti/shards
      params:
        - out/kitti/plan/train@${key}.json: [identity]
        - results/kitti/data/check.provenance.json: [stage]
      outs:
        - out/kitti/runs/${key}/run.json: {persist: true}
        - out/kitti/runs/${key}/weights.safetensors: {persist: true}
        - results/kitti/runs/${key}/curves: {persist: true}
        - results/kitti/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      savipp_dino-0-0: {flags: '', shards: out/kitti/shards, run: savipp_dino-0-0}
      savipp_dino-0-1: {flags: '', shards: out/kitti/shards, run: savipp_dino-0-1}
      savipp_dino-0-2: {flags: '', shards: out/kitti/shards, run: savipp_dino-0-2}
      dino_no_lidar-0-0: {flags: '', shards: out/kitti/shards, run: dino_no_lidar-0-0}
      dino_no_lidar-0-1: {flags: '', shards: out/kitti/shards, run: dino_no_lidar-0-1}
      dino_no_lidar-0-2: {flags: '', shards: out/kitti/shards, run: dino_no_lidar-0-2}
      savipp_dino-10-0: {flags: '', shards: out/kitti/shards, run: savipp_dino-10-0}
      savipp_dino-20-0: {flags: '', shards: out/kitti/shards, run: savipp_dino-20-0}
      savipp_dino-40-0: {flags: '', shards: out/kitti/shards, run: savipp_dino-40-0}
      dino_untrained-0-0: {flags: '', shards: out/kitti/shards, run: dino_untrained-0-0}
      dino_no_pretraining-0-0: {flags: '', shards: out/kitti/shards, run: dino_no_pretraining-0-0}
      savipp_lite-0-0: {flags: '', shards: out/kitti/shards, run: savipp_lite-0-0}
      savipp_mini-0-0: {flags: '', shards: out/kitti/shards, run: savipp_mini-0-0}
      savipp_dino-evaluate.size=375x1242-videos-0-0: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-0}
      savipp_dino-evaluate.size=375x1242-videos-0-1: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-1}
      savipp_dino-evaluate.size=375x1242-videos-0-2: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-2}
      savipp_dino-evaluate.size=375x1242-backwards-0-0: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-0}
      savipp_dino-evaluate.size=375x1242-backwards-0-1: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-1}
      savipp_dino-evaluate.size=375x1242-backwards-0-2: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, run: savipp_dino-0-2}
      dino_no_rules-evaluate.size=375x1242-videos-0-0: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, run: dino_no_rules-0-0}
      dino_no_rules-evaluate.size=375x1242-backwards-0-0: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, run: dino_no_rules-0-0}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:evaluate@${key}
        evaluate out/kitti/runs/${item.run} ${item.shards}/validation
        --params studies/kitti/params.yaml${item.flags}
        --out out/kitti/runs/${key} --summary results/kitti/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/kitti/plan/evaluate@${key}.json: [identity]
        - out/kitti/runs/${item.run}/run.json: [weights_sha256]
      outs:
        - out/kitti/runs/${key}/objects.csv
        - out/kitti/runs/${key}/predictions.npz
        - results/kitti/runs/${key}/scores.json
        - results/kitti/runs/${key}/evaluate.provenance.json

  baseline:
    foreach:
      box_copy: {flags: '', shards: out/kitti/shards, row: box_copy, gate: results/kitti/data/check.provenance.json}
      box_flow: {flags: '', shards: out/kitti/shards, row: box_flow, gate: results/kitti/data/check.provenance.json}
      box_copy-evaluate.size=375x1242-videos: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, row: box_copy, gate: results/kitti/data/check_swept_scored-prepare.size=375x1242-scored.provenance.json}
      box_copy-evaluate.size=375x1242-backwards: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, row: box_copy, gate: results/kitti/data/check_swept_scored-prepare.size=375x1242-scored.provenance.json}
      box_flow-evaluate.size=375x1242-videos: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=videos', shards: out/kitti/shards-prepare.size=375x1242-scored, row: box_flow, gate: results/kitti/data/check_swept_scored-prepare.size=375x1242-scored.provenance.json}
      box_flow-evaluate.size=375x1242-backwards: {flags: ' --set evaluate.size=375x1242 --set evaluate.protocol=backwards', shards: out/kitti/shards-prepare.size=375x1242-scored, row: box_flow, gate: results/kitti/data/check_swept_scored-prepare.size=375x1242-scored.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage kitti:baseline@${key}
        evaluate ${item.row} ${item.shards}/validation
        --params studies/kitti/params.yaml${item.flags}
        --out out/kitti/runs/${key} --summary results/kitti/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/kitti/plan/baseline@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/kitti/runs/${key}/objects.csv
        - out/kitti/runs/${key}/predictions.npz
        - results/kitti/runs/${key}/scores.json
        - results/kitti/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage kitti:tables
      tables results/kitti --params studies/kitti/params.yaml --replace
      --always tracking --always segmentation --always videos --always claims
    deps:
      - results/kitti/runs
    params:
      - out/kitti/plan/tables.json: [identity]
    outs:
      - results/kitti/tracking.csv: {cache: false}
      - results/kitti/tracking.md: {cache: false}
      - results/kitti/tracking.tex: {cache: false}
      - results/kitti/segmentation.csv: {cache: false}
      - results/kitti/segmentation.md: {cache: false}
      - results/kitti/segmentation.tex: {cache: false}
      - results/kitti/videos.csv: {cache: false}
      - results/kitti/videos.md: {cache: false}
      - results/kitti/videos.tex: {cache: false}
      - results/kitti/claims.csv: {cache: false}
      - results/kitti/claims.md: {cache: false}
      - results/kitti/claims.tex: {cache: false}
      - results/kitti/details: {cache: false}
      - results/kitti/metrics.json: {cache: false}
      - results/kitti/records.json: {cache: false}
      - results/kitti/recipe.json: {cache: false}
      - results/kitti/tables.provenance.json: {cache: false}
    metrics:
      - results/kitti/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage kitti:report
      report results/kitti --params studies/kitti/params.yaml
      --run out/kitti/runs/savipp_dino-0-0 --data out/kitti/shards/validation
      --figures results/kitti/figures --long-videos out/kitti/shards/validation
    deps:
      - results/kitti/runs
      - out/kitti/shards
    params:
      - out/kitti/plan/report.json: [identity]
      - results/kitti/tables.provenance.json: [stage]
    outs:
      - results/kitti/report.html: {push: false}
      - results/kitti/figures/comparison.png: {push: false}
      - results/kitti/figures/comparison.pdf: {push: false}
      - results/kitti/figures/long_clip.png: {push: false}
      - results/kitti/figures/long_clip.pdf: {push: false}
      - results/kitti/report.provenance.json

params:
  - ../../results/kitti/recipe.json

plots:
  - kitti_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/kitti/tracking.csv: [com, box_miou]
  - kitti_loss:
      x: step
      y:
        ../../results/kitti/runs/savipp_dino-0-0/curves/plots/metrics/loss.tsv: loss
