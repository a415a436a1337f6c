# Needs: smadbench data fetch frll, and the dlib extra.
description: >
  Differential detection on the London portraits, split by subject. Each image's probe is its
  subject's other photograph, which is from the same sitting.
train: [frll]
test: [frll]
holdout: 50%
probes: 1
detectors:
  embedding_distance: {recogniser: dlib}
  embedding_svm:
    recogniser: dlib
    search: {c: [0.1, 1, 10, 100]}
  lbp_svm:
  fusion: {members: [embedding_svm, lbp_svm]}
  sharpness:
