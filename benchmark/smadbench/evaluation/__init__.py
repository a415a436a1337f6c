"""Metrics, their intervals, score files and plots. Higher scores mean morph throughout."""
