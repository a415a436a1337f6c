# The same paper's Table I.
extends: wavelet_universal
description: Train on each of VISAPP17, LMA and MorGAN, and test on each one's test portion.
matrix: true
