# The demo: `dvc repro`. savipp_lite against the baselines, on simulated streets, at four noise
# levels. It needs no download and no accelerator. docs/results.md has its figures.

study:
  name: demo
  title: savipp_lite on simulated streets
  featured: savipp_lite-0-0  # the run whose clips the report shows

simulate:
  seed: 0
  training_scenes: 200
  validation_scenes: 80  # for choosing settings
  test_scenes: 150  # for the table
  frames: 20
  masks: true

prepare:
  size: 64x96
  camera: front
  fps: 5

verify:
  segments: 4
  frames: 3

train:
  steps: 600
  batch_size: 8
  optimiser: muon
  learning_rate: 0.015

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 2

evaluate:
  frames: 10
  objects: 6

launch:
  all: {expect: 15s}
  train: {expect: 1m}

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
    noise_cm: [0, 10, 20, 40]
    seeds: [0]
  baselines:
    rows: [box_copy, box_flow]
