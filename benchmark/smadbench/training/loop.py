"""Trains and runs a network that maps RGB batches, from 0 to 1, to one morph logit each."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import SGD, Adam, AdamW, Optimizer

from smadbench.training import checkpoint
from smadbench.training.augment import Augmentation
from smadbench.training.device import reduced_precision, sent, tune
from smadbench.training.folding import fold
from smadbench.training.graphs import GraphedStep
from smadbench.training.pixels import as_input, resized, training_batches
from smadbench.training.settings import Schedule, Settings

if TYPE_CHECKING:
    from smadbench.api import LabelledImages, Pixels, Run, Scorer

_SCORING_BATCH = {"cpu": 16, "cuda": 256}


def train(
    network: nn.Module,
    images: LabelledImages,
    settings: Settings,
    run: Run,
    alter: Callable[[Pixels, int], Pixels] | None = None,
    schedule: Schedule | None = None,
) -> None:
    """Trains from the last finished epoch, keeping the best epoch's weights in `run.directory`.

    `alter(crops, seed)` changes each batch at full size, before the rest of the augmentation.
    """
    device = torch.device(run.device)
    score = scorer(network, settings.image_size, run.device)
    batches_of = training_batches(images.crops, settings.image_size, run.cache, device, alter)
    labels = torch.tensor(images.is_morph, dtype=torch.float32, device=device)
    augment = Augmentation(settings.flip, settings.rotation, settings.jitter, device)
    precision = reduced_precision(device)
    # float16 needs a loss scaler, which may skip a step. A graph cannot, nor change its rate.
    in_graphs = settings.cuda_graphs and precision == torch.bfloat16 and not schedule
    groups = schedule.groups if schedule else [([*network.parameters()], settings.lr)]
    optimizer = _optimizer([{"params": own, "lr": lr} for own, lr in groups], settings, in_graphs)
    scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
    total = torch.zeros((), device=device)
    # Batches are evened out, since batch norm cannot learn from a last batch of one or two.
    batches = min(-(-len(images) // settings.batch_size), len(images) // 2)

    def one_step(batch: Tensor, truth: Tensor) -> None:
        batch = augment(batch)
        with torch.autocast(device.type, precision, precision is not None, cache_enabled=False):
            logits = network(batch)
        loss = binary_cross_entropy_with_logits(logits.float(), truth)
        try:
            scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
            if schedule:
                scaler.unscale_(optimizer)
                for parameters, _ in groups:
                    nn.utils.clip_grad_norm_(parameters, schedule.max_norm)
            scaler.step(optimizer)
            scaler.update()
        finally:  # A failed capture must leave no gradient for the plain step that follows.
            optimizer.zero_grad()
        total.add_(loss.detach(), alpha=len(truth))

    def note_plain_steps(reason: str) -> None:
        message = f"Training goes on without CUDA graphs, and so more slowly, as {reason}."
        logging.getLogger(__name__).warning(message)
        run.attach("cuda_graphs_given_up_in_epoch", epoch)

    step = GraphedStep(one_step, in_graphs, note_plain_steps)

    def one_epoch(number: int) -> float:
        # Seeding each epoch lets a resumed run repeat an uninterrupted one exactly.
        torch.manual_seed(int(np.random.SeedSequence([run.seed, number]).generate_state(1)[0]))
        for group, (_, lr) in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] = lr * schedule.share(number) if schedule else lr
        network.train()
        total.zero_()
        order = torch.randperm(len(images))
        truths = labels[order.to(device)].tensor_split(batches)
        for batch, truth in zip(batches_of(order, batches), truths, strict=True):
            step(sent(batch, device), truth)
        return total.item() / len(images)

    finished, loss = checkpoint.restore_progress(network, optimizer, scaler, run.directory)
    with closing(step):
        # A restored epoch is validated again, because a pause may have come before it was kept.
        for epoch in range(max(finished, 1), settings.epochs + 1):
            if epoch > finished:
                loss = one_epoch(epoch)
                checkpoint.save_progress(network, optimizer, scaler, epoch, loss, run.directory)
            validation = run.validate(step.with_room_for(score), epoch, train_loss=loss)
            if validation.is_best:
                checkpoint.save_weights(network, run.directory)
            elif settings.patience and validation.steps_since_best >= settings.patience:
                break
    (run.directory / checkpoint.PROGRESS).unlink()


def scorer(network: nn.Module, image_size: int, device: str) -> Scorer:
    """Moves the network to the device and returns its scorer. Scores are float32 logits."""
    target = torch.device(device)
    tune(target)
    network.to(target, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fold(network, torch.zeros(1, 3, image_size, image_size, device=target))

    @torch.inference_mode()
    def score(crops: Pixels) -> NDArray[np.float32]:
        network.eval()
        batches = torch.split(resized(crops, image_size).to(target), _SCORING_BATCH[target.type])
        return torch.cat([network(as_input(batch)) for batch in batches]).cpu().numpy()

    return score


def _optimizer(weights: list[dict[str, Any]], settings: Settings, capturable: bool) -> Optimizer:
    decay = settings.weight_decay
    if settings.optimizer == "sgd":
        return SGD(weights, settings.lr, settings.momentum, weight_decay=decay)
    return (AdamW if settings.optimizer == "adamw" else Adam)(
        weights, settings.lr, settings.betas, weight_decay=decay, fused=True, capturable=capturable
    )
