# Tracking on real driving video, on a CPU: `dvc repro studies/kitti/dvc.yaml`. Set data.path.
# docs/kitti.md says where to get the data, and has the time and the table.

data:
  source: kitti
  path: data/kitti  # holds training/ and instances_txt/
  # Each is SEQUENCE=START:STOP in frame numbers, or a whole SEQUENCE.
  training: ["0000=0:153", "0003=0:143"]
  validation: ["0001=0:99", "0002=0:91", "0010=0:21"]

study:
  name: kitti
  title: Tracking on KITTI
  featured: savipp_lite-0-0

prepare:
  size: 192x640
  fps: 5

evaluate:
  frames: 10
  objects: 10
  untrained: true

rows:
  savipp_lite:
    model:  # with patches 4 times as wide as the preset's, for these larger frames
      preset: savipp_lite
      slots: 11
      encoder: {backbone: {strides: [8]}}
      decoder: {widths: [32, 32, 32, 32], strides: [2, 2, 2, 2]}
    train: {batch_size: 2}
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
