"""facenet-pytorch's Inception-ResNet-v1 with one output."""

from pathlib import Path

from facenet_pytorch import InceptionResnetV1

from smadbench.recognisers.facenet import vggface2_weights
from smadbench.training.backbone import Classifier, start_near_zero
from smadbench.training.weights import load_backbone


def inception(pretrained: bool, file: Path | None = None) -> Classifier:
    """From a file's weights, the downloaded VGGFace2 ones, or random ones."""
    backbone = InceptionResnetV1(classify=True, num_classes=1)
    start_near_zero(backbone.logits)
    if pretrained or file:
        load_backbone(backbone, file or vggface2_weights(), ["logits"])
    # The weights were trained on (pixel - 127.5) / 128.
    return Classifier(backbone, [127.5 / 255] * 3, [128 / 255] * 3)
