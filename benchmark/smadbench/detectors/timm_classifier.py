from smadbench.detectors._timm import TimmBackbone


class TimmClassifier(TimmBackbone):
    """Any timm model, fine-tuned on RGB crops."""

    model: str = "resnet18.a1_in1k"
