# Needs: smadbench data fetch frll canada
description: >
  Train the wavelet sub-band detector on the London portraits and test on the Canadian ones,
  against all 48 bands, as many random bands, and five baselines.
train: [frll]
test: [canada]
conditions: [jpeg_15kb, simulated_print_scan_300, simulated_print_scan_600, sharpened_morphs]
tuning:
  select: auc
  trials: 12
  rungs: [2, 4]
detectors:
  wavelet_timm:
    epochs: 6
    batch_size: 32
    search:
      bands: {low: 1, high: 48}
      lr: {low: 1e-4, high: 3e-3, log: true}
  wavelet_all_bands: {like: wavelet_timm, bands: 48}
  wavelet_random_bands: {like: wavelet_timm, choose: random}
  bsif_svm: &svm
    search: {c: [0.1, 1, 10, 100]}
  sift_svm: *svm
  lbp_svm: *svm
  surf_svm: *svm
  sharpness:
