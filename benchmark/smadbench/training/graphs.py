"""CUDA graphs. A small network's step is hundreds of short kernels, launched here as one."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]

_WARM_UP = 3


def graphed(step: Step) -> Step:
    """Does what `step` does: a few times as it is, then by replaying a graph per batch size."""
    seen: Counter[int] = Counter()
    graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    # The graphs can share memory, as they never overlap and none reads what another leaves in it.
    pool = torch.cuda.graph_pool_handle()

    def run(batch: Tensor, labels: Tensor) -> None:
        size = len(batch)
        seen[size] += 1
        if seen[size] <= _WARM_UP:  # cuDNN and the optimizer set themselves up outside a capture.
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                step(batch, labels)
            torch.cuda.current_stream().wait_stream(side)
            return
        if size not in graphs:
            graphs[size] = (torch.cuda.CUDAGraph(), batch.clone(), labels.clone())
            with torch.cuda.graph(graphs[size][0], pool, side):
                step(*graphs[size][1:])
        graph, fixed_batch, fixed_labels = graphs[size]
        fixed_batch.copy_(batch)
        fixed_labels.copy_(labels)
        graph.replay()

    return run
