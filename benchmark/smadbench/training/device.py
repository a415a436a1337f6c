"""Settings that depend on the hardware."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def tune(device: torch.device) -> None:
    """Prepares this process for repeated steps of one shape."""
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)  # Streams and graphs use the current GPU.
        torch.backends.cudnn.benchmark = True
        turn_off_tf32()
    elif platform.libc_ver()[0] == "glibc":
        # Otherwise every step hands its activations back to the kernel and faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def turn_off_tf32() -> None:
    """By default, a GPU's float32 convolutions keep only 10 of each input's 23 bits of mantissa.

    Scores would differ from a CPU's, so a threshold would not carry from one to the other.
    """
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def reduced_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed-precision training, or None to stay in float32."""
    if device.type != "cuda":
        return None
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def has_room(device: torch.device, size: int) -> bool:
    """Whether `size` bytes can stay on the GPU and leave half its free memory for training."""
    return device.type == "cuda" and size < torch.cuda.mem_get_info(device)[0] // 2


def sent(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """The batch on the device, without making the host wait for the GPU."""
    if batch.device.type == device.type:
        return batch
    return batch.pin_memory().to(device, non_blocking=True)


@contextmanager
def one_thread_each() -> Iterator[int]:
    """For work too small to split, which is faster one item to a core. Yields the cores."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield cores
    finally:
        torch.set_num_threads(cores)
