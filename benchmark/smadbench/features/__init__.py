"""Wavelet sub-bands and texture descriptors."""
