"""Fields in pieces that stay in the processor's cache, shared among its cores. A GPU takes far larger pieces."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")

SLAB, GPU_SLAB = 1 << 19, 1 << 24  # voxels
_LINE = 64  # bytes. A vector that is stored across two cache lines costs twice as much.
_thread = threading.local()


def slabs(shape: Sequence[int], device: torch.device) -> list[slice]:
    """Ranges of a flattened grid's voxels, each of whole layers along the first axis."""
    layer, count = math.prod(shape[1:]), math.prod(shape)
    size = max((SLAB if device.type == "cpu" else GPU_SLAB) // layer, 1) * layer
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def each(work: Callable[[slice], T], shape: Sequence[int], device: torch.device) -> list[T]:
    """`work` on every slab, in as many threads as torch may use."""
    parts = slabs(shape, device)
    threads = min(len(parts), torch.get_num_threads())
    if threads <= 1 or device.type != "cpu" or hasattr(_thread, "busy"):
        return [work(part) for part in parts]
    with ThreadPoolExecutor(threads, "confevi-slab", lambda: setattr(_thread, "busy", True)) as pool:
        return list(pool.map(work, parts))


def empty(*shape: int, like: Tensor) -> Tensor:
    """On the CPU numpy allocates, since it asks for huge pages, which are several times quicker to fill."""
    if not like.is_cpu:
        return like.new_empty(shape)
    size = math.prod(shape) * like.itemsize
    room = np.empty(size + _LINE, np.uint8)
    start = -room.__array_interface__["data"][0] % _LINE
    return torch.from_numpy(room[start : start + size]).view(like.dtype).view(shape)


def fetched(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """From CUDA they come into pinned memory, with one wait for them all."""
    copies = [tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [copy.numpy() for copy in copies]
