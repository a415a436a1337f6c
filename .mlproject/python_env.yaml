# Deliberately tiny: launch.py runs smadbench in the project's own environment, so that MLflow
# does not build a second copy of PyTorch.
dependencies:
  - uv
