"""CUDA graphs' decisions, on a described GPU and then on a real one."""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from smadbench.training import graphs, loop

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GIVEN_UP = "cuda_graphs_given_up_in_epoch"
SMALL = {"image_size": 32, "batch_size": 16, "epochs": 6, "lr": 3e-3, "betas": (0.9, 0.999)}


class DescribedGpu:
    """A capture records work and runs none. A pool is reserved while any of its graphs lives."""

    def __init__(self, monkeypatch, room):
        self.room, self.capturable = room, True
        self.done, self.replays, self.reasons = [], 0, []
        self._recording, self._graphs = None, weakref.WeakSet()
        cuda = Mock(default_generators=[Mock()], current_device=lambda: 0)
        cuda.configure_mock(stream=nullcontext, graph=self._capture, graph_pool_handle=object)
        cuda.CUDAGraph = type("Graph", (), {"replay": lambda graph: self._replay(graph)})
        monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
        self.step = graphs.GraphedStep(self._step, True, self.reasons.append)

    def allocate(self, size):
        pools = {}
        for graph in self._graphs:  # A larger step cannot use a smaller one's blocks.
            pools.setdefault(graph.pool, []).append((graph.order, len(graph.batch)))
        reserved = sum(sum(s for _, s in own if s >= min(own)[1]) for own in pools.values())
        if reserved + size > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return size

    def train(self, sizes):
        """Whether each batch was learnt from once, in order."""
        self.done.clear()
        for number, size in enumerate(sizes):
            self.step(torch.full((size,), number), torch.zeros(size))
        return self.done == list(enumerate(sizes))

    def _step(self, batch, labels):
        if (graph := self._recording) is None:
            self.done.append((int(batch[0]), self.allocate(len(batch))))
            return
        if not self.capturable:
            raise RuntimeError("called a synchronizing CUDA operation")
        graph.batch, graph.order = batch, len(self._graphs)
        self._graphs.add(graph)
        self.allocate(0)

    @contextmanager
    def _capture(self, graph, pool, stream):
        graph.pool, self._recording = pool, graph
        try:
            yield
        finally:
            self._recording = None

    def _replay(self, graph):
        self.done.append((int(graph.batch[0]), len(graph.batch)))
        self.replays += 1


def test_two_batch_sizes_need_the_memory_of_one(monkeypatch):
    gpu = DescribedGpu(monkeypatch, room=16)
    assert gpu.train(([16] * 5 + [15] * 5) * 2)
    assert (gpu.replays, gpu.reasons) == (14, [])


def test_validation_that_fits_keeps_the_graphs(monkeypatch):
    gpu = DescribedGpu(monkeypatch, room=26)
    assert gpu.train([16] * 5)
    assert gpu.step.with_room_for(gpu.allocate)(10) == 10
    assert gpu.train([16] * 5)
    assert (gpu.replays, gpu.reasons) == (7, [])


def test_validation_that_does_not_fit_ends_the_graphs(monkeypatch):
    gpu = DescribedGpu(monkeypatch, room=20)
    assert gpu.train([16] * 5)
    assert gpu.step.with_room_for(gpu.allocate)(10) == 10
    assert gpu.train([16] * 5)
    assert gpu.replays == 2
    assert gpu.reasons == ["validation did not fit beside them (CUDA out of memory.)"]
    with pytest.raises(torch.OutOfMemoryError):
        gpu.step.with_room_for(gpu.allocate)(21)


def test_a_step_that_cannot_be_captured_runs_plainly(monkeypatch):
    gpu = DescribedGpu(monkeypatch, room=16)
    gpu.capturable = False
    assert gpu.train([16] * 5 + [15] * 5)
    assert gpu.replays == 0
    assert gpu.reasons == ["a step could not be captured (called a synchronizing CUDA operation)"]


