from smadbench.detectors._timm import TimmBackbone
from smadbench.detectors._wavelet import WaveletDetector


class WaveletTimm(TimmBackbone, WaveletDetector):
    """A timm model on the most discriminative wavelet sub-bands."""

    model: str = "mobilenetv3_large_100.ra_in1k"
