# Tracking on real driving video, on a CPU: `dvc repro studies/kitti/dvc.yaml`. Set data.path.
# docs/kitti.md says where to get the data, and has the time and the table.

data:
  source: kitti
  path: data/kitti  # holds training/ and instances_txt/
  # Each is SEQUENCE=START:STOP in frame numbers, or a whole SEQUENCE.
  training: ["0000=0:153", "0003=0:143"]
  validation: ["0001=0:99", "0002=0:91", "0010=0:21", "0017=0:145"]

study:
  name: kitti
  title: Tracking on KITTI
  featured: savipp_dino-0-0
  compared: [savipp_mini-0-0, savipp_lite-0-0, box_flow]

prepare:
  size: 192x640
  fps: 5

runtime:
  validation_batches: 0  # that loss would cost more to compile than it tells
  validation_clips: 2

evaluate:
  frames: 10
  objects: 10

launch:
  all: {expect: 20s}
  train: {expect: 9m}

rows:
  savipp_dino:
    model: {preset: savipp_dino}
  dino_untrained:  # the pretrained encoder, under a corrector with random weights
    model: {preset: savipp_dino}
    train: {steps: 0}
  dino_no_rules:  # the same training, with only the flow to say where to look
    model:
      preset: savipp_dino
      tracking:
        convincing: 0
        more_looks: 0
        trailing: 0
        sweep: 0
        last_look_width: 0
        good_views: 1
        motion_errors: [10, 10]
        least_unhidden: 0
        found_again: 0.5
        leaving_share: 1
        nearer_bonus: 0
        smallest_island: 0
  dino_no_lidar:
    model: {preset: savipp_dino, lidar: false}
  dino_no_pretraining:  # savipp_dino's sizes and recipe, with a small encoder that is trained too
    model:
      preset: savipp_lite
      encoder: {width: 48, blocks: 2}
      cells: 12
      squeezed: 24
      dropout: 0.5
      width: 64
      blocks: 4
      fine_width: 32
      fine_blocks: 2
      sampling: {pasted: 0.3}
    train: {steps: 3000, learning_rate: 0.008, episodes: 2000}
  savipp_lite:
    model: {preset: savipp_lite}
  savipp_mini:  # the paper's method, from the first boxes and depth alone
    model: {preset: savipp_mini, slots: 11}
    train: {steps: 1500}
  box_copy:
    model: {baseline: box_copy}
  box_flow:
    model: {baseline: box_flow}
  sam2:  # scored in an environment of its own: see "Importing scores" in docs/studies.md
    name: SAM 2.1 tiny
    model: {imported: true}

sweeps:
  seeds:
    rows: [savipp_dino, dino_no_lidar]
    noise_cm: [0]
    seeds: [0, 1, 2]
  noise:
    rows: [savipp_dino]
    noise_cm: [0, 10, 20, 40]
    seeds: [0]
  ablations:
    rows: [dino_untrained, dino_no_pretraining, savipp_lite, savipp_mini]
    noise_cm: [0]
    seeds: [0]
  baselines:
    rows: [box_copy, box_flow, sam2]
  whole_videos:  # at the frames' own size
    rows: [savipp_dino, box_copy, box_flow]
    protocol: [videos, backwards]
    evaluate.size: [375x1242]
    noise_cm: [0]
    seeds: [0, 1, 2]
  rules:
    rows: [dino_no_rules]
    protocol: [videos, backwards]
    evaluate.size: [375x1242]
    noise_cm: [0]
    seeds: [0]
