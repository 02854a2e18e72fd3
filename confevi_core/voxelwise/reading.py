"""Reading runs between their voxels, by linear interpolation. It is several times quicker than torch's grid_sample."""

from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from confevi_core.voxelwise.loops import f32, i32, kept
from confevi_core.voxelwise.slabs import CPU, each

u32 = np.uint32  # or each index is checked for wrapping


class Read(torch.autograd.Function):
    """`volumes` (all runs, z, y, x) gives, for each of `runs`, its values (n,) at its `places` (3, n).

    Those are z, y and x in voxels, and are held at the walls.
    """

    @staticmethod
    def forward(context: Any, volumes: Tensor, runs: Tensor, places: Tensor) -> Tensor:
        values, context.slopes = places.new_empty(places[:, 0].shape), places.new_empty(0, 0, 0)
        if context.needs_input_grad[2]:
            context.slopes = torch.empty_like(places)
        table, *arrays = (part.detach().numpy() for part in (volumes, runs, places, values, context.slopes))

        def fill(part: slice) -> None:
            rows = slice(part.start // values.shape[1], part.stop // values.shape[1])
            _read(table, *(array[rows] for array in arrays))

        each(fill, values.shape, CPU)
        return values

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.slopes.mul_(slopes[0][:, None])


@register_jitable(error_model="numpy", fastmath=True, forceinline=True)
def _cell(place: Any, size: int, stride: int) -> tuple[Any, Any, Any]:
    """The offset of the voxel before a place, the way from it to the next, and whether the place is in the grid."""
    held = min(place, f32(size - 1)) if place > 0 else f32(0)
    index = min(i32(held), i32(max(size - 2, 0)))
    return u32(index * stride), held - f32(index), f32(held == place)


@kept(fastmath={"contract"})
def _read(volumes: np.ndarray, runs: np.ndarray, places: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    _, nz, ny, nx = volumes.shape
    dz, dy, dx = u32(ny * nx * (nz > 1)), u32(nx * (ny > 1)), u32(nx > 1)
    for row in range(len(runs)):
        run, place, out = volumes[runs[row]].ravel(), places[row], values[row]
        for n in range(len(out)):
            layer, z, in_z = _cell(place[0, n], nz, ny * nx)
            line, y, in_y = _cell(place[1, n], ny, nx)
            column, x, in_x = _cell(place[2, n], nx, 1)
            at = u32(layer + line + column)
            a, b, c, d = run[at], run[at + dy], run[at + dz], run[at + dz + dy]
            da, db = run[at + dx] - a, run[at + dy + dx] - b
            dc, dd = run[at + dz + dx] - c, run[at + dz + dy + dx] - d
            a, b, c, d = a + x * da, b + x * db, c + x * dc, d + x * dd
            near, far = a + y * (b - a), c + y * (d - c)
            out[n] = near + z * (far - near)
            if len(slopes):
                da, dc = da + y * (db - da), dc + y * (dd - dc)
                slopes[row, 0, n] = (far - near) * in_z
                slopes[row, 1, n] = (b - a + z * (d - c - b + a)) * in_y
                slopes[row, 2, n] = (da + z * (dc - da)) * in_x
