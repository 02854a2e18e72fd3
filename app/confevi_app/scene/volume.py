"""A volume for VTK's ray caster, with the step along a ray replaced by one that draws `voxels`' haze and shells."""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingCore import vtkColorTransferFunction, vtkVolume
from vtkmodules.vtkRenderingVolumeOpenGL2 import vtkOpenGLGPUVolumeRayCastMapper

from confevi_app.scene.panels import Panel
from confevi_app.scene.scales import colour_table
from confevi_app.scene.voxels import DENSEST, voxels

_STEPS = {True: (24, 28), False: (96, 320)}
"""The fewest and most steps along the box's longest side, in a draft and not. Between them, steps follow the cells."""

_DECLARATIONS = """//VTK::Base::Dec
const float SHELLS = 6.0;
float before = 0.0, lastColour = 0.0;
float shellsBelow(float phase) { return floor(phase) + smoothstep(0.39, 0.61, fract(phase)); }
"""
_START = """//VTK::Base::Init
lastColour = float(textureSize(in_colorTransferFunc_0[0], 0).x - 1);
"""
# Shells are integrated between one sample and the next, so that long steps neither miss nor blur them.
_STEP = """
vec4 voxel = texture(in_volume[0], g_dataPos - 0.5 * g_dirStep);
float phase = voxel.r * SHELLS;
before = g_currentT == 0.0 ? phase : before;
float low = min(before, phase) - 0.005, high = max(before, phase) + 0.005, middle = 0.5 * (low + high);
float shell = (shellsBelow(high) - shellsBelow(low)) / (high - low);
float level = mix(middle, clamp(floor(middle) + 0.5, low, high), 0.8) / SHELLS;
float alpha = 1.0 - exp(-stepDepth * (voxel.g * voxel.g + voxel.b * voxel.b * shell));
float gleam = voxel.a * voxel.a;
gleam *= gleam;
vec3 colour = texelFetch(in_colorTransferFunc_0[0], ivec2(min(level, 1.0) * lastColour, 0), 0).rgb;
colour *= (0.72 + 0.36 * voxel.a) * mix(0.5 + 0.5 * exposure, 1.0, level);
g_fragColor += (1.0 - g_fragColor.a) * alpha * vec4(min(colour + 0.2 * gleam * gleam, 1.0), 1.0);
before = phase;
"""
# On a dark page faint wisps and dark colours vanish, so they are drawn more strongly.
_FINISH = """
g_fragColor *= (1.0 - pow(max(1.0 - g_fragColor.a, 0.0), exposure)) / max(g_fragColor.a, 1e-4);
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
    steps = np.clip(1.5 * lengths.max() / (lengths / counts).min(), *_STEPS[draft])
    mapper.SetSampleDistance(lengths.max() / steps)
    volume.GetProperty().SetColor(0, _colours(panel.scale.colormap))
    uniforms = volume.GetShaderProperty().GetFragmentCustomUniforms()
    uniforms.SetUniformf("stepDepth", DENSEST / steps)
    uniforms.SetUniformf("exposure", panel.theme.exposure)
    return float(steps)


@functools.lru_cache(32)
def _colours(name: str) -> vtkColorTransferFunction:
    colours = vtkColorTransferFunction()
    colours.BuildFunctionFromTable(0, 255, 256, (colour_table(name)[:, :3] / 255).ravel())
    return colours
