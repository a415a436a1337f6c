from smadbench.detectors.timm_classifier import TimmClassifier


class MobileNetV3Large(TimmClassifier):
    """MobileNetV3-large from ImageNet-1K weights, as in the incremental-synthetic paper."""

    model: str = "mobilenetv3_large_100.ra_in1k"
