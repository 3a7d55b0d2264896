# The demo: `dvc repro`. The paper's method learns to track from sparse depth, with and without
# noise on the LiDAR, on simulated streets. It needs no download and no accelerator.
# docs/results.md has its figures.

study:
  name: demo
  title: SAVi++ on simulated streets
  featured: savipp_mini-0-0  # the run whose clips the report shows
  compared: [savipp_mini-40-0, savipp_lite-0-0, box_flow]  # beside it in figures/comparison.png

simulate:
  seed: 1  # savipp_mini's settings were chosen on the scenes of seed 0
  training_scenes: 600
  validation_scenes: 8  # for the training curves, and the long clip
  validation_frames: 80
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
  steps: 3000  # savipp_mini's own recipe has 10,000
  learning_rate: 0.014

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 2

evaluate:
  frames: 10
  objects: 6

launch:
  all: {expect: 15s}
  train: {expect: 2m}

rows:
  savipp_mini:
    model: {preset: savipp_mini}
  savipp_lite:  # ours, not the paper's: it also learns from the boxes of every frame
    model: {preset: savipp_lite}
    train: {steps: 600, learning_rate: 0.015}
  box_copy:
    model: {baseline: box_copy}
  box_flow:
    model: {baseline: box_flow}

sweeps:
  noise:
    rows: [savipp_mini]
    noise_cm: [0, 40]
    seeds: [0]
  ours:
    rows: [savipp_lite]
    noise_cm: [0]
    seeds: [0]
  baselines:
    rows: [box_copy, box_flow]
