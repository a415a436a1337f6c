extends: smdd_to_frll_morphs
description: Train on SMDD's synthetic faces and test on MAD22, as in SYN-MAD 2022.
test: [mad22]
