"""The pieces in which a flattened grid is worked through, and the threads that share them.

One field goes in `slabs`. A table with a row for each run is read in `stripes`, and each of those goes in `blocks`.
"""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")

CPU = torch.device("cpu")

SLAB, CHUNK, GPU_SLAB = 1 << 19, 1 << 17, 1 << 24
"""Voxels that stay in a processor's cache: for a few compiled loops, and for many steps of torch. A GPU takes more."""
STRIPE, BLOCK = 1 << 25, 1 << 19
"""Values of a table that are read at once, and that are worked on at once."""
_PAGE = 2048  # values. Rows and stripes start on a page of a file, so that no two machines write to one page.
_LINE = 64  # bytes. A vector that is stored across two cache lines costs twice as much.
_thread = threading.local()


def spans(count: int, width: int, whole: int = 1) -> list[slice]:
    """Ranges that cover `count` items. Each takes as many groups of `whole` as fit in `width`, and at least one."""
    width = max(width // whole, 1) * whole
    return [slice(start, min(start + width, count)) for start in range(0, count, width)]


def slabs(shape: Sequence[int], device: torch.device = CPU, *, small: bool = False) -> list[slice]:
    """Ranges of a grid's voxels, each of whole layers along the first axis."""
    size = GPU_SLAB if device.type != "cpu" else CHUNK if small else SLAB
    return spans(math.prod(shape), size, math.prod(shape[1:]))


def stripes(table: Any) -> list[slice]:
    """Ranges of the voxels of a table (runs, voxels). Each holds several times the values of a (runs, runs) matrix."""
    runs, voxels = table.shape
    return spans(voxels, whole_pages(max(STRIPE // runs, 4 * runs)))


def blocks(table: Tensor, values: int = BLOCK) -> list[slice]:
    """Ranges of the voxels of a table in memory, each with about this many values on a CPU."""
    rows, voxels = table.shape
    return spans(voxels, max((values if table.is_cpu else 8 * GPU_SLAB) // rows, 1024), _LINE)


def whole_pages(values: int) -> int:
    return -(-values // _PAGE) * _PAGE


def each(work: Callable[[slice], T], shape: Sequence[int], device: torch.device) -> list[T]:
    """`work` on every slab."""
    if (count := math.prod(shape)) <= SLAB:
        return [work(slice(0, count))]
    return in_threads(work, slabs(shape, device), worthwhile=device.type == "cpu")


def in_threads(work: Callable[[Any], T], parts: Sequence, *, worthwhile: bool = True) -> list[T]:
    """`work` on every part, in as many threads as torch may use."""
    threads = min(len(parts), torch.get_num_threads())
    if threads <= 1 or not worthwhile or hasattr(_thread, "busy"):
        return [work(part) for part in parts]
    with ThreadPoolExecutor(threads, "confevi-slab", lambda: setattr(_thread, "busy", True)) as pool:
        return list(pool.map(work, parts))


def empty(*shape: int, like: Tensor) -> Tensor:
    """On the CPU numpy allocates, since it asks for huge pages, which are several times quicker to fill."""
    if not like.is_cpu or 0 in shape:
        return like.new_empty(shape)
    room = np.empty(math.prod(shape) * like.itemsize + _LINE, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % _LINE
    values = torch.frombuffer(room.data, dtype=like.dtype, count=math.prod(shape), offset=start)
    return values if len(shape) == 1 else values.view(shape)


def fetched(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """From CUDA they come into pinned memory, with one wait for them all."""
    if tensors[0].is_cpu:
        return [tensor.numpy() for tensor in tensors]
    copies = [tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [copy.numpy() for copy in copies]
