from pathlib import Path

import numpy as np

from smadbench.api import Embedder, Pixels, Recogniser, View
from smadbench.errors import UserError

VGGFACE2 = (
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/"
    "20180402-114759-vggface2.pt"
)


class Facenet(Recogniser):
    """facenet-pytorch's Inception-ResNet-v1, with its VGGFace2 weights or those of a file."""

    def input_view(self) -> View:
        return View(160, 1.0)

    def declared_training_data(self) -> tuple[str, ...]:
        return () if self.weights else ("VGGFace2",)

    def load(self) -> Embedder:
        import torch
        from facenet_pytorch import InceptionResnetV1

        from smadbench.training.weights import load_backbone

        network = InceptionResnetV1()
        load_backbone(network, self.weights or vggface2_weights(), ["logits"])
        network.eval().to(memory_format=torch.channels_last)

        @torch.inference_mode()
        def embed(crops: Pixels) -> np.ndarray:
            return np.asarray(network((torch.from_numpy(crops).permute(0, 3, 1, 2) - 127.5) / 128))

        return embed


def vggface2_weights() -> Path:
    """Downloaded once, to where facenet-pytorch keeps them."""
    import torch

    file = Path(torch.hub.get_dir(), "checkpoints", VGGFACE2.rpartition("/")[2])
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(VGGFACE2, str(file))
    except OSError as error:
        raise UserError(
            f"Could not load Inception-ResNet-v1's weights from {VGGFACE2}: {error}\n"
            "Download them elsewhere, and name them with `weights: FILE` or facenet,weights=FILE."
        ) from error
    return file
