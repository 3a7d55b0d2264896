# Every kind of row of the paper, small, on simulated scenes: `dvc repro studies/simulated/dvc.yaml`.
# Each learned row is a narrow stand-in for the paper's model of that name. docs/results.md has the
# time and the tables. To run a subset, shorten the lists under `sweeps`, and run `savipp sync`.

study:
  name: simulated
  title: Every row, small, on simulated scenes
  featured: savipp_small-street-0-100-0

data:
  high_resolution: 64x96
  blocks: [moving, still, camera]  # in place of MOVi-C, D and E
  block_size: 32x32
  block_scenes: {training_scenes: 240, validation_scenes: 60, frames: 24}

simulate:
  seed: 0
  training_scenes: 400
  validation_scenes: 150
  frames: 20
  masks: true

prepare:
  size: 32x48

verify:
  segments: 4
  frames: 2

train:
  steps: 600

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 2

evaluate:
  objects: 6
  untrained: true

launch:
  all: {expect: 15s}
  train: {expect: 1m}

rows:
  # Streets, as in the paper's Table 2.
  box_copy:
    model: {baseline: box_copy}
  box_flow:
    model: {baseline: box_flow}
  kmeans_depth:
    model: {baseline: kmeans_depth}
  savipp_small:
    model: {preset: savipp_small}
  savipp_small_unanchored:
    model: {preset: savipp_small, anchored: false}
  savipp_small_hr:
    model:
      preset: savipp_small
      encoder: {backbone: {strides: [4]}}
      decoder: {widths: [32, 32, 32], strides: [2, 2, 2]}
  box_propagation:
    model: {preset: savipp_small, anchored: false, encoder: null, decoder: null}
  savi_rgb:
    model: {preset: savipp_small, anchored: false, decoder: {targets: [rgb]}}
  savi_depth:  # SAVi's plain CNN
    model:
      preset: savipp_small
      anchored: false
      encoder: {backbone: {kind: cnn, widths: [12, 24], strides: [2, 2], blocks: [0, 0]}}
  supervised:
    model: {preset: savipp_small, decoder: null}
  unconditional:
    model: {preset: savipp_small, init: learned, readout: null, contrast: 10}
  simone_rgb:
    model: {preset: simone_lite, target: rgb}
  simone_depth:
    model: {preset: simone_lite, target: depth}

  # Blocks, as in the paper's Table 1 and Figure 4b. Without anchors, these small models collapse
  # here, so every slot model that sees the video has them.
  blocks_box_copy: {name: box_copy, model: {baseline: box_copy}, evaluate: &whole {frames: 24}}
  blocks_box_flow: {name: box_flow, model: {baseline: box_flow}, evaluate: *whole}
  blocks_kmeans_depth: {name: kmeans_depth, model: {baseline: kmeans_depth}, evaluate: *whole}
  blocks_kmeans_flow: {name: kmeans_flow, model: {baseline: kmeans_flow}, evaluate: *whole}
  blocks_kmeans_both: {name: kmeans_flow_depth, model: {baseline: kmeans_flow_depth}, evaluate: *whole}
  blocks_box_propagation:
    name: box_propagation
    model: {preset: savipp_small, anchored: false, encoder: null, decoder: null}
    evaluate: *whole
  crw:
    model: {preset: crw_lite}
    evaluate: *whole
  savi:
    model: &plain
      preset: savipp_small
      encoder: {backbone: &coarse {widths: [16, 32], strides: [2, 2], blocks: [0, 1]}}
      anchors: &tight {masks: [4, 5, 1]}  # blocks do not grow as cars do
      decoder: {targets: [flow]}
      readout: null
    train: &uncropped {learning_rate: 0.004}
    evaluate: *whole
  blocks_savipp_small:
    name: savipp_small
    model: &full
      preset: savipp_small
      encoder: {backbone: *coarse, transformer: {layers: 1, heads: 2}}
      anchors: *tight
      decoder: {targets: [depth, flow]}
      readout: null
    train: &cropped {learning_rate: 0.004, crop_cover: 0.6}
    evaluate: *whole
  no_transformer:
    model: {<<: *full, encoder: {backbone: *coarse}}
    train: *cropped
    evaluate: *whole
  no_transformer_crop:
    model: {<<: *full, encoder: {backbone: *coarse}}
    train: *uncropped
    evaluate: *whole
  no_transformer_crop_depth:
    model: *plain
    train: *uncropped
    evaluate: *whole
  no_flow:
    model: {<<: *full, decoder: {targets: [depth]}}
    train: *cropped
    evaluate: *whole
  blocks_unconditional:
    name: unconditional
    model: {preset: savipp_small, init: learned, readout: null, contrast: 3, decoder: {targets: [flow, rgb]}}
    train: {learning_rate: 0.005}
    evaluate: *whole

sweeps:
  baselines:
    rows: [box_copy, box_flow, kmeans_depth]
    data: [street]
  rows:
    <<: &street {data: [street], noise_cm: [0], points_percent: [100], seeds: [0]}
    rows: [box_propagation, savi_rgb, savi_depth, supervised, unconditional, simone_rgb, simone_depth]
  anchors: {<<: *street, rows: [savipp_small_unanchored], seeds: [0, 1, 2]}
  high_resolution: {<<: *street, rows: [savipp_small_hr], data: [street_hr]}
  noise: {<<: *street, rows: [savipp_small], noise_cm: [0, 40], seeds: [0, 1, 2]}
  mild_noise: {<<: *street, rows: [savipp_small], noise_cm: [10, 20]}
  sparsity: {<<: *street, rows: [savipp_small], points_percent: [50, 25, 10]}
  block_baselines:
    rows: [blocks_box_copy, blocks_box_flow, blocks_kmeans_depth, blocks_kmeans_flow, blocks_kmeans_both]
    data: [moving, still, camera]
  blocks:
    <<: *street
    rows: [blocks_box_propagation, crw, savi, blocks_savipp_small]
    data: [moving, still, camera]
  ablations:
    <<: *street
    rows: [no_transformer, no_transformer_crop, no_transformer_crop_depth, no_flow]
    data: [camera]
  unconditional: {<<: *street, rows: [blocks_unconditional], data: [moving]}
