# Forecasting real class maps of cars and people: `dvc repro studies/kitti_forecast/dvc.yaml`.
# Every setting is a default that was fixed before any of these maps was forecast.
# docs/forecasting.md has its time and its table.

data:
  source: kitti
  path: data/kitti  # only its instances_txt/ is read
  training: ["0000=0:154", "0003=0:144"]
  validation: ["0001=0:100", "0002=0:91", "0010=0:21", "0017=0:145"]

study:
  name: kitti_forecast
  title: Forecasting cars and people on KITTI
  featured: forecaster-0

prepare:
  classes: mots
  size: 96x320

train:
  steps: 120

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
    model: {preset: forecaster}
  copy_last:
    model: {baseline: copy_last}
  flow_warp:
    model: {baseline: flow_warp}

sweeps:
  baselines:
    rows: [copy_last, flow_warp]
  learned:
    rows: [forecaster]
    seeds: [0]
