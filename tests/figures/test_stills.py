import re
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

import confevi_core as ce
from confevi_app.figures.export import save_figure
from confevi_app.figures.views import load_view
from confevi_app.view import Pin, View
from tests.figures.conftest import ODD_PARAMETER
from tests.figures.reading import SVG, output_of, pixels, texts

ONE = View(fields=("prediction",))
TWO = View(fields=("prediction", "width"))


@pytest.mark.parametrize(
    ("view", "options", "wide", "dpi"),
    [
        (TWO, {}, 2161, 300),
        (ONE, {}, 2102, 600),
        (ONE, {"width": "medium", "dpi": 100}, 535, 100),
        (ONE, {"width": " 6.5 IN", "dpi": 96}, 624, 96),
        (ONE, {"width": "801px", "dpi": 150}, 801, 150),
        (ONE, {"width": np.int64(701)}, 701, 200),
    ],
)
def test_a_png_has_the_stated_width_and_dpi(flat, tmp_path, view, options, wide, dpi):
    with Image.open(save_figure(flat, view, tmp_path / "a.PNG", **options)) as image:
        assert image.width == wide
        assert image.info["dpi"][0] == pytest.approx(dpi, abs=0.1)


@pytest.mark.parametrize(
    ("options", "corner"),
    [({}, [255] * 4), ({"theme": "dark"}, [0x14, 0x17, 0x1C, 255]), ({"transparent": True}, [0])],
)
def test_the_background(flat, tmp_path, options, corner):
    image = pixels(save_figure(flat, ONE, tmp_path / "a.png", dpi=80, **options))
    assert image[0, 0, -len(corner) :].tolist() == corner
    assert image[len(image) // 3, image.shape[1] // 2, 3] == 255


def test_a_volume_is_no_opaque_cube(surrogate, tmp_path):
    bare = {"axes": False, "caption": False, "transparent": True, "dpi": 60}
    volume = pixels(save_figure(surrogate, ONE, tmp_path / "a.png", design={"radius": 0.3}, **bare))[..., 3]
    solid = pixels(save_figure(surrogate, ONE, tmp_path / "b.png", mode="slices", slices=(1, 1, 0), **bare))[..., 3]
    assert 0.05 < (volume > 128).sum() / (solid > 128).sum() < 0.6


def test_the_colour_at_a_place_is_that_of_its_value(flat, tmp_path):
    design = {"radius": 0.25, "shift": 0.3, "strength": 2.5}
    view = ONE.with_design(design).with_scale("value", colormap="autumn", limits=(1, 3.5))
    image = pixels(save_figure(flat, view, tmp_path / "a.png", dpi=100))
    coloured = (image[..., 0] == 255) & (image[..., 2] == 0)
    rows = np.flatnonzero(coloured.mean(axis=1) > 0.7)
    middle = image[rows[len(rows) // 2]][coloured[rows[len(rows) // 2]]]
    shown = 1 + 2.5 * middle[((np.arange(30) + 0.5) / 30 * len(middle)).astype(int), 1] / 255
    expected = flat.predict(design).prediction.values[9:11].mean(axis=0)
    assert np.median(np.abs(shown - expected.clip(1, 3.5))) < 0.03
    assert shown[9] > shown[25] + 2


def test_a_pdf_has_real_text_and_only_the_data_as_images(flat, tmp_path):
    path = save_figure(flat, TWO, tmp_path / "a.pdf", dpi=150)
    points = float(re.search(rb"Page size: +([\d.]+)", output_of("pdfinfo", path))[1])
    assert points / 72 * 25.4 == pytest.approx(183, abs=0.1)
    assert {"Prediction", "energy", "(J)", "a", "b"} <= set(output_of("pdftotext", path, "-").decode().split())
    fonts = output_of("pdffonts", path)
    assert b"TrueType" in fonts
    assert b"Type 3" not in fonts
    images = [row.split() for row in output_of("pdfimages", "-list", path).splitlines() if b" image " in row]
    assert [int(row[12]) for row in images] == [150, 150]


def test_an_svg_has_real_text_and_only_the_data_as_images(flat, tmp_path):
    path = save_figure(flat, TWO, tmp_path / "a.svg", dpi=80)
    assert {"a", "b", "Interval width", "energy (J)", "x (m)"} <= set(texts(path))
    assert flat.promise() in " ".join(texts(path))
    assert len(list(ElementTree.parse(path).iter(f"{SVG}image"))) == 2
    assert all(float(clip.get("height")) > 0 for clip in ElementTree.parse(path).iter(f"{SVG}rect"))
    plain = texts(save_figure(flat, TWO, tmp_path / "b.svg", dpi=80, letters=False, caption=False))
    assert "a" not in plain
    assert "radius" not in " ".join(plain)


def test_names_stay_text(odd, tmp_path):
    view = View(fields=("prediction",), pins=(Pin("</svg>\x00$a^$", {ODD_PARAMETER: 0.3}),), compare="side")
    found = texts(save_figure(odd, view, tmp_path / "a.svg", dpi=80))
    assert "Prediction: </svg> $a^$" in found
    assert f"{ODD_PARAMETER} = 0.3." in " ".join(found)


def test_the_caption_names_each_design_and_flags_strange_ones(flat, tmp_path):
    design = {"radius": 0.5, "strength": 2, "shift": 0.4}
    pins = Pin("usual", design), Pin("weak", design | {"strength": 0.25})
    path = save_figure(flat, ONE, tmp_path / "a.svg", dpi=80, design=design, pins=pins, compare="side")
    assert texts(path)[-2:] == [
        "usual: radius = 0.5, strength = 2, shift = 0.4.",
        "weak: as usual, but strength = 0.25. Outside the training range: strength. "
        "This design breaks radius < strength.",
    ]
    assert texts(path).count("energy (J)") == 1


def test_a_users_matplotlib_settings_neither_matter_nor_change(flat, tmp_path):
    plain = save_figure(flat, ONE, tmp_path / "a.png", dpi=80)
    with matplotlib.rc_context({"savefig.bbox": "tight", "text.usetex": True, "image.origin": "lower"}):
        assert save_figure(flat, ONE, tmp_path / "b.png", dpi=80).read_bytes() == plain.read_bytes()
        assert matplotlib.rcParams["text.usetex"]


def test_rescaling_fits_what_is_shown_and_keeps_chosen_limits(flat, tmp_path):
    view = TWO.with_scale("value", limits=(0, 9))
    scales = load_view(save_figure(flat, view, tmp_path / "a.json", rescale=True)).scales
    assert scales["value"].limits == (0, 9)
    assert scales["width"].limits == pytest.approx((0, float(flat.predict(flat.space.defaults).width.max())), rel=0.15)


def test_the_solvers_field_is_shown_only_at_its_design(flat, tmp_path):
    view, field = View(fields=("prediction", "error")), flat.predict(flat.space.defaults).prediction + 0.1
    truth = SimpleNamespace(design=flat.space.defaults, field=field)
    shown = save_figure(flat, view, tmp_path / "a.svg", dpi=80, truth=truth)
    assert "Error" in texts(shown)
    moved = save_figure(flat, view, tmp_path / "b.svg", dpi=80, truth=truth, design={"radius": 0.21})
    assert "Error" not in texts(moved)
    assert load_view(moved).fields == ("prediction",)
    with pytest.raises(ce.ConfeviError, match="--truth"):
        save_figure(flat, shown, tmp_path / "c.svg")
    assert save_figure(flat, shown, tmp_path / "c.svg", truth=field.T).read_bytes() == shown.read_bytes()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("a.jpg", {}, "must end in one of"),
        ("missing/a.png", {}, "does not exist"),
        ("a.png", {"width": "wide"}, "single, medium, double"),
        ("a.png", {"width": 89}, "with its unit"),
        ("a.png", {"width": "8,9cm"}, "with its unit"),
        ("a.png", {"width": "0mm"}, "from 25 to 1300"),
        ("a.png", {"dpi": float("nan")}, "dpi must be"),
        ("a.png", {"width": "1000mm", "dpi": 2400}, "megapixels"),
        ("a.png", {"width": "30mm", "columns": 6}, "no room"),
        ("a.png", {"columns": 0}, "whole number"),
        ("a.png", {"transparent": "no"}, "True or False"),
        ("a.png", {"colour": "red"}, "no setting 'colour'"),
        ("a.png", {"design": {"radios": 1}}, "Unknown parameter"),
        ("a.png", {"design": 3}, "parameter"),
        ("a.png", {"mode": "slices"}, "2D field has no"),
        ("a.png", {"confidence_level": 0.999}, "calibration runs"),
        ("a.png", {"sweep": "radius"}, r"Write an \.mp4"),
        ("a.json", {"width": "wide"}, "single, medium, double"),
        ("a.mp4", {}, "something to move"),
        ("a.mp4", {"orbit": True}, "needs a 3D field"),
        ("a.mp4", {"sweep": "speed"}, "no parameter 'speed'"),
        ("a.mp4", {"sweep": "radius", "transparent": True}, "does not apply"),
        ("a.mp4", {"sweep": "radius", "seconds": 1e6}, "length"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(flat, tmp_path, name, settings, message):
    with pytest.raises(ce.ConfeviError, match=message):
        save_figure(flat, None, tmp_path / name, **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.mp4", {"sweep": "radius"})])
def test_an_old_file_survives_a_refusal_and_a_cancellation(flat, tmp_path, name, options):
    def cancel(stage, done):
        if done > 0:
            raise KeyboardInterrupt

    (path := tmp_path / name).write_text("old")
    with pytest.raises(ce.ConfeviError, match="--force"):
        save_figure(flat, TWO, path, width=400, **options)
    with pytest.raises(KeyboardInterrupt):
        save_figure(flat, TWO, path, width=400, overwrite=True, progress=cancel, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
