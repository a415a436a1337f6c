# The same paper's Table 2.
extends: frgc_to_feret
description: Train on FERET and test on FRGCv2, adding synthetic bona fide images step by step.
train: [feret]
test: [frgc]
synthetic:
  steps:
    - 0%
    - {share: 10%, count: 160}
    - {share: 20%, count: 320}
    - {share: 30%, count: 480}
    - {share: 50%, count: 800}
    - {share: 75%, count: 1200}
    - {share: 100%, count: 1587}
    - only
