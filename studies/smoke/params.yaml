# The smoke study: `dvc repro studies/smoke/dvc.yaml`. It tests the chain, and learns nothing.

study:
  name: smoke
  title: Smoke test
  featured: savipp_lite-0-0

simulate:
  training_scenes: 4
  validation_scenes: 3
  frames: 20
  masks: true

prepare:
  size: 16x24

verify:
  segments: 1
  frames: 1

train:
  steps: 6
  batch_size: 2

runtime:
  checkpoint_every: 2
  validation_batches: 0
  validation_clips: 1

evaluate:
  objects: 6

launch:
  all: {limit: 20m, expect: 5s}
  train: {expect: 30s}

rows:
  savipp_lite:
    model: {preset: savipp_lite}
  box_copy:
    model: {baseline: box_copy}
  box_flow:
    model: {baseline: box_flow}

sweeps:
  noise:
    rows: [savipp_lite]
    noise_cm: [0]
    seeds: [0, 1]
  baselines:
    rows: [box_copy, box_flow]
