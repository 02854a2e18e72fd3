"""Running a formula, a matrix product or a sum over whole fields: compiled on a CPU, and through torch elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from confevi_core.voxelwise.maths import Perceptron
from confevi_core.voxelwise.products import product
from confevi_core.voxelwise.slabs import blocks, each, empty

WORTH_COMPILING = 1 << 15  # voxels
_FEW_ROWS, _MANY_ROWS = 4, 8
_WIDENED = 1 << 21  # values of a table that are held as float32 at once
_STAND_INS = {torch.float16: torch.int16, torch.bfloat16: torch.uint16}  # numba has no two-byte floats


def apply(formula: Callable[..., tuple], *arguments: Any, out: Sequence[Tensor] | Tensor) -> None:
    """Fill each of `out` (voxels,) with one of the formula's results, computed in its precision and on its device.

    An argument is a tensor (voxels,), a tuple of those, a tensor (rows, voxels), a number or a `Perceptron`.
    """
    targets = tuple(out)
    like = targets[0]
    if not _compiles(like, 1, *like.shape):
        for target, result in zip(targets, formula(*(_for_torch(item, like) for item in arguments)), strict=True):
            target.copy_(result)
        return
    from confevi_core.voxelwise import loops

    arrays = tuple(target.numpy() for target in targets)
    loop, inputs = loops.over(formula), tuple(_for_numba(item, arrays[0]) for item in arguments)
    each(lambda cells: loop(inputs, arrays, cells.start, cells.stop), like.shape, like.device)


def mapped(formula: Callable[..., tuple], table: Tensor, *arguments: Any, like: Tensor) -> Tensor:
    """A formula's one result for each row of its first argument (rows, voxels), in the precision of `like`."""
    if not _compiles(like, *table.shape):
        return formula(*(_for_torch(item, like) for item in (table, *arguments)))[0]
    from confevi_core.voxelwise import loops

    array = (out := empty(*table.shape, like=like)).numpy()
    loops.over_rows(formula)(_array(table), tuple(_for_numba(item, array[0]) for item in arguments), array)
    return out


def mixed(weights: Tensor, table: Tensor, cells: slice = slice(None)) -> Tensor:
    """`weights @ table[:, cells]` in float32, without a float32 copy of a table that has two bytes a value."""
    (start, stop, _), weights = cells.indices(table.shape[1]), weights.to(table.device, torch.float32)
    compiled = (few := weights.shape[0] <= _FEW_ROWS) and _compiles(table, 1, stop - start)
    if table.dtype == torch.float32 and few and not compiled:
        return weights @ table[:, cells]
    if compiled:
        from confevi_core.voxelwise import loops

        out = empty(len(weights), stop - start, like=weights)
        values, rows = _array(table), list(zip(_array(weights), out.numpy(), strict=True))

        def fill(part: slice) -> None:
            for mix, total in rows:
                loops.mix(mix, values, total, start, part.start, part.stop)

        each(fill, out.shape[1:], out.device)
        return out
    if len(parts := blocks(columns := table[:, cells], _WIDENED)) == 1:
        return product(weights, columns.float().contiguous())
    out = empty(len(weights), stop - start, like=weights)
    for part in parts:
        out[:, part] = product(weights, columns[:, part].float().contiguous())
    return out


class Product(torch.autograd.Function):
    """`mixed`, or the product with the table's transpose. Each is the other's gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, table: Tensor, transposed: bool) -> Tensor:
        context.table, context.transposed = table, transposed
        if not transposed:
            return mixed(rows, table)
        return torch.stack([dots(table, row) for row in rows]).to(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return Product.apply(gradient, context.table, not context.transposed), None, None


def squares(table: Tensor, unit: float = 1.0) -> np.ndarray:
    """The sum of (value / unit)² along each row of a table (rows, voxels), in float64 and leaving out NaN."""
    if not table.is_cpu:
        return (table.to(_widest(table)) / unit).nan_to_num_().square_().sum(1).cpu().double().numpy()
    if not _compiles(table, *table.shape):  # numpy's calls cost a third of torch's, which counts in a small verdict
        with np.errstate(over="ignore"):
            values = np.multiply(table.numpy(), 1 / unit, dtype=float)
            values[np.isnan(values)] = 0
            return np.einsum("rv,rv->r", values, values)
    from confevi_core.voxelwise import loops

    loops.squares(_array(table), 1 / unit, totals := np.empty(len(table)))
    return totals


def dots(table: Tensor, weights: Tensor) -> Tensor:
    """`table @ weights` in float64 where the device has it. A value whose weight is 0 may be NaN."""
    if not _compiles(table, *table.shape):
        weights = weights.to(table.device, _widest(table))
        parts = ((table[:, part].to(weights), weights[part]) for part in blocks(table))
        return torch.stack([values.where(some != 0, 0) @ some for values, some in parts]).sum(0)
    from confevi_core.voxelwise import loops

    loops.dots(_array(table), _array(weights), totals := np.zeros(len(table)))
    return torch.from_numpy(totals)


def _compiles(tensor: Tensor, rows: int, voxels: int) -> bool:
    return tensor.is_cpu and voxels * max(rows // _MANY_ROWS, 1) >= WORTH_COMPILING


def _widest(tensor: Tensor) -> torch.dtype:
    return torch.float32 if tensor.device.type == "mps" else torch.float64


def _for_torch(item: Any, like: Tensor) -> Any:
    if type(item) is tuple:
        return tuple(_for_torch(part, like) for part in item)
    if isinstance(item, Tensor):
        return item.to(like.device).to(like.dtype) if item.is_floating_point() else item.to(like.device)
    return item


def _for_numba(item: Any, like: np.ndarray) -> Any:
    if isinstance(item, Perceptron):  # as plain numbers, whose count the compiler then knows
        return tuple(map(tuple, np.column_stack([_array(part) for part in item])))
    if isinstance(item, tuple):
        return tuple([_for_numba(part, like) for part in item])
    if isinstance(item, bool):  # as a tuple, whose truth the compiler knows, so that it drops the other branch
        return (True,) * item
    if not (isinstance(item, Tensor) and item.ndim):
        return like.dtype.type(float(item))
    array = _array(item)
    if array.shape[-1] != len(like):  # the loop would read past its end
        raise ValueError(f"A formula got {array.shape[-1]} values for {len(like)} voxels.")
    return array if array.ndim == 1 else tuple(array)


def _array(tensor: Tensor) -> np.ndarray:
    bits = tensor.view(_STAND_INS[tensor.dtype]) if tensor.dtype in _STAND_INS else tensor
    return np.ascontiguousarray(bits.numpy(force=True))
