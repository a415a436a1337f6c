# "Exploration of Incremental Synthetic Non-Morphed Images for Single Morphing Attack Detection",
# Table 3. docs/methods.md lists what the paper leaves open.
description: Train on FRGCv2 and test on FERET, adding synthetic bona fide images step by step.
train: [frgc]
test: [feret]
validation: 20%
align: {scale: 0.9, size: 369}
synthetic:
  source: smdd
  steps:
    - 0%
    - {share: 10%, count: 300}
    - {share: 20%, count: 600}
    - {share: 30%, count: 900}
    - {share: 50%, count: 1500}
    - {share: 75%, count: 2250}
    - {share: 100%, count: 2952}
    - only
seeds: [0]
tuning:
  prune: false  # Pruning would end the slow learning rate that won in the paper.
detectors:
  efficientnet_b2:
    epochs: 100
    batch_size: 64
    search: {lr: [1e-3, 1e-4, 1e-5]}
  mobilenetv3_large:
    epochs: 100
    batch_size: 64
    search: {lr: [1e-3, 1e-4, 1e-5]}
  sharpness:
