# The paper's Waymo experiments: `dvc repro studies/waymo/dvc.yaml`. Set data.path, and nothing else.
# Each learned run takes days on 8 TPU chips (docs/tpu.md). The paper has SAVi++ at CoM 4.4 and B.
# mIoU 49.7. Start with the small study that is shown above `sweeps`.

data:
  source: waymo
  path: data/waymo  # holds training/ and validation/; it may be gs://
  training_segments: 798
  validation_segments: 202
  sizes: [128x192, 256x384]  # the second is for savipp_hr

study:
  name: waymo
  title: SAVi++ on the Waymo Open Dataset
  featured: savipp-128x192-0-100-0

prepare:
  camera: front
  fps: 5
  bucket: null  # a gs:// prefix for the shards; Dataflow and TPUs need one

beam: {}  # any Beam flags, such as `runner: DataflowRunner` (docs/dataflow.md)

verify:
  segments: 8
  frames: 3

train:
  steps: 500000
  batch_size: 64
  frames: 6
  learning_rate: 2e-4
  warmup_steps: 2500
  max_gradient_norm: 0.05
  crop_cover: 0.75

runtime:
  bucket: null  # a gs:// prefix to train in; TPUs need one
  rematerialise: true
  accumulate: 1
  checkpoint_every: 1000

evaluate:
  frames: 10
  objects: 10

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
    model: {preset: savipp, slots: 11}
  savipp_hr:
    model: {preset: savipp_hr}
  savipp_anchored:  # ours, not the paper's
    model: {preset: savipp, anchored: true}
  savipp_dino:  # ours, not the paper's; this recipe is KITTI's, made longer, and was not tuned here
    model: {preset: savipp_dino}
    train: {steps: 20000, batch_size: 32, learning_rate: 0.008, warmup_steps: 50, max_gradient_norm: 1.0}
    launch:  # it cuts its regions on one host, so more devices would only wait
      train: {gpus: 1, tpu: {accelerator: tpu-v4-8}}
  savi_rgb:
    model: {preset: savi_l, slots: 11, decoder: {targets: [rgb]}, readout: {}}
    train: {crop_cover: 1}
  savi_depth:
    model: {preset: savi_l, slots: 11, decoder: {targets: [depth]}, readout: {}}
    train: {crop_cover: 1}
  supervised:
    model: {preset: savipp, decoder: null}
  box_propagation:
    model: {preset: savipp, encoder: null, decoder: null}
    launch: {train: {gpus: 1, tpu: {accelerator: tpu-v4-8}}}
  unconditional:
    model: {preset: savipp, init: learned, readout: null, encoder: {transformer: {layers: 0}}}
    evaluate: {frames: 12}
  simone_rgb:
    model: {preset: simone, target: rgb}
    train: {crop_cover: 1}
    evaluate: {frames: 12}
  simone_depth:
    model: {preset: simone, target: depth}
    train: {crop_cover: 1}
    evaluate: {frames: 12}
  box_copy:
    model: {baseline: box_copy}
  box_flow:  # ours, not the paper's
    model: {baseline: box_flow}
  kmeans_depth:
    model: {baseline: kmeans_depth}

# A small first study, of one row and one seed. Put these lines in place of all the sweeps below,
# and run `savipp sync waymo`. Its run is one of the whole study's, which will not train it again.
# sweeps:
#   first: {rows: [savipp], data: [128x192], noise_cm: [0], points_percent: [100], seeds: [0]}
sweeps:
  noise:
    rows: [savipp]
    data: [128x192]
    noise_cm: [0, 10, 20, 40]
    points_percent: [100]
    seeds: [0, 1, 2]
  sparsity:
    rows: [savipp]
    data: [128x192]
    noise_cm: [0]
    points_percent: [50, 25, 10]
    seeds: [0, 1, 2]
  rows:
    rows: [box_propagation, savi_rgb, savi_depth, supervised, savipp_anchored, savipp_dino, unconditional, simone_rgb, simone_depth]
    data: [128x192]
    noise_cm: [0]
    points_percent: [100]
    seeds: [0, 1, 2]
  high_resolution:
    rows: [savipp_hr]
    data: [256x384]
    noise_cm: [0]
    points_percent: [100]
    seeds: [0, 1, 2]
  baselines:
    rows: [box_copy, box_flow, kmeans_depth]
    data: [128x192]
