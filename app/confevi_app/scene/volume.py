"""A volume for VTK's ray caster, with the step along a ray replaced by that of `shading`."""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingCore import vtkColorTransferFunction, vtkVolume
from vtkmodules.vtkRenderingVolumeOpenGL2 import vtkOpenGLGPUVolumeRayCastMapper

from confevi_app.scene.panels import Panel
from confevi_app.scene.scales import colour_table
from confevi_app.scene.shading import glsl, steps_along
from confevi_app.scene.voxels import DENSEST, voxels

_DECLARATIONS = f"""//VTK::Base::Dec
{glsl()}
float before = 0.0, lastColour = 0.0;
"""
_START = """//VTK::Base::Init
lastColour = float(textureSize(in_colorTransferFunc_0[0], 0).x - 1);
"""
_STEP = """
vec4 voxel = texture(in_volume[0], g_dataPos - 0.5 * g_dirStep);
before = g_currentT == 0.0 ? voxel.r : before;
float level = level_between(before, voxel.r);
vec3 colour = texelFetch(in_colorTransferFunc_0[0], ivec2(level * lastColour, 0), 0).rgb;
for (int c = 0; c < 3; c++) colour[c] = lit(colour[c], level, voxel.a, exposure);
float alpha = opacity_between(before, voxel.r, voxel.g, voxel.b, stepDepth);
g_fragColor += (1.0 - g_fragColor.a) * alpha * vec4(colour, 1.0);
before = voxel.r;
"""
_FINISH = """
g_fragColor *= boost(g_fragColor.a, exposure);
//VTK::Base::Exit
"""


def new_volume() -> vtkVolume:
    mapper, volume = vtkOpenGLGPUVolumeRayCastMapper(), vtkVolume()
    mapper.SetScalarModeToUseCellData()
    mapper.AutoAdjustSampleDistancesOff()
    mapper.SetColorRangeType(mapper.NATIVE)
    volume.SetMapper(mapper)
    volume.GetProperty().SetInterpolationTypeToLinear()
    changes = {"Base::Dec": _DECLARATIONS, "Base::Init": _START, "Shading::Impl": _STEP, "Base::Exit": _FINISH}
    for tag, code in changes.items():
        volume.GetShaderProperty().AddFragmentShaderReplacement(f"//VTK::{tag}", True, code, False)
    return volume


def fill(
    volume: vtkVolume,
    panel: Panel,
    values: np.ndarray,
    bounds: np.ndarray,
    *,
    draft: bool,
    pause: Callable[[], None] | None = None,
) -> float:
    """Gives the number of steps along the box's longest side."""
    lengths, counts = np.ptp(bounds, axis=1), np.array(values.shape[::-1])
    mapper = cast(vtkOpenGLGPUVolumeRayCastMapper, volume.GetMapper())
    grid = mapper.GetInput()  # kept where it fits, since a new input costs a new shader
    if grid is None or grid.GetDimensions() != tuple(counts + 1) or not np.allclose(grid.GetBounds(), bounds.ravel()):
        grid = pv.ImageData(dimensions=counts + 1, spacing=lengths / counts, origin=bounds[:, 0])
        grid.GetCellData().SetScalars(pv.convert_array(np.empty((values.size, 4), np.uint8), "voxels"))
        mapper.SetInputData(grid)
    scalars = grid.GetCellData().GetScalars()
    voxels(panel, values, lengths, pv.convert_array(scalars).reshape(*values.shape, 4), pause)
    scalars.Modified()
    steps = steps_along(lengths, values.shape, draft=draft)
    mapper.SetSampleDistance(lengths.max() / steps)
    volume.GetProperty().SetColor(0, _colours(panel.scale.colormap))
    uniforms = volume.GetShaderProperty().GetFragmentCustomUniforms()
    uniforms.SetUniformf("stepDepth", DENSEST / steps)
    uniforms.SetUniformf("exposure", panel.theme.exposure)
    return steps


@functools.lru_cache(32)
def _colours(name: str) -> vtkColorTransferFunction:
    colours = vtkColorTransferFunction()
    colours.BuildFunctionFromTable(0, 255, 256, (colour_table(name)[:, :3] / 255).ravel())
    return colours
