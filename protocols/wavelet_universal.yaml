# Aghdaie et al., "Detection of Morphed Face Images Using Discriminative Wavelet Sub-bands",
# Table II. docs/methods.md lists what the paper leaves open.
description: Train on VISAPP17, LMA and MorGAN pooled, and test on each and on the pool.
train: [visapp17, lma, morgan]
test: [visapp17, lma, morgan]
holdout: 50%
tuning:
  select: auc
  prune: false
detectors:
  wavelet_inception:
    epochs: 50
    search:
      bands: {low: 1, high: 48}
      lr: {low: 1e-5, high: 1e-3, log: true}
  bsif_svm: &svm
    search: {c: [0.1, 1, 10, 100]}
  sift_svm: *svm
  lbp_svm: *svm
  surf_svm: *svm
  sharpness:
