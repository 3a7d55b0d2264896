# Forecasting on real class maps: `dvc repro studies/camvid/dvc.yaml`. Set data.path to a folder with
# the 101 consecutive maps 0016E5_07959.png to 0016E5_08159.png, in CamVid's 11-class, 480x360 form.
# docs/forecasting.md has its time and its table.

data:
  source: labelmaps
  path: data/camvid
  training_frames: "0:60"
  validation_frames: "-35:"

study:
  name: camvid
  title: Forecasting CamVid's class maps
  featured: forecaster-0

prepare:
  classes: camvid
  truth: CamVid's annotations, by Brostow, Fauqueur and Cipolla's team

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
