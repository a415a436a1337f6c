description: Train on SMDD's synthetic faces and test on FRLL-Morphs.
train: [smdd]
test: [frll_morphs]
detectors:
  efficientnet_b2: &network
    epochs: 30
    search: {lr: [1e-3, 1e-4, 1e-5]}
  mobilenetv3_large: *network
  madation:
  selfblend:
  sharpness:
