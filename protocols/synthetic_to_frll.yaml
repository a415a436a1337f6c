extends: frll_to_canada
description: Train on Stable Diffusion portraits and their morphs alone, and test on London's.
train: [faker]
test: [frll]
synthetic: null
