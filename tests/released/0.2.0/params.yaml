rows:
  tiny:
    model:
      preset: savipp_lite
      slots: 3
      slot_width: 8
      init_hidden: 8
      encoder: {backbone: {widths: [8], strides: [4], blocks: [0]}, mlp: 8}
      corrector: {qkv: 8}
      predictor: {heads: 1, qkv: 8, mlp: 8}
      decoder: {widths: [8, 8]}
      readout: {hidden: 8}
train: {steps: 6, batch_size: 8, frames: 3, optimiser: adam, learning_rate: 0.003,
  warmup_steps: 1, crop_cover: 0.75, noise_cm: 10}
runtime: {checkpoint_every: 2, validation_batches: 2}
evaluate: {objects: 2}
sweeps: {all: {rows: [tiny], noise_cm: [10]}, baselines: {rows: [box_copy]}}
