# The paper's Table 1 and Figure 4b: `dvc repro studies/movi/dvc.yaml`. Set data.path.
# The paper took about two days on 8 TPU v4 chips for one SAVi++ run, and has it at mIoU 45.2, 48.3
# and 47.1 on C, D and E. To run a subset, shorten the lists under `sweeps`, and run `savipp sync`.

data:
  source: movi
  path: data/movi  # a copy of gs://kubric-public/tfds, or that prefix itself
  version: 128x128/1.0.0
  variants: [movi_c, movi_d, movi_e]

study:
  name: movi
  title: SAVi++ on MOVi
  featured: savipp-movi_e-0

prepare:
  size: 128x128
  bucket: null

beam: {}

train:
  steps: 500000
  batch_size: 64
  frames: 6
  aligned_windows: true
  learning_rate: 2e-4
  warmup_steps: 2500
  max_gradient_norm: 0.05
  crop_cover: 0.2  # the paper's; the released code has 0.75

runtime:
  bucket: null  # a gs:// prefix to train in; TPUs need one
  rematerialise: true

evaluate:
  frames: 24
  objects: 23

# For `savipp launch`. The times are guesses until a --trial, and the price is assumed: set your own.
launch:
  all: {cpus: 4, memory_gb: 16, expect: 10m}
  prepare: {cpus: 16, memory_gb: 32, expect: 1h}
  train:
    cpus: 16
    gpus: 8
    gpu_model: a100-80gb  # on Slurm: name yours, for the estimate
    memory_gb: 128
    limit: 24h
    expect: null  # its time follows from its operations, or from a trial
    tpu: {accelerator: tpu-v4-16, spot: true, price_per_chip: 3.22}
  evaluate: {gpus: 1, expect: 30m}
  report: {gpus: 1}

rows:
  savipp:
    model: {preset: savipp_movi}
  savi:
    model: {preset: savi_l}
    train: {crop_cover: 1}
  box_propagation:
    model: {preset: savipp_movi, encoder: null, decoder: null, readout: {}}
  crw_c:
    name: crw
    model: {preset: crw, edge_dropout: 0}
    train: &crw  # 125 epochs of 9,750 videos
      {steps: 76000, batch_size: 16, learning_rate: 1e-4, decay: step, max_gradient_norm: null, aligned_windows: false, crop_cover: 1}
  crw_d_e:
    name: crw
    model: {preset: crw, edge_dropout: 0.05}
    train: *crw
  no_transformer:
    model: {preset: savipp_movi, encoder: {transformer: {layers: 0}}}
    train: {steps: 300000}
  no_transformer_crop:
    model: {preset: savipp_movi, encoder: {transformer: {layers: 0}}}
    train: {steps: 300000, crop_cover: 1}
  no_transformer_crop_depth:
    model: {preset: savipp_movi, encoder: {transformer: {layers: 0}}, decoder: {targets: [flow]}}
    train: {steps: 300000, crop_cover: 1}
  no_flow:
    model: {preset: savipp_movi, decoder: {targets: [depth]}}
    train: {steps: 300000}
  box_copy:
    model: {baseline: box_copy}
  box_flow:  # ours, not the paper's
    model: {baseline: box_flow}
  kmeans_depth:
    model: {baseline: kmeans_depth}
  kmeans_flow:
    model: {baseline: kmeans_flow}
  kmeans_flow_depth:
    model: {baseline: kmeans_flow_depth}

sweeps:
  baselines:
    rows: [box_copy, box_flow, kmeans_depth, kmeans_flow, kmeans_flow_depth]
    data: [movi_c, movi_d, movi_e]
  crw_c:
    rows: [crw_c]
    data: [movi_c]
    seeds: [0, 1, 2, 3, 4]
  crw_d_e:
    rows: [crw_d_e]
    data: [movi_d, movi_e]
    seeds: [0, 1, 2, 3, 4]
  rows:
    rows: [box_propagation, savi, savipp]
    data: [movi_c, movi_d, movi_e]
    seeds: [0, 1, 2, 3, 4]
  ablations:
    rows: [no_transformer, no_transformer_crop, no_transformer_crop_depth, no_flow]
    data: [movi_c, movi_d, movi_e]
    seeds: [0, 1, 2, 3, 4]
