# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage waymo:plan sync waymo --check
    deps:
      - studies/waymo/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/waymo/plan: {cache: false}
    always_changed: true

  prepare:
    foreach:
      128x192-training: {input: training, split: training, flags: ' --set prepare.size=128x192', shards: out/waymo/shards/128x192}
      128x192-validation: {input: validation, split: validation, flags: ' --set prepare.size=128x192', shards: out/waymo/shards/128x192}
      256x384-training: {input: training, split: training, flags: ' --set prepare.size=256x384', shards: out/waymo/shards/256x384}
      256x384-validation: {input: validation, split: validation, flags: ' --set prepare.size=256x384', shards: out/waymo/shards/256x384}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:prepare@${key}
        prepare waymo ${item.input} --under-data-path --params studies/waymo/params.yaml${item.flags}
        --out ${item.shards}/${item.split} --replace
      params:
        - out/waymo/plan/prepare@${key}.json: [identity]
      outs:
        - ${item.shards}/${item.split}: {persist: true, push: false}
        - results/waymo/data/prepare-${key}.provenance.json: {persist: true}

  check:
    foreach:
      128x192: {shards: out/waymo/shards/128x192}
      256x384: {shards: out/waymo/shards/256x384}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:check@${key}
        check ${item.shards}/training ${item.shards}/validation
        --expect 798 --expect 202 --out results/waymo/data/check-${key}.json
      deps:
        - ${item.shards}
      params:
        - out/waymo/plan/check@${key}.json: [identity]
      outs:
        - results/waymo/data/check-${key}.json
        - results/waymo/data/check-${key}.provenance.json

  verify:
    foreach:
      128x192: {shards: out/waymo/shards/128x192}
      256x384: {shards: out/waymo/shards/256x384}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:verify@${key}
        verify ${item.shards}/training ${item.shards}/validation
        --params studies/waymo/params.yaml --out results/waymo/data/verify-${key}.json
      deps:
        - ${item.shards}
      params:
        - out/waymo/plan/verify@${key}.json: [identity]
        - results/waymo/data/check-${key}.provenance.json: [stage]
      outs:
        - results/waymo/data/verify-${key}.json
        - results/waymo/data/verify-${key}.provenance.json

  train:
    foreach:
      savipp-128x192-0-100-0: {row: savipp, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-100-1: {row: savipp, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-100-2: {row: savipp, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-10-100-0: {row: savipp, flags: ' --noise-cm 10 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-10-100-1: {row: savipp, flags: ' --noise-cm 10 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-10-100-2: {row: savipp, flags: ' --noise-cm 10 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-20-100-0: {row: savipp, flags: ' --noise-cm 20 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-20-100-1: {row: savipp, flags: ' --noise-cm 20 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-20-100-2: {row: savipp, flags: ' --noise-cm 20 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-40-100-0: {row: savipp, flags: ' --noise-cm 40 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-40-100-1: {row: savipp, flags: ' --noise-cm 40 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-40-100-2: {row: savipp, flags: ' --noise-cm 40 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-50-0: {row: savipp, flags: ' --noise-cm 0 --points-percent 50 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-50-1: {row: savipp, flags: ' --noise-cm 0 --points-percent 50 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-50-2: {row: savipp, flags: ' --noise-cm 0 --points-percent 50 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-25-0: {row: savipp, flags: ' --noise-cm 0 --points-percent 25 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-25-1: {row: savipp, flags: ' --noise-cm 0 --points-percent 25 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-25-2: {row: savipp, flags: ' --noise-cm 0 --points-percent 25 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-10-0: {row: savipp, flags: ' --noise-cm 0 --points-percent 10 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-10-1: {row: savipp, flags: ' --noise-cm 0 --points-percent 10 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp-128x192-0-10-2: {row: savipp, flags: ' --noise-cm 0 --points-percent 10 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      box_propagation-128x192-0-100-0: {row: box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      box_propagation-128x192-0-100-1: {row: box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      box_propagation-128x192-0-100-2: {row: box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_rgb-128x192-0-100-0: {row: savi_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_rgb-128x192-0-100-1: {row: savi_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_rgb-128x192-0-100-2: {row: savi_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_depth-128x192-0-100-0: {row: savi_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_depth-128x192-0-100-1: {row: savi_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savi_depth-128x192-0-100-2: {row: savi_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      supervised-128x192-0-100-0: {row: supervised, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      supervised-128x192-0-100-1: {row: supervised, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      supervised-128x192-0-100-2: {row: supervised, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_anchored-128x192-0-100-0: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_anchored-128x192-0-100-1: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_anchored-128x192-0-100-2: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_dino-128x192-0-100-0: {row: savipp_dino, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_dino-128x192-0-100-1: {row: savipp_dino, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_dino-128x192-0-100-2: {row: savipp_dino, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      unconditional-128x192-0-100-0: {row: unconditional, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      unconditional-128x192-0-100-1: {row: unconditional, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      unconditional-128x192-0-100-2: {row: unconditional, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_rgb-128x192-0-100-0: {row: simone_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_rgb-128x192-0-100-1: {row: simone_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_rgb-128x192-0-100-2: {row: simone_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_depth-128x192-0-100-0: {row: simone_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_depth-128x192-0-100-1: {row: simone_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      simone_depth-128x192-0-100-2: {row: simone_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/128x192, gate: results/waymo/data/verify-128x192.provenance.json}
      savipp_hr-256x384-0-100-0: {row: savipp_hr, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/waymo/shards/256x384, gate: results/waymo/data/verify-256x384.provenance.json}
      savipp_hr-256x384-0-100-1: {row: savipp_hr, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/waymo/shards/256x384, gate: results/waymo/data/verify-256x384.provenance.json}
      savipp_hr-256x384-0-100-2: {row: savipp_hr, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/waymo/shards/256x384, gate: results/waymo/data/verify-256x384.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:train@${key}
        train ${item.shards}/training --validation ${item.shards}/validation
        --params studies/waymo/params.yaml --model ${item.row}${item.flags}
        --out out/waymo/runs/${key} --curves results/waymo/runs/${key}/curves --replace
      deps:
        - ${item.shards}
      params:
        - out/waymo/plan/train@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/waymo/runs/${key}/run.json: {persist: true}
        - out/waymo/runs/${key}/weights.safetensors: {persist: true}
        - results/waymo/runs/${key}/curves: {persist: true}
        - results/waymo/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      savipp-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-10-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-10-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-10-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-20-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-20-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-20-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-40-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-40-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-40-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-50-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-50-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-50-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-25-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-25-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-25-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-10-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-10-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp-128x192-0-10-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      box_propagation-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      box_propagation-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      box_propagation-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_rgb-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_rgb-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_rgb-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_depth-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_depth-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savi_depth-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      supervised-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      supervised-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      supervised-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_anchored-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_anchored-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_anchored-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_dino-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_dino-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_dino-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      unconditional-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      unconditional-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      unconditional-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_rgb-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_rgb-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_rgb-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_depth-128x192-0-100-0: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_depth-128x192-0-100-1: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      simone_depth-128x192-0-100-2: {flags: ' --data-name 128x192', shards: out/waymo/shards/128x192}
      savipp_hr-256x384-0-100-0: {flags: ' --data-name 256x384', shards: out/waymo/shards/256x384}
      savipp_hr-256x384-0-100-1: {flags: ' --data-name 256x384', shards: out/waymo/shards/256x384}
      savipp_hr-256x384-0-100-2: {flags: ' --data-name 256x384', shards: out/waymo/shards/256x384}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:evaluate@${key}
        evaluate out/waymo/runs/${key} ${item.shards}/validation
        --params studies/waymo/params.yaml${item.flags}
        --out out/waymo/runs/${key} --summary results/waymo/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/waymo/plan/evaluate@${key}.json: [identity]
        - out/waymo/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/waymo/runs/${key}/objects.csv
        - out/waymo/runs/${key}/predictions.npz
        - results/waymo/runs/${key}/scores.json
        - results/waymo/runs/${key}/evaluate.provenance.json

  baseline:
    foreach:
      box_copy-128x192: {row: box_copy}
      box_flow-128x192: {row: box_flow}
      kmeans_depth-128x192: {row: kmeans_depth}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage waymo:baseline@${key}
        evaluate ${item.row} out/waymo/shards/128x192/validation
        --params studies/waymo/params.yaml --data-name 128x192
        --out out/waymo/runs/${key} --summary results/waymo/runs/${key}/scores.json
      deps:
        - out/waymo/shards/128x192
      params:
        - out/waymo/plan/baseline@${key}.json: [identity]
        - results/waymo/data/verify-128x192.provenance.json: [stage]
      outs:
        - out/waymo/runs/${key}/objects.csv
        - out/waymo/runs/${key}/predictions.npz
        - results/waymo/runs/${key}/scores.json
        - results/waymo/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage waymo:tables
      tables results/waymo --params studies/waymo/params.yaml --replace
      --always tracking --always segmentation --always claims
    deps:
      - results/waymo/runs
    params:
      - out/waymo/plan/tables.json: [identity]
    outs:
      - results/waymo/tracking.csv: {cache: false}
      - results/waymo/tracking.md: {cache: false}
      - results/waymo/tracking.tex: {cache: false}
      - results/waymo/segmentation.csv: {cache: false}
      - results/waymo/segmentation.md: {cache: false}
      - results/waymo/segmentation.tex: {cache: false}
      - results/waymo/claims.csv: {cache: false}
      - results/waymo/claims.md: {cache: false}
      - results/waymo/claims.tex: {cache: false}
      - results/waymo/details: {cache: false}
      - results/waymo/metrics.json: {cache: false}
      - results/waymo/records.json: {cache: false}
      - results/waymo/recipe.json: {cache: false}
      - results/waymo/tables.provenance.json: {cache: false}
    metrics:
      - results/waymo/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage waymo:report
      report results/waymo --params studies/waymo/params.yaml
      --run out/waymo/runs/savipp-128x192-0-100-0 --data out/waymo/shards/128x192/validation
      --figures results/waymo/figures --long-videos out/waymo/shards/128x192/validation
    deps:
      - results/waymo/runs
      - out/waymo/shards/128x192
    params:
      - out/waymo/plan/report.json: [identity]
      - results/waymo/tables.provenance.json: [stage]
    outs:
      - results/waymo/report.html: {push: false}
      - results/waymo/figures/comparison.png: {push: false}
      - results/waymo/figures/comparison.pdf: {push: false}
      - results/waymo/figures/long_clip.png: {push: false}
      - results/waymo/figures/long_clip.pdf: {push: false}
      - results/waymo/report.provenance.json

params:
  - ../../results/waymo/recipe.json

plots:
  - waymo_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/waymo/tracking.csv: [com, box_miou]
  - waymo_loss:
      x: step
      y:
        ../../results/waymo/runs/savipp-128x192-0-100-0/curves/plots/metrics/loss.tsv: loss
