# Forecasting class maps: `dvc repro studies/forecast/dvc.yaml`. One forecaster for each of three
# class orders, on simulated streets. docs/forecasting.md has its time and its table.

study:
  name: forecast
  title: Forecasting class maps of simulated streets
  featured: forecaster-original-0

simulate:
  seed: 1
  training_scenes: 160
  validation_scenes: 40
  frames: 20
  masks: true

prepare:
  size: 48x72
  fps: 10

train:
  steps: 250
  optimiser: muon
  learning_rate: 0.02
  warmup_steps: 50

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 4

evaluate:
  context: 4
  horizons: [1, 2, 5, 10]
  untrained: true

launch:
  all: {expect: 20s}
  train: {expect: 3m}

rows:
  forecaster:
    model: {preset: forecaster, sway: 0}  # the simulator's camera never nods
  copy_last:
    model: {baseline: copy_last}
  flow_warp:
    model: {baseline: flow_warp}

sweeps:
  baselines:
    rows: [copy_last, flow_warp]
  orders:
    rows: [forecaster]
    class_order: [original, first, second]
    seeds: [0]
