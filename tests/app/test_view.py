import numpy as np
import pytest

from confevi_app.view import CAMERAS, MAX_ZOOM, Camera, Pin, Scale, View
from confevi_core.errors import ConfeviError


def test_every_entry_survives_json():
    view = View(
        design={"é <b>": np.float32(0.5), "tiny": 1.2345678901234e-5},
        confidence_level=0.8,
        guarantee="field",
        voxel_share=1,
        fields=["width", "prediction"],
        enlarged="width",
        mode="slices",
        slices=[0.1, None, 1],
        iso_value=3e12,
        crop=[[0, 0.5], [0.25, 1], [0, 1]],
        probe=np.array([1, 2, 3]),
        scales={"value": Scale("magma", (1, 2), True, ((1, 1), (0, 0)))},
        camera=CAMERAS["top"].zoomed(2).panned(0.1, 0),
        axes=False,
        theme="dark",
        pins=[Pin("A", {"tiny": 2})],
        compare="side",
    )
    assert View.from_json(view.to_json()) == view
    assert all(value != getattr(View(), name) for name, value in vars(view).items())


def test_a_file_from_a_windows_editor_reads_the_same():
    assert View.from_json('\ufeff{\r\n"mode": "slices"}'.encode()) == View(mode="slices")


def test_changes_keep_the_rest():
    view = View(design={"a": 1, "b": 2}).with_design({"b": 3}).with_scale("value", log=True)
    assert view.design == {"a": 1, "b": 3}
    assert view.with_scale("value", colormap="magma").scales == {"value": Scale("magma", log=True)}


def test_the_camera_stops_at_its_limits():
    camera = Camera().orbited(0, -5).zoomed(1e9)
    assert (camera.elevation, camera.zoom) == (90, MAX_ZOOM)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nonsense", "not a saved view"),
        ("[1]", "not a saved view"),
        ('{"confevi_view": 99}', "format 99"),
        ('{"mood": "volume"}', "'mood'"),
        ('{"mode": "voxels"}', "'voxels'"),
        ('{"fields": []}', "at least one field"),
        ('{"design": {"a": NaN}}', "Parameter 'a'"),
        ('{"confidence_level": 90}', "from 0 to 1"),
        ('{"crop": [[1, 0], [0, 1], [0, 1]]}', "low to high"),
        ('{"scales": {"value": {"log": true, "limits": [0, 1]}}}', "above zero"),
        ('{"camera": {"pan": 3}}', "2 numbers"),
    ],
)
def test_a_bad_view_names_its_fault(text, cause):
    with pytest.raises(ConfeviError, match=cause):
        View.from_json(text)
