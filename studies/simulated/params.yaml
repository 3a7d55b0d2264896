# The paper's experiments, small, on simulated scenes: `dvc repro studies/simulated/dvc.yaml`.
# The street rows have savipp_mini's sizes, and half of its steps. docs/results.md has the time
# and the tables. To run a subset, shorten the lists under `sweeps`, and run `savipp sync`.

study:
  name: simulated
  title: The paper's experiments, small, on simulated scenes
  featured: savipp_mini-street-0-100-0
  compared:
    - savi_rgb-street-0-100-0
    - unconditional-street-0-100-0
    - simone_depth-street-0-100-0
    - simone_rgb-street-0-100-0

data:
  blocks: [moving, still, camera]  # in place of MOVi-C, D and E
  block_size: 32x32
  block_scenes:
    {training_scenes: 400, validation_scenes: 4, test_scenes: 60, frames: 24, validation_frames: 24}

simulate:
  seed: 1  # savipp_mini's settings were chosen on the scenes of seed 0
  training_scenes: 1500
  validation_scenes: 8  # for the training curves, and the long clip
  validation_frames: 80
  test_scenes: 300
  frames: 20
  masks: true

prepare:
  size: 32x48

verify:
  segments: 4
  frames: 2

train:
  steps: 5000

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 2

evaluate:
  objects: 6
  untrained: true

launch:
  all: {expect: 15s}
  train: {expect: 3m}

rows:
  # Streets, as in the paper's Table 2.
  box_copy:
    model: {baseline: box_copy}
  box_flow:  # ours, not the paper's
    model: {baseline: box_flow}
  kmeans_depth:
    model: {baseline: kmeans_depth}
  savipp_mini:
    model: {preset: savipp_mini}
  savi_rgb:  # only the target differs, so that it is a control
    model: {preset: savipp_mini, decoder: {targets: [rgb]}}
  savi_depth:  # SAVi lacks augmentation, and a transformer, which savipp_mini lacks too
    model: {preset: savipp_mini}
    train: {flip: false, shuffle_colours: false}
  supervised:
    model: {preset: savipp_mini, decoder: null}
  box_propagation:
    model: {preset: savipp_mini, encoder: null, decoder: null}
  unconditional:
    model: {preset: savipp_mini, init: learned, readout: null, background_slots: 0, slots: 11}
  simone_rgb:
    model: {preset: simone_lite, target: rgb}
    train: &simone {batch_size: 8, learning_rate: 0.005, weight_decay: 0.1, decay: linear, shuffle_colours: true}
  simone_depth:
    model: {preset: simone_lite, target: depth}
    train: *simone
  savipp_small:
    name: anchored (ours)
    model: {preset: savipp_small}
    train: {steps: 2000}

  # Blocks, as in the paper's Table 1 and Figure 4b. savipp_mini beats box copy on only one of the
  # three sets, so the other slot models have our anchors, and say so in their names.
  blocks_box_copy: {name: box_copy, model: {baseline: box_copy}, evaluate: &whole {frames: 24}}
  blocks_box_flow: {name: box_flow, model: {baseline: box_flow}, evaluate: *whole}
  blocks_kmeans_depth: {name: kmeans_depth, model: {baseline: kmeans_depth}, evaluate: *whole}
  blocks_kmeans_flow: {name: kmeans_flow, model: {baseline: kmeans_flow}, evaluate: *whole}
  blocks_kmeans_both: {name: kmeans_flow_depth, model: {baseline: kmeans_flow_depth}, evaluate: *whole}
  blocks_box_propagation:
    name: box_propagation
    model: {preset: savipp_mini, encoder: null, decoder: null}
    train: {steps: 2000}
    evaluate: *whole
  blocks_savipp_mini:
    name: savipp_mini
    model:
      preset: savipp_mini
      background_slots: 1
      decoder: {targets: [depth, flow], first_depth: 8}
      readout: null
    train: {steps: 4000, learning_rate: 0.004}
    evaluate: *whole
  crw:
    model: {preset: crw_lite}
    train: {steps: 600}
    evaluate: *whole
  savi_anchored:
    model: &plain
      preset: savipp_small
      encoder: {backbone: &coarse {widths: [16, 32], strides: [2, 2], blocks: [0, 1]}}
      anchors: &tight {masks: [4, 5, 1]}  # blocks do not grow as cars do
      decoder: {targets: [flow]}
      readout: null
    train: &uncropped {steps: 600, learning_rate: 0.004}
    evaluate: *whole
  savipp_anchored:
    model: &full
      preset: savipp_small
      encoder: {backbone: *coarse, transformer: {layers: 1, heads: 2}}
      anchors: *tight
      decoder: {targets: [depth, flow]}
      readout: null
    train: &cropped {steps: 600, learning_rate: 0.004, crop_cover: 0.6}
    evaluate: *whole
  no_transformer_anchored:
    model: {<<: *full, encoder: {backbone: *coarse}}
    train: *cropped
    evaluate: *whole
  no_transformer_crop_anchored:
    model: {<<: *full, encoder: {backbone: *coarse}}
    train: *uncropped
    evaluate: *whole
  no_transformer_crop_depth_anchored:
    model: *plain
    train: *uncropped
    evaluate: *whole
  no_flow_anchored:
    model: {<<: *full, decoder: {targets: [depth]}}
    train: *cropped
    evaluate: *whole

sweeps:
  baselines:
    rows: [box_copy, box_flow, kmeans_depth]
    data: [street]
  noise:
    <<: &street {data: [street], noise_cm: [0], points_percent: [100], seeds: [0]}
    rows: [savipp_mini]
    noise_cm: [0, 10, 20, 40, 2500]  # the last is meant to break it
  seeds: {<<: *street, rows: [savipp_mini], noise_cm: [0, 40], seeds: [1, 2]}
  sparsity: {<<: *street, rows: [savipp_mini], points_percent: [10, 0.1]}  # and so is this last one
  rows:
    <<: *street
    rows: [savi_rgb, savi_depth, supervised, box_propagation, unconditional, simone_rgb, simone_depth, savipp_small]
  block_baselines:
    rows: [blocks_box_copy, blocks_box_flow, blocks_kmeans_depth, blocks_kmeans_flow, blocks_kmeans_both]
    data: [moving, still, camera]
  blocks:
    <<: *street
    rows: [blocks_box_propagation, blocks_savipp_mini, crw, savi_anchored, savipp_anchored]
    data: [moving, still, camera]
  ablations:
    <<: *street
    rows: [no_transformer_anchored, no_transformer_crop_anchored, no_transformer_crop_depth_anchored, no_flow_anchored]
    data: [camera]
