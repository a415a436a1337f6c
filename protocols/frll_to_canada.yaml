# Needs: smadbench data fetch frll canada faker
description: >
  Train on the London portraits and test on the Canadian ones, adding Stable Diffusion portraits
  as bona fide step by step.
train: [frll]
test: [canada]
synthetic:
  source: faker
  steps: [0%, 20%, 50%, 100%]
detectors:
  efficientnet_b2:
    epochs: 8
    batch_size: 32
    search: {lr: [1e-3, 1e-4, 1e-5]}
  mobilenetv3_large:
    epochs: 8
    batch_size: 32
    search: {lr: [1e-3, 1e-4, 1e-5]}
  sharpness:
