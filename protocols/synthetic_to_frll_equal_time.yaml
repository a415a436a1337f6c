extends: frll_to_canada_equal_time
description: The equal-time comparison, trained on Stable Diffusion portraits and tested on London's.
train: [faker]
test: [frll]
