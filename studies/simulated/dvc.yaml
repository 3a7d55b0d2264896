# Written by `savipp sync` from params.yaml. Edit that file. Stages that you add here are kept.
# The plan stage writes each stage's identity: a digest of its settings and the code that it uses.

stages:
  plan:
    wdir: ../..
    cmd: savipp --stage simulated:plan sync simulated --check
    deps:
      - studies/simulated/params.yaml
      - core/savipp_core
      - pipelines/savipp_pipelines
      - model/savipp_model
      - evaluation/savipp_evaluation
      - workflow/savipp_workflow
      - savipp
    outs:
      - out/simulated/plan: {cache: false}

  simulate:
    foreach:
      street: {raw: out/simulated/raw/street, flags: ''}
      moving: {raw: out/simulated/raw/moving, flags: ' --set simulate.scenes=moving --set simulate.training_scenes=400 --set simulate.validation_scenes=4 --set simulate.test_scenes=60 --set simulate.frames=24 --set simulate.validation_frames=24'}
      still: {raw: out/simulated/raw/still, flags: ' --set simulate.scenes=still --set simulate.training_scenes=400 --set simulate.validation_scenes=4 --set simulate.test_scenes=60 --set simulate.frames=24 --set simulate.validation_frames=24'}
      camera: {raw: out/simulated/raw/camera, flags: ' --set simulate.scenes=camera --set simulate.training_scenes=400 --set simulate.validation_scenes=4 --set simulate.test_scenes=60 --set simulate.frames=24 --set simulate.validation_frames=24'}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:simulate@${key}
        simulate --params studies/simulated/params.yaml${item.flags} --out ${item.raw}
      params:
        - out/simulated/plan/simulate@${key}.json: [identity]
      outs:
        - ${item.raw}
        - results/simulated/data/simulate-${key}.provenance.json

  prepare:
    foreach:
      street-training: {source: waymo, split: training, flags: '', raw: out/simulated/raw/street, shards: out/simulated/shards/street}
      street-validation: {source: waymo, split: validation, flags: '', raw: out/simulated/raw/street, shards: out/simulated/shards/street}
      street-test: {source: waymo, split: test, flags: '', raw: out/simulated/raw/street, shards: out/simulated/shards/street}
      moving-training: {source: movi, split: training, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/moving, shards: out/simulated/shards/moving}
      moving-validation: {source: movi, split: validation, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/moving, shards: out/simulated/shards/moving}
      moving-test: {source: movi, split: test, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/moving, shards: out/simulated/shards/moving}
      still-training: {source: movi, split: training, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/still, shards: out/simulated/shards/still}
      still-validation: {source: movi, split: validation, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/still, shards: out/simulated/shards/still}
      still-test: {source: movi, split: test, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/still, shards: out/simulated/shards/still}
      camera-training: {source: movi, split: training, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/camera, shards: out/simulated/shards/camera}
      camera-validation: {source: movi, split: validation, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/camera, shards: out/simulated/shards/camera}
      camera-test: {source: movi, split: test, flags: ' --set prepare.size=32x32', raw: out/simulated/raw/camera, shards: out/simulated/shards/camera}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:prepare@${key}
        prepare ${item.source} ${item.raw}/${item.split} --params studies/simulated/params.yaml${item.flags}
        --out ${item.shards}/${item.split} --replace
      deps:
        - ${item.raw}
      params:
        - out/simulated/plan/prepare@${key}.json: [identity]
      outs:
        - ${item.shards}/${item.split}: {persist: true}
        - results/simulated/data/prepare-${key}.provenance.json: {persist: true}

  verify:
    foreach:
      street: {}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:verify@${key}
        verify out/simulated/shards/street/training out/simulated/shards/street/validation out/simulated/shards/street/test
        --params studies/simulated/params.yaml --out results/simulated/data/verify-${key}.json
      deps:
        - out/simulated/shards/street
        - out/simulated/raw/street
      params:
        - out/simulated/plan/verify@${key}.json: [identity]
      outs:
        - results/simulated/data/verify-${key}.json
        - results/simulated/data/verify-${key}.provenance.json

  check:
    foreach:
      moving: {shards: out/simulated/shards/moving}
      still: {shards: out/simulated/shards/still}
      camera: {shards: out/simulated/shards/camera}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:check@${key}
        check ${item.shards}/training ${item.shards}/validation ${item.shards}/test
        --out results/simulated/data/check-${key}.json
      deps:
        - ${item.shards}
      params:
        - out/simulated/plan/check@${key}.json: [identity]
      outs:
        - results/simulated/data/check-${key}.json
        - results/simulated/data/check-${key}.provenance.json

  baseline:
    foreach:
      box_copy-street: {flags: ' --data-name street', shards: out/simulated/shards/street, row: box_copy, gate: results/simulated/data/verify-street.provenance.json}
      box_flow-street: {flags: ' --data-name street', shards: out/simulated/shards/street, row: box_flow, gate: results/simulated/data/verify-street.provenance.json}
      kmeans_depth-street: {flags: ' --data-name street', shards: out/simulated/shards/street, row: kmeans_depth, gate: results/simulated/data/verify-street.provenance.json}
      blocks_box_copy-moving: {flags: ' --data-name moving', shards: out/simulated/shards/moving, row: blocks_box_copy, gate: results/simulated/data/check-moving.provenance.json}
      blocks_box_copy-still: {flags: ' --data-name still', shards: out/simulated/shards/still, row: blocks_box_copy, gate: results/simulated/data/check-still.provenance.json}
      blocks_box_copy-camera: {flags: ' --data-name camera', shards: out/simulated/shards/camera, row: blocks_box_copy, gate: results/simulated/data/check-camera.provenance.json}
      blocks_box_flow-moving: {flags: ' --data-name moving', shards: out/simulated/shards/moving, row: blocks_box_flow, gate: results/simulated/data/check-moving.provenance.json}
      blocks_box_flow-still: {flags: ' --data-name still', shards: out/simulated/shards/still, row: blocks_box_flow, gate: results/simulated/data/check-still.provenance.json}
      blocks_box_flow-camera: {flags: ' --data-name camera', shards: out/simulated/shards/camera, row: blocks_box_flow, gate: results/simulated/data/check-camera.provenance.json}
      blocks_kmeans_depth-moving: {flags: ' --data-name moving', shards: out/simulated/shards/moving, row: blocks_kmeans_depth, gate: results/simulated/data/check-moving.provenance.json}
      blocks_kmeans_depth-still: {flags: ' --data-name still', shards: out/simulated/shards/still, row: blocks_kmeans_depth, gate: results/simulated/data/check-still.provenance.json}
      blocks_kmeans_depth-camera: {flags: ' --data-name camera', shards: out/simulated/shards/camera, row: blocks_kmeans_depth, gate: results/simulated/data/check-camera.provenance.json}
      blocks_kmeans_flow-moving: {flags: ' --data-name moving', shards: out/simulated/shards/moving, row: blocks_kmeans_flow, gate: results/simulated/data/check-moving.provenance.json}
      blocks_kmeans_flow-still: {flags: ' --data-name still', shards: out/simulated/shards/still, row: blocks_kmeans_flow, gate: results/simulated/data/check-still.provenance.json}
      blocks_kmeans_flow-camera: {flags: ' --data-name camera', shards: out/simulated/shards/camera, row: blocks_kmeans_flow, gate: results/simulated/data/check-camera.provenance.json}
      blocks_kmeans_both-moving: {flags: ' --data-name moving', shards: out/simulated/shards/moving, row: blocks_kmeans_both, gate: results/simulated/data/check-moving.provenance.json}
      blocks_kmeans_both-still: {flags: ' --data-name still', shards: out/simulated/shards/still, row: blocks_kmeans_both, gate: results/simulated/data/check-still.provenance.json}
      blocks_kmeans_both-camera: {flags: ' --data-name camera', shards: out/simulated/shards/camera, row: blocks_kmeans_both, gate: results/simulated/data/check-camera.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:baseline@${key}
        evaluate ${item.row} ${item.shards}/test
        --params studies/simulated/params.yaml${item.flags}
        --out out/simulated/runs/${key} --summary results/simulated/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/simulated/plan/baseline@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/simulated/runs/${key}/objects.csv
        - out/simulated/runs/${key}/predictions.npz
        - results/simulated/runs/${key}/scores.json
        - results/simulated/runs/${key}/evaluate.provenance.json

  train:
    foreach:
      savipp_mini-street-0-100-0: {row: savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-0-100-1: {row: savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 1', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-0-100-2: {row: savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 2', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-40-100-0: {row: savipp_mini, flags: ' --noise-cm 40 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-40-100-1: {row: savipp_mini, flags: ' --noise-cm 40 --points-percent 100 --seed 1', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-40-100-2: {row: savipp_mini, flags: ' --noise-cm 40 --points-percent 100 --seed 2', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-10-100-0: {row: savipp_mini, flags: ' --noise-cm 10 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-20-100-0: {row: savipp_mini, flags: ' --noise-cm 20 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-2500-100-0: {row: savipp_mini, flags: ' --noise-cm 2500 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-0-10-0: {row: savipp_mini, flags: ' --noise-cm 0 --points-percent 10 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_mini-street-0-0.1-0: {row: savipp_mini, flags: ' --noise-cm 0 --points-percent 0.1 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savi_rgb-street-0-100-0: {row: savi_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savi_depth-street-0-100-0: {row: savi_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      supervised-street-0-100-0: {row: supervised, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      box_propagation-street-0-100-0: {row: box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      unconditional-street-0-100-0: {row: unconditional, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      simone_rgb-street-0-100-0: {row: simone_rgb, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      simone_depth-street-0-100-0: {row: simone_depth, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      savipp_small-street-0-100-0: {row: savipp_small, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/street, gate: results/simulated/data/verify-street.provenance.json}
      blocks_box_propagation-moving-0-100-0: {row: blocks_box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/moving, gate: results/simulated/data/check-moving.provenance.json}
      blocks_box_propagation-still-0-100-0: {row: blocks_box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/still, gate: results/simulated/data/check-still.provenance.json}
      blocks_box_propagation-camera-0-100-0: {row: blocks_box_propagation, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      blocks_savipp_mini-moving-0-100-0: {row: blocks_savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/moving, gate: results/simulated/data/check-moving.provenance.json}
      blocks_savipp_mini-still-0-100-0: {row: blocks_savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/still, gate: results/simulated/data/check-still.provenance.json}
      blocks_savipp_mini-camera-0-100-0: {row: blocks_savipp_mini, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      crw-moving-0-100-0: {row: crw, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/moving, gate: results/simulated/data/check-moving.provenance.json}
      crw-still-0-100-0: {row: crw, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/still, gate: results/simulated/data/check-still.provenance.json}
      crw-camera-0-100-0: {row: crw, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      savi_anchored-moving-0-100-0: {row: savi_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/moving, gate: results/simulated/data/check-moving.provenance.json}
      savi_anchored-still-0-100-0: {row: savi_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/still, gate: results/simulated/data/check-still.provenance.json}
      savi_anchored-camera-0-100-0: {row: savi_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      savipp_anchored-moving-0-100-0: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/moving, gate: results/simulated/data/check-moving.provenance.json}
      savipp_anchored-still-0-100-0: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/still, gate: results/simulated/data/check-still.provenance.json}
      savipp_anchored-camera-0-100-0: {row: savipp_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      no_transformer_anchored-camera-0-100-0: {row: no_transformer_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      no_transformer_crop_anchored-camera-0-100-0: {row: no_transformer_crop_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      no_transformer_crop_depth_anchored-camera-0-100-0: {row: no_transformer_crop_depth_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
      no_flow_anchored-camera-0-100-0: {row: no_flow_anchored, flags: ' --noise-cm 0 --points-percent 100 --seed 0', shards: out/simulated/shards/camera, gate: results/simulated/data/check-camera.provenance.json}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:train@${key}
        train ${item.shards}/training --validation ${item.shards}/validation
        --params studies/simulated/params.yaml --model ${item.row}${item.flags}
        --out out/simulated/runs/${key} --curves results/simulated/runs/${key}/curves --replace
      deps:
        - ${item.shards}
      params:
        - out/simulated/plan/train@${key}.json: [identity]
        - ${item.gate}: [stage]
      outs:
        - out/simulated/runs/${key}/run.json: {persist: true}
        - out/simulated/runs/${key}/weights.safetensors: {persist: true}
        - results/simulated/runs/${key}/curves: {persist: true}
        - results/simulated/runs/${key}/train.provenance.json: {persist: true}

  evaluate:
    foreach:
      savipp_mini-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-0-100-1: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-0-100-2: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-40-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-40-100-1: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-40-100-2: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-10-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-20-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-2500-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-0-10-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_mini-street-0-0.1-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savi_rgb-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savi_depth-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      supervised-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      box_propagation-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      unconditional-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      simone_rgb-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      simone_depth-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      savipp_small-street-0-100-0: {flags: ' --data-name street', shards: out/simulated/shards/street}
      blocks_box_propagation-moving-0-100-0: {flags: ' --data-name moving', shards: out/simulated/shards/moving}
      blocks_box_propagation-still-0-100-0: {flags: ' --data-name still', shards: out/simulated/shards/still}
      blocks_box_propagation-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      blocks_savipp_mini-moving-0-100-0: {flags: ' --data-name moving', shards: out/simulated/shards/moving}
      blocks_savipp_mini-still-0-100-0: {flags: ' --data-name still', shards: out/simulated/shards/still}
      blocks_savipp_mini-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      crw-moving-0-100-0: {flags: ' --data-name moving', shards: out/simulated/shards/moving}
      crw-still-0-100-0: {flags: ' --data-name still', shards: out/simulated/shards/still}
      crw-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      savi_anchored-moving-0-100-0: {flags: ' --data-name moving', shards: out/simulated/shards/moving}
      savi_anchored-still-0-100-0: {flags: ' --data-name still', shards: out/simulated/shards/still}
      savi_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      savipp_anchored-moving-0-100-0: {flags: ' --data-name moving', shards: out/simulated/shards/moving}
      savipp_anchored-still-0-100-0: {flags: ' --data-name still', shards: out/simulated/shards/still}
      savipp_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      no_transformer_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      no_transformer_crop_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      no_transformer_crop_depth_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
      no_flow_anchored-camera-0-100-0: {flags: ' --data-name camera', shards: out/simulated/shards/camera}
    do:
      wdir: ../..
      cmd: >-
        savipp --stage simulated:evaluate@${key}
        evaluate out/simulated/runs/${key} ${item.shards}/test
        --params studies/simulated/params.yaml${item.flags}
        --out out/simulated/runs/${key} --summary results/simulated/runs/${key}/scores.json
      deps:
        - ${item.shards}
      params:
        - out/simulated/plan/evaluate@${key}.json: [identity]
        - out/simulated/runs/${key}/run.json: [weights_sha256]
      outs:
        - out/simulated/runs/${key}/objects.csv
        - out/simulated/runs/${key}/predictions.npz
        - results/simulated/runs/${key}/scores.json
        - results/simulated/runs/${key}/evaluate.provenance.json

  tables:
    wdir: ../..
    cmd: >-
      savipp --stage simulated:tables
      tables results/simulated --params studies/simulated/params.yaml --replace
      --always tracking --always segmentation --always claims
    deps:
      - results/simulated/runs
    params:
      - out/simulated/plan/tables.json: [identity]
    outs:
      - results/simulated/tracking.csv: {cache: false}
      - results/simulated/tracking.md: {cache: false}
      - results/simulated/tracking.tex: {cache: false}
      - results/simulated/segmentation.csv: {cache: false}
      - results/simulated/segmentation.md: {cache: false}
      - results/simulated/segmentation.tex: {cache: false}
      - results/simulated/claims.csv: {cache: false}
      - results/simulated/claims.md: {cache: false}
      - results/simulated/claims.tex: {cache: false}
      - results/simulated/details: {cache: false}
      - results/simulated/metrics.json: {cache: false}
      - results/simulated/records.json: {cache: false}
      - results/simulated/recipe.json: {cache: false}
      - results/simulated/tables.provenance.json: {cache: false}
    metrics:
      - results/simulated/headline.json: {cache: false}

  report:
    wdir: ../..
    cmd: >-
      savipp --stage simulated:report
      report results/simulated --params studies/simulated/params.yaml
      --run out/simulated/runs/savipp_mini-street-0-100-0 --data out/simulated/shards/street/test
      --picture results/simulated/masks.gif
      --figures results/simulated/figures --long-videos out/simulated/shards/street/validation
    deps:
      - results/simulated/runs
      - out/simulated/shards/street
    params:
      - out/simulated/plan/report.json: [identity]
      - results/simulated/tables.provenance.json: [stage]
    outs:
      - results/simulated/report.html
      - results/simulated/masks.gif: {cache: false}
      - results/simulated/figures/comparison.png: {cache: false}
      - results/simulated/figures/comparison.pdf: {cache: false}
      - results/simulated/figures/long_clip.png: {cache: false}
      - results/simulated/figures/long_clip.pdf: {cache: false}
      - results/simulated/report.provenance.json: {cache: false}

params:
  - ../../results/simulated/recipe.json

plots:
  - simulated_noise:
      template: scatter
      x: noise_cm
      y:
        ../../results/simulated/tracking.csv: [com, box_miou]
  - simulated_loss:
      x: step
      y:
        ../../results/simulated/runs/savipp_mini-street-0-100-0/curves/plots/metrics/loss.tsv: loss
