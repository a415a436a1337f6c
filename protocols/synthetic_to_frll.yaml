# Needs: smadbench data fetch frll faker
extends: frll_to_canada
description: >
  Train on Stable Diffusion portraits and their morphs alone, and test on London's, over three
  seeds. The papers' networks are searched on synthetic validation images, and train until
  those stop improving.
train: [faker]
test: [frll]
synthetic: null
seeds: [0, 1, 2]
tuning:
  trials: 8
detectors:
  wavelet_timm:
    epochs: 60
    patience: 5
    batch_size: 32
    search:
      bands: {low: 1, high: 48}
      lr: {low: 1e-4, high: 3e-3, log: true}
  # The published batch and rates are for 40,000 images, and would give three small steps an epoch.
  # These are not searched, as an epoch takes a quarter of an hour on one core.
  madation:
    epochs: 4
    warmup_epochs: 1
    batch_size: 32
    lr: 1e-3
    head_lr: 1e-2
  lbp_svm:
    search: {c: [0.1, 1, 10, 100]}
  fusion:
    members: [selfblend, efficientnet_b2, mobilenetv3_large]
