"""What stands on the stage for one 3D panel: a volume, slices or surfaces. Lengths are shares times the box's sides."""

from collections.abc import Callable, Iterator

import numpy as np
import pyvista as pv
from scipy.ndimage import map_coordinates
from vtkmodules.vtkCommonDataModel import vtkCellArray
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkProp, vtkProperty, vtkTexture, vtkVolume

from confevi_app.scene.flat import magnified
from confevi_app.scene.ground import ground
from confevi_app.scene.lattice import indices, resample
from confevi_app.scene.panels import Panel
from confevi_app.scene.volume import fill, new_volume
from confevi_core.voxelwise.slabs import spans

_GLASS = "opacity *= 0.12 + 0.88 * pow(1.0 - min(abs(normalVCVSOutput.z), 1.0), 2.0);\n//VTK::Light::Impl"
"""An outer surface shows mostly at its outline, so that it does not muddy the colour of the one inside."""
_TRIANGLES = 1 << 18
_SLICE_TEXELS = {True: 160, False: 768}


class Props:
    """The props of one panel. They are reused, since VTK builds a shader for each new one."""

    def __init__(self) -> None:
        self.panel: Panel | None = None
        self.shown: list[vtkProp] = []
        self.mode = ""
        self.beyond = False, False
        """Whether values pass each end of the colour bar."""
        self.steps = 1.0
        """About how many samples a pixel takes."""
        self._volume: vtkVolume | None = None
        self._actors: dict[tuple[str, int], vtkActor] = {}

    def show(
        self,
        panel: Panel,
        arrays: list[np.ndarray],
        sides: np.ndarray,
        *,
        draft: bool,
        pause: Callable[[], None] | None,
    ) -> None:
        self.panel, self.mode, self.beyond = None, panel.mode, panel.scale.beyond(arrays[0])
        bounds = np.array(panel.window) * sides[:, None]
        if panel.mode == "volume":
            self._volume = self._volume or new_volume()
            self.steps = fill(self._volume, panel, arrays[0], bounds, draft=draft, pause=pause)
            self.shown = [self._volume]
        elif panel.mode == "slices":
            cuts = [(i, at) for i, at in enumerate(panel.slices) if at is not None]
            self.shown = [self._slice(panel, arrays[0], bounds, i, _SLICE_TEXELS[draft]) for i, _ in cuts]
        else:
            self.shown = self._surfaces(panel, arrays, bounds)
        if panel.ground and (surface := ground(arrays[0], bounds)) is not None:
            self.shown.append(self._ground(panel, surface))
        self.panel = panel

    def show_ground(self, panel: Panel, surface: pv.PolyData) -> None:
        self.panel, self.shown = None, [self._ground(panel, surface)]

    def suits(self, panel: Panel) -> bool:
        """Whether it shows this panel already, or can do so in the memory that it has."""
        return panel == self.panel or (panel.mode == self.mode and self.mode in ("volume", "slices"))

    def owned(self) -> list[vtkProp]:
        return [*self._actors.values(), *filter(None, [self._volume])]

    def _ground(self, panel: Panel, surface: pv.PolyData) -> vtkActor:
        actor = self._actor("ground", 0, surface)
        actor.GetMapper().ScalarVisibilityOff()
        look = actor.GetProperty()
        look.SetColor(*np.mean([pv.Color(tone).float_rgb for tone in (panel.theme.line, panel.theme.paper)], axis=0))
        look.SetAmbient(0.86)  # close to the page's own tone, or a faint uncertainty would not show against it
        look.SetDiffuse(0.24)
        look.SetSpecular(0)
        look.BackfaceCullingOn()  # so that a near coast hides nothing
        return actor

    def _slice(self, panel: Panel, values: np.ndarray, bounds: np.ndarray, normal: int, texels: int) -> vtkActor:
        """A plane with a picture on it. Thin lines mark where the other planes cross it."""
        across = [i for i in range(3) if i != normal]
        depth = indices(np.array([panel.slices[normal]]), panel.window[normal], values.shape[2 - normal])
        plane, whole = resample(values, 2 - normal, depth).squeeze(2 - normal), ((0.0, 1.0),) * 2
        size = max(texels, plane.shape[1]), max(texels, plane.shape[0])
        colours = panel.scale.colours(magnified(plane, whole, np.array(whole), size))
        for i, rows in zip(across, (colours.swapaxes(0, 1), colours), strict=True):
            if (at := panel.slices[i]) is not None:
                row = round(float(np.clip(indices(np.array(at), panel.window[i], len(rows)), 0, len(rows) - 1)))
                band = rows[max(row - len(rows) // 300, 0) : row + len(rows) // 300 + 1, :, :3]
                band += (255 - band) // 2
        uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
        where = np.clip((depth + 0.5) / values.shape[2 - normal], 0, 1)
        corners = bounds[:, 0] + np.insert(uv, normal, where, axis=1) * np.ptp(bounds, axis=1)
        quad = pv.PolyData(corners, [4, 0, 1, 2, 3])
        quad.active_texture_coordinates = uv
        picture = pv.ImageData(dimensions=(*size, 1))
        picture.point_data["colours"] = colours.reshape(-1, 4)
        actor = self._actor("slice", normal, quad)
        if actor.GetTexture() is None:
            actor.SetTexture(vtkTexture())
            actor.GetTexture().RepeatOff()
            actor.SetProperty(vtkProperty())
            actor.GetProperty().LightingOff()
            actor.ForceOpaqueOn()  # fully transparent texels are still cut out
        actor.GetTexture().SetInputData(picture)
        return actor

    def _surfaces(self, panel: Panel, arrays: list[np.ndarray], bounds: np.ndarray) -> list[vtkProp]:
        if panel.mode == "isosurface":
            surface = _contour(arrays[-1], panel.iso_value, bounds)
            if not surface.n_points:
                return []
            on_surface = _sample(_finite(arrays[0]), surface.points, bounds)
            surface.point_data["colours"] = panel.scale.colours(on_surface)
            return [*self._pieces("surface", surface)]
        solid = panel.mode == "exceedance"
        drawn = zip(arrays[::2] if solid else arrays, panel.legend, (1, 0.9) if solid else (1, 0.9, 0.8), strict=False)
        actors: list[vtkProp] = []
        for i, (values, (_, colour), opacity) in enumerate(drawn):
            for actor in self._pieces(
                f"shell {i}", _contour(values, panel.iso_value, bounds, closed=solid, inset=2 - i)
            ):
                actor.GetMapper().ScalarVisibilityOff()
                actor.GetProperty().SetColor(*pv.Color(colour).float_rgb)
                actor.GetProperty().SetOpacity(opacity)
                if opacity < 1:
                    actor.GetShaderProperty().AddFragmentShaderReplacement("//VTK::Light::Impl", True, _GLASS, False)
                actors.append(actor)
        return actors

    def _pieces(self, kind: str, surface: pv.PolyData) -> Iterator[vtkActor]:
        """Actors that share the surface's points, each with some of its triangles. `Stage` says why."""
        corners = pv.convert_array(surface.GetPolys().GetConnectivityArray())
        for number, part in enumerate(spans(len(corners), 3 * _TRIANGLES)):
            piece, triangles = surface.copy(deep=False), vtkCellArray()
            triangles.SetData(3, pv.convert_array(corners[part], deep=True))
            piece.SetPolys(triangles)
            yield self._actor(kind, number, piece)

    def _actor(self, kind: str, number: int, mesh: pv.PolyData) -> vtkActor:
        if (kind, number) not in self._actors:
            self._actors[kind, number] = actor = vtkActor()
            actor.SetMapper(vtkPolyDataMapper())
            look = actor.GetProperty()
            look.SetAmbient(0.4)
            look.SetDiffuse(0.8)
            look.SetSpecular(0.25)
            look.SetSpecularPower(24)
        self._actors[kind, number].GetMapper().SetInputDataObject(mesh)
        return self._actors[kind, number]


def _contour(
    values: np.ndarray, level: float, bounds: np.ndarray, *, closed: bool = False, inset: int = 0
) -> pv.PolyData:
    """The level surface, carried out to the walls. A closed one also has lids at the walls and around masked cells.

    Nested lids would flicker, so each is set a little way in.
    """
    spacing = np.ptp(bounds, axis=1) / values.shape[::-1]
    padded, masked = np.pad(values, 1, mode="edge"), np.isnan(values)
    np.clip(np.subtract(padded, np.float32(level), out=padded), -1e30, 1e30, out=padded)  # in place: it may be large
    if masked.any():
        np.copyto(padded, 0, where=(gaps := np.isnan(padded)))
        padded[gaps] = -np.abs(padded[1:-1, 1:-1, 1:-1]).mean() - 1e-30
    for wall in (padded.swapaxes(0, axis)[end] for axis in range(3) for end in (0, -1) if closed):
        wall[:] = -np.abs(wall) - 1e-30
    grid = pv.ImageData(dimensions=padded.shape[::-1], spacing=spacing, origin=bounds[:, 0] - spacing / 2)
    grid.GetPointData().SetScalars(pv.convert_array(padded.ravel(), "excess"))
    edges = vtkFlyingEdges3D()
    edges.SetInputData(grid)
    edges.SetValue(0, 0.0)
    edges.ComputeScalarsOff()
    edges.Update()
    surface = pv.wrap(edges.GetOutput())
    surface.GetPolys().ConvertToSmallestStorage()
    if surface.n_points:
        margin = 1e-3 * inset * np.ptp(bounds, axis=1)
        if masked.any() and not closed:
            touching = _sample(masked.astype(np.float32), surface.points, bounds) > 1e-3
            faces: np.ndarray = surface.regular_faces
            surface.regular_faces = faces[~touching[faces].any(axis=1)]
        points = np.asarray(surface.points)
        points.clip((bounds[:, 0] + margin).astype("f4"), (bounds[:, 1] - margin).astype("f4"), out=points)
    return surface


def _finite(values: np.ndarray) -> np.ndarray:
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def _sample(values: np.ndarray, points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    at = [indices(points[:, i], bounds[i], values.shape[2 - i]) for i in (2, 1, 0)]
    return map_coordinates(values, at, order=1, mode="nearest")
