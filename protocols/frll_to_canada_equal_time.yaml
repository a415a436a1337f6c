extends: frll_to_canada
description: >
  Train on the London portraits and test on the Canadian ones, over three seeds. Each of the
  papers' networks trains for about as long as selfblend does on two cores.
synthetic: null
seeds: [0, 1, 2]
# The fixed settings won the searches of frll_to_canada and wavelet_open, on validation images.
detectors:
  efficientnet_b2: {epochs: 2, lr: 1e-3}
  mobilenetv3_large: {epochs: 5, lr: 1e-3}
  wavelet_timm: {epochs: 4, batch_size: 32, bands: 41, lr: 4.8e-4}
  lbp_svm:
    search: {c: [0.1, 1, 10, 100]}
  fusion:
    members: [selfblend, efficientnet_b2, mobilenetv3_large]
