from smadbench.detectors.timm_classifier import TimmClassifier


class EfficientNetB2(TimmClassifier):
    """EfficientNet-B2 from ImageNet-1K weights, as in the incremental-synthetic paper."""

    model: str = "efficientnet_b2.ra_in1k"
