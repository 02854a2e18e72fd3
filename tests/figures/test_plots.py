import pytest

import confevi_core as ce
from confevi_app.figures.plots import save_plot
from tests.figures.reading import output_of, pixels, texts


def draw(figure):
    left, right = figure.subplots(1, 2)
    left.loglog([1, 1000], [1e-6, 1e-3])
    left.set_xlabel("$cost_{$")
    left.twinx().set_yscale("symlog")
    figure.colorbar(right.imshow([[1, 10], [100, 1000]], norm="log"))


def test_a_plot_has_the_sizes_of_a_figure(tmp_path):
    assert pixels(save_plot(draw, tmp_path / "a.png", width="single", dpi=100, aspect=2)).shape == (175, 350, 4)
    assert b"TrueType" in output_of("pdffonts", save_plot(draw, tmp_path / "a.pdf", dpi=50))


def test_panels_get_letters_and_text_is_never_tex(tmp_path):
    found = texts(save_plot(draw, tmp_path / "a.svg", dpi=50))
    assert [text for text in found if text.isalpha()] == ["a", "b"]
    assert [text for text in found if "$" in text] == ["$cost_{$"]
    assert {"10⁻⁶", "1000"} <= set(found)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.png", {"aspect": 0}), ("a.png", {"width": "huge"})])
def test_bad_requests_are_refused(tmp_path, name, options):
    with pytest.raises(ce.ConfeviError, match="must"):
        save_plot(draw, tmp_path / name, **options)
