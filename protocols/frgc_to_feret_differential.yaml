description: >
  Differential detection: train on FRGCv2 and test on FERET, with each image beside a probe of
  whoever is at the gate.
train: [frgc]
test: [feret]
probes: 2
detectors:
  embedding_distance: {recogniser: facenet}
  embedding_svm:
    recogniser: facenet
    search: {c: [0.1, 1, 10, 100]}
  lbp_svm:
  fusion: {members: [embedding_svm, lbp_svm]}
  sharpness:
