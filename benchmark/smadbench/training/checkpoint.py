"""Weights and resumable training state, as safetensors files that appear whole or not at all."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import GradScaler, Tensor, nn
from torch.optim import Optimizer

WEIGHTS = "weights.safetensors"
PROGRESS = "progress.safetensors"


def save_weights(network: nn.Module, directory: Path) -> None:
    save_tensors(network.state_dict(), directory / WEIGHTS)


def load_weights(network: nn.Module, directory: Path) -> None:
    network.load_state_dict(load_file(directory / WEIGHTS))


def save_progress(
    network: nn.Module,
    optimizer: Optimizer,
    scaler: GradScaler,
    epoch: int,
    loss: float,
    directory: Path,
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{name}": value for name, value in state.items()}
    for name, number in scaler.state_dict().items():
        tensors[f"scaler/{name}"] = torch.tensor(number)
    tensors["position"] = torch.tensor([epoch, loss], dtype=torch.float64)
    save_tensors(tensors, directory / PROGRESS)


def restore_progress(
    network: nn.Module, optimizer: Optimizer, scaler: GradScaler, directory: Path
) -> tuple[int, float]:
    """The last finished epoch and its loss. Epoch 0 means that there was nothing to restore."""
    if not (directory / PROGRESS).exists():
        return 0, 0.0
    tensors = load_file(directory / PROGRESS)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, number, name = key.split("/")
            # Fused optimizers walk memory in order, so moments must be laid out like the weights.
            alike = torch.empty_like(parameters[int(number)]) if value.dim() else None
            state.setdefault(int(number), {})[name] = (
                value.clone() if alike is None else alike.copy_(value)
            )
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    if "scaler/scale" in tensors:  # The last epoch may have run on a device that needs none.
        scaler.load_state_dict({k: tensors[f"scaler/{k}"].item() for k in scaler.state_dict()})
    epoch, loss = tensors["position"].tolist()
    return int(epoch), loss


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)
