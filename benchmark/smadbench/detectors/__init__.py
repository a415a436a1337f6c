"""Detectors. Each file here whose name has no leading underscore is the detector of that name."""
