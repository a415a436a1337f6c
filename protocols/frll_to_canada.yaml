# Needs: smadbench data fetch frll canada faker
description: >
  Train on the London portraits and test on the Canadian ones, adding Stable Diffusion portraits
  as bona fide step by step.
train: [frll]
test: [canada]
synthetic:
  source: faker
  steps: [0%, 50%, only]
conditions:
  - jpeg_15kb
  - simulated_print_scan_300
  - simulated_print_scan_600
  - sharpened_morphs
  - low_resolution
tuning:
  rungs: [2, 6]
detectors:
  efficientnet_b2: &network
    epochs: 60
    patience: 5
    batch_size: 32
    search: {lr: [1e-3, 1e-4, 1e-5]}
  mobilenetv3_large: *network
  selfblend:
  sharpness:
