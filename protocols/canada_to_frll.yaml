extends: frll_to_canada
description: >
  Train on the Canadian portraits and test on the London ones, adding Stable Diffusion portraits
  as bona fide step by step.
train: [canada]
test: [frll]
