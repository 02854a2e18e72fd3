"""A surrogate whose answers are written down, so that a test knows what every pixel should show."""

import numpy as np
import xarray as xr

from confevi_app.scene.scene import Scene
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.space import ParameterSpace


class Known:
    """Predicts `field` + `shift`. The interval reaches `spread` × the confidence level each way."""

    def __init__(self, field, *, spread=0.1, log=False, reach=1e-3):
        self.field, self.spread, self.log = field.astype("float32"), spread, log
        self.grid = Grid.of(field.rename(field.name or "heat"))
        self.space = ParameterSpace.declare({"shift": (-reach, reach)}, designs=np.zeros((1, 1)))
        self.strides = []

    def levels(self, guarantee):
        return 0.5, 0.9, 0.99

    def predict(self, design, *, confidence_level, guarantee, voxel_share, stride=1):
        self.strides.append(stride)
        mean = self.field + np.float32(design["shift"])
        sigma = (0 * mean + self.spread).astype("float32")
        half = confidence_level * sigma
        fields = {"prediction": mean, "aleatoric": sigma, "epistemic": sigma / 2}
        answer = xr.Dataset(fields | {"lower": mean - half, "upper": mean + half, "width": 2 * half})
        return answer.isel(dict.fromkeys(mean.dims, slice(None, None, stride)))

    def predict_field(self, design, name, **options):
        return self.predict(design, **options)[name].values

    def draft(self, design, **options):
        return {name: field.values for name, field in self.predict(design, **options).items()}


def on_axes(values, **axes):
    """Each axis is its coordinates, or (coordinates, attributes)."""
    coords = {name: (name, *axis) if isinstance(axis, tuple) else axis for name, axis in axes.items()}
    return xr.DataArray(np.asarray(values, float), dims=list(axes), coords=coords)


def picture(field, view, size=(300, 300), **options):
    scene = Scene(field if isinstance(field, Known) else Known(field, **options))
    return scene.picture(view, scene.panels(view)[0], size, font_size=10)


def pixel_of(picture, horizontal, upright):
    """The (row, column) of two coordinates in a square-on picture, read off its tick labels as a person would."""
    numbers = [(float(label.text.replace("−", "-")), label.x, label.y) for label in picture.labels if _is_number(label)]
    values, x, y = np.array(numbers).T
    along_foot = np.isclose(y, y.max())
    column = np.polyval(np.polyfit(values[along_foot], x[along_foot], 1), horizontal)
    row = np.polyval(np.polyfit(values[~along_foot], y[~along_foot], 1), upright)
    return int(row), int(column)


def _is_number(label):
    return label.text.lstrip("−").replace(".", "").isdigit()