def test_giving_up_is_logged_and_changes_no_score(alone, images, tmp_path, monkeypatch, caplog):
    """The whole loop, on a CPU that is described as a GPU whose captures fail."""

    def scores(name, **settings):
        (folder := tmp_path / name).mkdir()
        net = alone.network("test_efficientnet", 32)
        alone.train(net, images, folder, "cpu", **SMALL | {"epochs": 1} | settings)
        return loop.scorer(net, 32, "cpu")(images.pixels)

    DescribedGpu(monkeypatch, room=0)
    graphs.torch.cuda.graph = Mock(side_effect=RuntimeError("not permitted when capturing"))
    monkeypatch.setattr(loop, "reduced_precision", lambda _: torch.bfloat16)
    plain = scores("plain", optimizer="sgd", cuda_graphs=False)
    assert np.array_equal(scores("graphed", optimizer="sgd", attached=(attached := {})), plain)
    assert attached == {GIVEN_UP: 1}
    assert caplog.text.count("without CUDA graphs") == 1


@pytest.fixture
def on_gpu(alone, images, tmp_path):
    """Trains. Returns what was attached, and the share of pairs that it then orders rightly."""
    if not torch.cuda.is_bf16_supported(including_emulation=False):
        pytest.skip("graphs are used only with bfloat16")

    def train(net, **settings):
        alone.train(net, images, tmp_path, "cuda", attached=(attached := {}), **SMALL | settings)
        scores = loop.scorer(net, 32, "cuda")(images.pixels)
        return attached, np.mean(scores[images.is_morph][:, None] > scores[~images.is_morph])

    return train


def reserved_by_graphs():
    gc.collect()
    torch.cuda.empty_cache()
    segments = torch.cuda.memory_snapshot()
    return sum(one["total_size"] for one in segments if any(one["segment_pool_id"]))


@needs_gpu
@pytest.mark.parametrize("model", ["mobilenetv3_large_100", "efficientnet_b2"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_the_papers_networks_are_captured(on_gpu, alone, model, optimizer):
    held = []

    def look(scorer, epoch):
        held.append(reserved_by_graphs())

    attached, _ = on_gpu(alone.network(model, 32), epochs=2, optimizer=optimizer, look=look)
    assert attached == {}
    assert reserved_by_graphs() < held[-1]


@needs_gpu
def test_real_validation_gets_the_graphs_memory(on_gpu, alone, images):
    net, capacity = alone.network("test_efficientnet", 32), torch.cuda.mem_get_info()[1]

    def hog(module, inputs):
        torch.empty(2**30, dtype=torch.uint8, device="cuda")

    def look(scorer, epoch):
        reserved_by_graphs()
        room = torch.cuda.memory_reserved() + (2**29 if epoch == 2 else 2**32)
        torch.cuda.set_per_process_memory_fraction(min(room / capacity, 1.0))
        try:
            scorer(images.pixels)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)

    net.register_forward_pre_hook(hog)  # A step and a validation each need a gigabyte.
    attached, ordered = on_gpu(net, look=look)
    assert attached == {GIVEN_UP: 2}
    assert ordered > 0.9


@needs_gpu
def test_edgenext_trains(on_gpu, alone):
    attached, ordered = on_gpu(alone.network("edgenext_xx_small", 32), lr=1e-3, epochs=12)
    assert attached == {GIVEN_UP: 1}
    assert ordered > 0.7


@needs_gpu
@pytest.mark.parametrize("fault", ["waits in the backward pass", "spoils the capture"])
def test_a_really_failed_capture_leaves_training_sound(on_gpu, alone, fault):
    def wait(gradient):
        gradient.sum().item()

    def spoil(module, inputs):
        torch.cuda.current_stream().query()

    net = alone.network("test_efficientnet", 32)
    if fault == "spoils the capture":
        net.register_forward_pre_hook(spoil)
    else:
        next(net.parameters()).register_hook(wait)
    attached, ordered = on_gpu(net)
    assert attached == {GIVEN_UP: 1}
    assert ordered > 0.9
