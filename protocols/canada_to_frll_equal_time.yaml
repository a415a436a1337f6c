extends: frll_to_canada_equal_time
description: The equal-time comparison, trained on the Canadian portraits and tested on London's.
train: [canada]
test: [frll]
# This set is a third of London's, so every detector goes over it about twice as often.
detectors:
  selfblend: {passes: 8}
  efficientnet_b2: {epochs: 4}
  mobilenetv3_large: {epochs: 11}
  wavelet_timm: {epochs: 8}
