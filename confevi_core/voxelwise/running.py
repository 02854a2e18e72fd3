"""Running a formula, a matrix product or a norm over whole fields: compiled on a CPU, and through torch elsewhere."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.voxelwise.maths import Perceptron
from confevi_core.voxelwise.slabs import each, empty

WORTH_COMPILING = 1 << 15  # voxels
_FEW_ROWS = 4
_WIDENED, _GPU_WIDENED = 1 << 21, 1 << 27  # values of a table that are held as float32 at once
_STAND_INS = {torch.float16: torch.int16, torch.bfloat16: torch.uint16}  # numba has no two-byte floats


def apply(formula: Callable[..., tuple], *arguments: Any, out: Sequence[Tensor] | Tensor) -> None:
    """Fill each of `out` (voxels,) with one of the formula's results, computed in its precision and on its device.

    An argument is a tensor (voxels,), a tuple of those, a tensor (rows, voxels), a number or a `Perceptron`.
    """
    targets = tuple(out)
    like = targets[0]
    if not _compiles(like, len(like)):
        for target, result in zip(targets, formula(*(_for_torch(item, like) for item in arguments)), strict=True):
            target.copy_(result)
        return
    from confevi_core.voxelwise import loops

    arrays = tuple(target.numpy() for target in targets)
    loop, inputs = loops.over(formula), tuple(_for_numba(item, arrays[0]) for item in arguments)
    each(lambda cells: loop(inputs, arrays, cells.start, cells.stop), like.shape, like.device)


def mixed(weights: Tensor, table: Tensor, cells: slice = slice(None)) -> Tensor:
    """`weights @ table[:, cells]` in float32, without a float32 copy of a table that has two bytes a value."""
    (start, stop, _), weights = cells.indices(table.shape[1]), weights.to(table.device, torch.float32)
    compiled = _compiles(table, stop - start) and len(weights) <= _FEW_ROWS
    if table.dtype == torch.float32 and not compiled:
        return weights @ table[:, cells]
    out = empty(len(weights), stop - start, like=weights)
    if compiled:
        from confevi_core.voxelwise import loops

        values, rows = _array(table), list(zip(_array(weights), out.numpy(), strict=True))

        def fill(part: slice) -> None:
            for mix, total in rows:
                loops.mix(mix, values, total, start, part.start, part.stop)

        each(fill, out.shape[1:], out.device)
    else:
        for part, columns in zip(_blocks(out, table), _blocks(table[:, cells], table), strict=True):
            part.copy_(weights @ columns.float())
    return out


class Product(torch.autograd.Function):
    """`mixed`, or the product with the table's transpose. Each is the other's gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, table: Tensor, transposed: bool) -> Tensor:
        context.table, context.transposed = table, transposed
        if not transposed:
            return mixed(rows, table)
        pairs = zip(_blocks(rows, table), _blocks(table, table), strict=True)
        return torch.stack([part @ columns.float().T for part, columns in pairs]).sum(0)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return Product.apply(gradient, context.table, not context.transposed), None, None


def norm(values: Tensor, unit: float = 1.0) -> float:
    """The L2 norm of values (voxels,) over `unit`, leaving out NaN."""
    if not _compiles(values, len(values)):
        widest = torch.float32 if values.device.type == "mps" else torch.float64
        return float(torch.linalg.vector_norm((values.to(widest) / unit).nan_to_num_()))
    from confevi_core.voxelwise import loops

    array = _array(values)
    return math.sqrt(sum(each(lambda cells: loops.squares(array[cells], 1 / unit), values.shape, values.device)))


def _compiles(tensor: Tensor, voxels: int) -> bool:
    return tensor.is_cpu and voxels >= WORTH_COMPILING


def _blocks(rows: Tensor, table: Tensor) -> tuple[Tensor, ...]:
    return rows.split(max((_WIDENED if table.is_cpu else _GPU_WIDENED) // len(table), 1), 1)


def _for_torch(item: Any, like: Tensor) -> Any:
    if type(item) is tuple:
        return tuple(_for_torch(part, like) for part in item)
    if isinstance(item, Tensor):
        return item.to(like.device).to(like.dtype) if item.is_floating_point() else item.to(like.device)
    return item


def _for_numba(item: Any, like: np.ndarray) -> Any:
    if isinstance(item, Tensor) and item.ndim == 1:
        if len(item) != len(like):  # the loop would read past its end
            raise ValueError(f"A formula got {len(item)} values for {len(like)} voxels.")
        return _array(item)
    if isinstance(item, Perceptron):  # as plain numbers, whose count the compiler then knows
        first, bias, second = map(_array, item)
        return tuple(zip(map(tuple, first), bias[:, 0], second, strict=True))
    if isinstance(item, tuple) or (isinstance(item, Tensor) and item.ndim):
        return tuple(_for_numba(part, like) for part in item)
    return item if isinstance(item, bool) else like.dtype.type(float(item))


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().view(_STAND_INS.get(tensor.dtype, tensor.dtype)).numpy(force=True)
