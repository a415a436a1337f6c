"""Jobs on Dask distributed. It schedules them; the driver's threads only wait for them."""

import io
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, cast

import dask.config
import distributed
from filelock import Timeout

from smadbench.data.splits import TestSet, TrainingSet
from smadbench.engine.job import Job
from smadbench.engine.machine import check_device, gpus_for
from smadbench.engine.task import Task, TaskFailed
from smadbench.engine.workers import Workers
from smadbench.errors import UserError
from smadbench.progress import cores, say
from smadbench.storage import alone, home

_WAITING_THREADS = 64
_SETTINGS: dict[str, Any] = {
    "distributed.worker.daemon": False,  # So that a detector may start processes of its own.
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.worker.profile.enabled": False,
}


class _Packer(pickle.Pickler):
    """Takes a copy of an object's attributes, to which another thread may add a cached one."""

    def reducer_override(self, item: Any) -> Any:
        if not isinstance(item, Job | TestSet | TrainingSet):
            return NotImplemented
        return object.__new__, (type(item),), vars(item).copy()


class _DaskWorkers(Workers):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._submitting = threading.Lock()
        self._unfinished: set[Any] = set()

    def run[R](self, work: Callable[..., R], job: Job, *arguments: Any) -> R:
        # Packed here, so that it is unpacked only once the worker has the driver's home.
        _Packer(stream := io.BytesIO()).dump((work, job, arguments))
        packed = stream.getvalue()
        job.folder.mkdir(exist_ok=True)
        with self._submitting:
            future = self._submit(job, packed)
        with suppress(distributed.KilledWorker):
            return cast(R, self._result(future))
        # Dask also blames the jobs that only waited on a dying worker, so try this one alone.
        with self._submitting:
            for other in self._unfinished.copy():
                other.exception()  # Waits for it.
            with suppress(distributed.KilledWorker):
                return cast(R, self._result(self._submit(job, packed)))
        raise TaskFailed("every worker that tried it died, perhaps out of memory")

    def _submit(self, job: Job, packed: bytes) -> Any:
        future = self._client.submit(_on_worker, job.folder, packed, pure=False)
        self._unfinished.add(future)
        return future

    def _result(self, future: Any) -> Any:
        try:
            return future.result()
        finally:
            self._unfinished.discard(future)

    def each[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        with _waiting_threads() as pool:
            futures = [pool.submit(work, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]

    def walk(self, work: Callable[[Task], None], tasks: Sequence[Task]) -> None:
        order = TopologicalSorter({task: [*task.needs, *task.after] for task in tasks})
        order.prepare()
        running: dict[Future[None], Task] = {}
        with _waiting_threads() as pool:
            while order.is_active():
                running |= {pool.submit(work, task): task for task in order.get_ready()}
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()
                    order.done(running.pop(future))


@contextmanager
def _waiting_threads() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(_WAITING_THREADS)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Closing the client frees the rest.


def _on_worker(folder: Path, packed: bytes) -> Any:
    if not folder.is_dir():
        raise UserError(
            f"A worker cannot see {folder}. Every worker must mount SMADBENCH_HOME at that path."
        )
    os.environ["SMADBENCH_HOME"] = str(folder.parents[1])
    with suppress(Timeout), alone(home("locks") / "home"):  # The command holds it.
        raise UserError(
            f"A worker does not see this command's lock in {home()}, so jobs could overwrite each "
            "other. Put SMADBENCH_HOME on a file system whose flock holds across machines: NFS "
            "without `nolock` or `local_lock`, or Lustre with `flock`."
        )
    work, job, arguments = pickle.loads(packed)
    if not job.code.inputs(job.settings).items() <= job.inputs.items():
        raise UserError(
            f"A worker has other code or weights for {job.code.source} than this command has. "
            "Install the same versions on both."
        )
    return work(job, *arguments)


@contextmanager
def connected(count: int, scheduler: str | None, device: str) -> Iterator[Workers]:
    """`count` new workers on this machine, or those of a running scheduler."""
    with dask.config.set(_SETTINGS), ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(count, device))
        try:
            client = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"--scheduler {scheduler}: {error}") from None
        with closing(client):
            if not client.nthreads():  # type: ignore[no-untyped-call]
                say("The scheduler has no workers yet. Jobs will wait for them.", "yellow")
            elif scheduler:
                client.run(check_device, device)
            yield _DaskWorkers(client)


def _local_cluster(count: int, device: str) -> Any:
    """On loopback, and under keys of its own, as other users of a machine share its loopback."""
    security = distributed.Security.temporary()  # type: ignore[no-untyped-call]
    common = {"host": "127.0.0.1", "protocol": "tls", "security": security}
    common |= {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(cores() // count, 1))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    gpus = gpus_for(device)
    workers = {}
    for number in range(count):
        options = {
            **common,
            "nthreads": 1,
            "memory_limit": 0,  # Dask would count the mapped crops as memory in use.
            "local_directory": str(home("cache", "workers")),
            "env": {"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)] if gpus else ""},
            "silence_logs": logging.CRITICAL,
        }
        workers[number] = {"cls": distributed.Nanny, "options": options}
    dask.config.set({"distributed.nanny.pre-spawn-environ": limits})
    return distributed.SpecCluster(  # type: ignore[no-untyped-call]
        workers,
        {"cls": distributed.Scheduler, "options": common | {"port": 0}},
        security=security,
        silence_logs=logging.CRITICAL,
    )
