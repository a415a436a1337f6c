"""CUDA graphs. A small network's step is hundreds of short kernels, launched here as one."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]

_WARM_UP = 3


class GraphedStep:
    """Does what `step` does: a few times as it is, then by replaying a graph per batch size.

    Graphs keep a step's activations reserved, and nothing else can use that memory. So no plain
    step runs beside them, and they are given up if other work does not fit. They are also given up
    if a step cannot be captured. `on_giving_up` is told why, and plain steps take over.
    """

    def __init__(self, step: Step, enabled: bool, on_giving_up: Callable[[str], None]) -> None:
        self._step, self._on_giving_up = step, on_giving_up
        self._stream = torch.cuda.Stream() if enabled else None  # type: ignore[no-untyped-call]
        self._seen: Counter[int] = Counter()
        self._inputs: dict[int, tuple[Tensor, Tensor]] = {}
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def __call__(self, batch: Tensor, labels: Tensor) -> None:
        size = len(batch)
        self._seen[size] += 1
        if self._stream and self._seen[size] > _WARM_UP and size not in self._graphs:
            self._inputs[size] = (batch.clone(), labels.clone())
            self._capture(self._stream)
        if size in self._graphs:
            for fixed, given in zip(self._inputs[size], (batch, labels), strict=True):
                fixed.copy_(given)
            self._graphs[size].replay()
        elif self._stream:
            self._warm_up(self._stream, batch, labels)
        else:
            self._step(batch, labels)

    def with_room_for[T, R](self, work: Callable[[T], R]) -> Callable[[T], R]:
        """`work`, which is tried again without the graphs if it fails beside them."""

        def attempt(given: T) -> R:
            if self._graphs:
                try:
                    return work(given)
                except RuntimeError as error:  # cuDNN has errors of its own for a lack of memory.
                    self._give_up("validation did not fit beside them", error)
            return work(given)

        return attempt

    def close(self) -> None:
        """Frees the graphs' memory."""
        if self._graphs:
            torch.cuda.synchronize()  # A replay may still be using it.
            self._graphs.clear()
            torch.cuda.empty_cache()

    def _warm_up(self, stream: torch.cuda.Stream, batch: Tensor, labels: Tensor) -> None:
        """cuDNN and the optimizer must set themselves up outside a capture, on its stream."""
        self.close()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")
            self._step(batch, labels)
        torch.cuda.current_stream().wait_stream(stream)

    def _capture(self, stream: torch.cuda.Stream) -> None:
        """Records a step of each size. That runs no kernel, so a failure changes no weight."""
        self.close()
        # The graphs can share memory, as they never overlap and none reads what another leaves
        # in it. The largest goes first, so that the others fit in its blocks.
        pool = torch.cuda.graph_pool_handle()
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        before = generator.clone_state()
        try:
            for size in sorted(self._inputs, reverse=True):
                graph = torch.cuda.CUDAGraph()
                # The outer context restores the stream where a failed capture does not.
                with torch.cuda.stream(stream), torch.cuda.graph(graph, pool, stream), _no_waits():
                    self._step(*self._inputs[size])
                self._graphs[size] = graph
        except RuntimeError as error:
            generator.graphsafe_set_state(before)  # A failed capture can leave it unusable.
            self._give_up("a step could not be captured", error)

    def _give_up(self, reason: str, error: RuntimeError) -> None:
        self.close()
        self._stream = None
        self._on_giving_up(f"{reason} ({str(error).partition('\n')[0][:200]})")


@contextmanager
def _no_waits() -> Iterator[None]:
    """Makes PyTorch refuse to wait for the GPU, before CUDA would spoil the whole capture for it.

    PyTorch does not always get a spoilt capture's memory back.
    """
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # That the mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
