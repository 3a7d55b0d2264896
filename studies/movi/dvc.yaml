# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage movi:plan sync movi --check
    deps:
      - studies/movi/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/movi/plan: {cache: false}
    always_changed: true

  prepare:
    foreach:
      movi_c-train: {input: "'movi_c/128x128/1.0.0/movi_c-train.tfrecord-*'", split: train, shards: out/movi/shards/movi_c}
      movi_c-validation: {input: "'movi_c/128x128/1.0.0/movi_c-validation.tfrecord-*'", split: validation, shards: out/movi/shards/movi_c}
      movi_d-train: {input: "'movi_d/128x128/1.0.0/movi_d-train.tfrecord-*'", split: train, shards: out/movi/shards/movi_d}
      movi_d-validation: {input: "'movi_d/128x128/1.0.0/movi_d-validation.tfrecord-*'", split: validation, shards: out/movi/shards/movi_d}
      movi_e-train: {input: "'movi_e/128x128/1.0.0/movi_e-train.tfrecord-*'", split: train, shards: out/movi/shards/movi_e}
      movi_e-validation: {input: "'movi_e/128x128/1.0.0/movi_e-validation.tfrecord-*'", split: validation, shards: out/movi/shards/movi_e}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage movi:prepare@${key}
        prepare movi ${item.input} --under-data-path --params studies/movi/params.yaml
        --out ${item.shards}/${item.split} --replace
      params:
        - out/movi/plan/prepare@${key}.json: [identity]
      outs:
        - ${item.shards}/${item.split}: {persist: true, push: false}
        - results/movi/data/prepare-${key}.provenance.json: {persist: true}

  check:
    foreach:
      movi_c: {shards: out/movi/shards/movi_c}
      movi_d: {shards: out/movi/shards/movi_d}
      movi_e: {shards: out/movi/shards/movi_e}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage movi:check@${key}
        check ${item.shards}/train ${item.shards}/validation
        --out results/movi/data/check-${key}.json
      deps:
        - ${item.shards}
      params:
        - out/movi/plan/check@${key}.json: [identity]
      outs:
        - results/movi/data/check-${key}.json
        - results/movi/data/check-${key}.provenance.json

  baseline:
    foreach:
      box_copy-movi_c: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c, row: box_copy, gate: results/movi/data/check-movi_c.provenance.json}
      box_copy-movi_d: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d, row: box_copy, gate: results/movi/data/check-movi_d.provenance.json}
      box_copy-movi_e: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e, row: box_copy, gate: results/movi/data/check-movi_e.provenance.json}
      box_flow-movi_c: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c, row: box_flow, gate: results/movi/data/check-movi_c.provenance.json}
      box_flow-movi_d: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d, row: box_flow, gate: results/movi/data/check-movi_d.provenance.json}
      box_flow-movi_e: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e, row: box_flow, gate: results/movi/data/check-movi_e.provenance.json}
      kmeans_depth-movi_c: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c, row: kmeans_depth, gate: results/movi/data/check-movi_c.provenance.json}
      kmeans_depth-movi_d: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d, row: kmeans_depth, gate: results/movi/data/check-movi_d.provenance.json}
      kmeans_depth-movi_e: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e, row: kmeans_depth, gate: results/movi/data/check-movi_e.provenance.json}
      kmeans_flow-movi_c: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c, row: kmeans_flow, gate: results/movi/data/check-movi_c.provenance.json}
      kmeans_flow-movi_d: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d, row: kmeans_flow, gate: results/movi/data/check-movi_d.provenance.json}
      kmeans_flow-movi_e: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e, row: kmeans_flow, gate: results/movi/data/check-movi_e.provenance.json}
      kmeans_flow_depth-movi_c: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c, row: kmeans_flow_depth, gate: results/movi/data/check-movi_c.provenance.json}
      kmeans_flow_depth-movi_d: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d, row: kmeans_flow_depth, gate: results/movi/data/check-movi_d.provenance.json}
      kmeans_flow_depth-movi_e: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e, row: kmeans_flow_depth, gate: results/movi/data/check-movi_e.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage movi:baseline@${key}
        evaluate ${item.row} ${item.shards}/validation
        --params studies/movi/params.yaml${item.flags}
        --out out/movi/runs/${key} --summary results/movi/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/movi/plan/baseline@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/movi/runs/${key}/objects.csv
        - out/movi/runs/${key}/predictions.npz
        - results/movi/runs/${key}/scores.json
        - results/movi/runs/${key}/evaluate.provenance.json

  train:
    foreach:
      crw_c-movi_c-0: {row: crw_c, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      crw_c-movi_c-1: {row: crw_c, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      crw_c-movi_c-2: {row: crw_c, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      crw_c-movi_c-3: {row: crw_c, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      crw_c-movi_c-4: {row: crw_c, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      crw_d_e-movi_d-0: {row: crw_d_e, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      crw_d_e-movi_d-1: {row: crw_d_e, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      crw_d_e-movi_d-2: {row: crw_d_e, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      crw_d_e-movi_d-3: {row: crw_d_e, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      crw_d_e-movi_d-4: {row: crw_d_e, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      crw_d_e-movi_e-0: {row: crw_d_e, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      crw_d_e-movi_e-1: {row: crw_d_e, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      crw_d_e-movi_e-2: {row: crw_d_e, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      crw_d_e-movi_e-3: {row: crw_d_e, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      crw_d_e-movi_e-4: {row: crw_d_e, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      box_propagation-movi_c-0: {row: box_propagation, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      box_propagation-movi_c-1: {row: box_propagation, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      box_propagation-movi_c-2: {row: box_propagation, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      box_propagation-movi_c-3: {row: box_propagation, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      box_propagation-movi_c-4: {row: box_propagation, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      box_propagation-movi_d-0: {row: box_propagation, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      box_propagation-movi_d-1: {row: box_propagation, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      box_propagation-movi_d-2: {row: box_propagation, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      box_propagation-movi_d-3: {row: box_propagation, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      box_propagation-movi_d-4: {row: box_propagation, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      box_propagation-movi_e-0: {row: box_propagation, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      box_propagation-movi_e-1: {row: box_propagation, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      box_propagation-movi_e-2: {row: box_propagation, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      box_propagation-movi_e-3: {row: box_propagation, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      box_propagation-movi_e-4: {row: box_propagation, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savi-movi_c-0: {row: savi, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savi-movi_c-1: {row: savi, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savi-movi_c-2: {row: savi, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savi-movi_c-3: {row: savi, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savi-movi_c-4: {row: savi, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savi-movi_d-0: {row: savi, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savi-movi_d-1: {row: savi, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savi-movi_d-2: {row: savi, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savi-movi_d-3: {row: savi, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savi-movi_d-4: {row: savi, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savi-movi_e-0: {row: savi, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savi-movi_e-1: {row: savi, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savi-movi_e-2: {row: savi, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savi-movi_e-3: {row: savi, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savi-movi_e-4: {row: savi, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savipp-movi_c-0: {row: savipp, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savipp-movi_c-1: {row: savipp, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savipp-movi_c-2: {row: savipp, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savipp-movi_c-3: {row: savipp, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savipp-movi_c-4: {row: savipp, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      savipp-movi_d-0: {row: savipp, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savipp-movi_d-1: {row: savipp, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savipp-movi_d-2: {row: savipp, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savipp-movi_d-3: {row: savipp, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savipp-movi_d-4: {row: savipp, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      savipp-movi_e-0: {row: savipp, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savipp-movi_e-1: {row: savipp, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savipp-movi_e-2: {row: savipp, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savipp-movi_e-3: {row: savipp, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      savipp-movi_e-4: {row: savipp, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer-movi_c-0: {row: no_transformer, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer-movi_c-1: {row: no_transformer, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer-movi_c-2: {row: no_transformer, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer-movi_c-3: {row: no_transformer, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer-movi_c-4: {row: no_transformer, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer-movi_d-0: {row: no_transformer, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer-movi_d-1: {row: no_transformer, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer-movi_d-2: {row: no_transformer, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer-movi_d-3: {row: no_transformer, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer-movi_d-4: {row: no_transformer, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer-movi_e-0: {row: no_transformer, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer-movi_e-1: {row: no_transformer, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer-movi_e-2: {row: no_transformer, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer-movi_e-3: {row: no_transformer, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer-movi_e-4: {row: no_transformer, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop-movi_c-0: {row: no_transformer_crop, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop-movi_c-1: {row: no_transformer_crop, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop-movi_c-2: {row: no_transformer_crop, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop-movi_c-3: {row: no_transformer_crop, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop-movi_c-4: {row: no_transformer_crop, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop-movi_d-0: {row: no_transformer_crop, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop-movi_d-1: {row: no_transformer_crop, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop-movi_d-2: {row: no_transformer_crop, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop-movi_d-3: {row: no_transformer_crop, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop-movi_d-4: {row: no_transformer_crop, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop-movi_e-0: {row: no_transformer_crop, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop-movi_e-1: {row: no_transformer_crop, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop-movi_e-2: {row: no_transformer_crop, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop-movi_e-3: {row: no_transformer_crop, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop-movi_e-4: {row: no_transformer_crop, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop_depth-movi_c-0: {row: no_transformer_crop_depth, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop_depth-movi_c-1: {row: no_transformer_crop_depth, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop_depth-movi_c-2: {row: no_transformer_crop_depth, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop_depth-movi_c-3: {row: no_transformer_crop_depth, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop_depth-movi_c-4: {row: no_transformer_crop_depth, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_transformer_crop_depth-movi_d-0: {row: no_transformer_crop_depth, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop_depth-movi_d-1: {row: no_transformer_crop_depth, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop_depth-movi_d-2: {row: no_transformer_crop_depth, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop_depth-movi_d-3: {row: no_transformer_crop_depth, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop_depth-movi_d-4: {row: no_transformer_crop_depth, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_transformer_crop_depth-movi_e-0: {row: no_transformer_crop_depth, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop_depth-movi_e-1: {row: no_transformer_crop_depth, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop_depth-movi_e-2: {row: no_transformer_crop_depth, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop_depth-movi_e-3: {row: no_transformer_crop_depth, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_transformer_crop_depth-movi_e-4: {row: no_transformer_crop_depth, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_flow-movi_c-0: {row: no_flow, flags: ' --seed 0', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_flow-movi_c-1: {row: no_flow, flags: ' --seed 1', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_flow-movi_c-2: {row: no_flow, flags: ' --seed 2', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_flow-movi_c-3: {row: no_flow, flags: ' --seed 3', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_flow-movi_c-4: {row: no_flow, flags: ' --seed 4', shards: out/movi/shards/movi_c, gate: results/movi/data/check-movi_c.provenance.json}
      no_flow-movi_d-0: {row: no_flow, flags: ' --seed 0', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_flow-movi_d-1: {row: no_flow, flags: ' --seed 1', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_flow-movi_d-2: {row: no_flow, flags: ' --seed 2', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_flow-movi_d-3: {row: no_flow, flags: ' --seed 3', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_flow-movi_d-4: {row: no_flow, flags: ' --seed 4', shards: out/movi/shards/movi_d, gate: results/movi/data/check-movi_d.provenance.json}
      no_flow-movi_e-0: {row: no_flow, flags: ' --seed 0', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_flow-movi_e-1: {row: no_flow, flags: ' --seed 1', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_flow-movi_e-2: {row: no_flow, flags: ' --seed 2', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_flow-movi_e-3: {row: no_flow, flags: ' --seed 3', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
      no_flow-movi_e-4: {row: no_flow, flags: ' --seed 4', shards: out/movi/shards/movi_e, gate: results/movi/data/check-movi_e.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage movi:train@${key}
        train ${item.shards}/train --validation ${item.shards}/validation
        --params studies/movi/params.yaml --model ${item.row}${item.flags}
        --out out/movi/runs/${key} --curves results/movi/runs/${key}/curves --replace
      deps:
        - ${item.shards}
      params:
        - out/movi/plan/train@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/movi/runs/${key}/run.json: {persist: true}
        - out/movi/runs/${key}/weights.safetensors: {persist: true}
        - results/movi/runs/${key}/curves: {persist: true}
        - results/movi/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      crw_c-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      crw_c-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      crw_c-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      crw_c-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      crw_c-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      crw_d_e-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      crw_d_e-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      crw_d_e-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      crw_d_e-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      crw_d_e-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      crw_d_e-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      crw_d_e-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      crw_d_e-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      crw_d_e-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      crw_d_e-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      box_propagation-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      box_propagation-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      box_propagation-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      box_propagation-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      box_propagation-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      box_propagation-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      box_propagation-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      box_propagation-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      box_propagation-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      box_propagation-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      box_propagation-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      box_propagation-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      box_propagation-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      box_propagation-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      box_propagation-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savi-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savi-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savi-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savi-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savi-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savi-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savi-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savi-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savi-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savi-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savi-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savi-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savi-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savi-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savi-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savipp-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savipp-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savipp-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savipp-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savipp-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      savipp-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savipp-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savipp-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savipp-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savipp-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      savipp-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savipp-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savipp-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savipp-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      savipp-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop_depth-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop_depth-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop_depth-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop_depth-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop_depth-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_transformer_crop_depth-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop_depth-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop_depth-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop_depth-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop_depth-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_transformer_crop_depth-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop_depth-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop_depth-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop_depth-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_transformer_crop_depth-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_flow-movi_c-0: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_flow-movi_c-1: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_flow-movi_c-2: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_flow-movi_c-3: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_flow-movi_c-4: {flags: ' --data-name movi_c', shards: out/movi/shards/movi_c}
      no_flow-movi_d-0: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_flow-movi_d-1: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_flow-movi_d-2: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_flow-movi_d-3: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_flow-movi_d-4: {flags: ' --data-name movi_d', shards: out/movi/shards/movi_d}
      no_flow-movi_e-0: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_flow-movi_e-1: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_flow-movi_e-2: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_flow-movi_e-3: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
      no_flow-movi_e-4: {flags: ' --data-name movi_e', shards: out/movi/shards/movi_e}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage movi:evaluate@${key}
        evaluate out/movi/runs/${key} ${item.shards}/validation
        --params studies/movi/params.yaml${item.flags}
        --out out/movi/runs/${key} --summary results/movi/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/movi/plan/evaluate@${key}.json: [identity]
        - out/movi/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/movi/runs/${key}/objects.csv
        - out/movi/runs/${key}/predictions.npz
        - results/movi/runs/${key}/scores.json
        - results/movi/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage movi:tables
      tables results/movi --params studies/movi/params.yaml --replace
      --always segmentation --always claims
    deps:
      - results/movi/runs
    params:
      - out/movi/plan/tables.json: [identity]
    outs:
      - results/movi/segmentation.csv: {cache: false}
      - results/movi/segmentation.md: {cache: false}
      - results/movi/segmentation.tex: {cache: false}
      - results/movi/claims.csv: {cache: false}
      - results/movi/claims.md: {cache: false}
      - results/movi/claims.tex: {cache: false}
      - results/movi/details: {cache: false}
      - results/movi/metrics.json: {cache: false}
      - results/movi/records.json: {cache: false}
      - results/movi/recipe.json: {cache: false}
      - results/movi/tables.provenance.json: {cache: false}
    metrics:
      - results/movi/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage movi:report
      report results/movi --params studies/movi/params.yaml
      --run out/movi/runs/savipp-movi_e-0 --data out/movi/shards/movi_e/validation
      --figures results/movi/figures --long-videos out/movi/shards/movi_e/validation
    deps:
      - results/movi/runs
      - out/movi/shards/movi_e
    params:
      - out/movi/plan/report.json: [identity]
      - results/movi/tables.provenance.json: [stage]
    outs:
      - results/movi/report.html: {push: false}
      - results/movi/figures/comparison.png: {push: false}
      - results/movi/figures/comparison.pdf: {push: false}
      - results/movi/figures/long_clip.png: {push: false}
      - results/movi/figures/long_clip.pdf: {push: false}
      - results/movi/report.provenance.json

params:
  - ../../results/movi/recipe.json

plots:
  - movi_loss:
      x: step
      y:
        ../../results/movi/runs/savipp-movi_e-0/curves/plots/metrics/loss.tsv: loss
