"""Text for live frames, in the typeface that figures use."""

import functools
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont


@functools.lru_cache(16)
def _font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return ImageFont.truetype(path, max(size, 1), layout_engine=ImageFont.Layout.BASIC)


@functools.lru_cache(1024)
def text_width(text: str, size: float, *, bold: bool = False) -> float:
    return _font(size, bold).getlength(" ".join(text.split()))


def shortened(text: str, width: float, size: float, *, bold: bool = False) -> str:
    """The text, with its middle left out if it is wider than `width`."""
    kept, short = min(len(text), 200), text[:200]
    while kept > 2 and text_width(short, size, bold=bold) > width:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[-(kept // 2) :]}"
    return short


def write(
    image: Image.Image,
    text: str,
    at: tuple[float, float],
    size: float,
    colour: str,
    *,
    angle: float = 0,
    bold: bool = False,
    centred: bool = True,
) -> None:
    """`at` is the middle of the text, or of its left end."""
    stencil = _stencil(" ".join(text.split()), size, angle, bold)
    image.paste(colour, (round(at[0] - centred * stencil.width / 2), round(at[1] - stencil.height / 2)), stencil)


@functools.lru_cache(512)
def _stencil(text: str, size: float, angle: float, bold: bool) -> Image.Image:
    stencil = Image.new("L", (round(text_width(text, size, bold=bold)) + 2, 2 * round(0.75 * size) + 2))
    ImageDraw.Draw(stencil).text((1, round(stencil.height / 2 + 0.36 * size)), text, 255, _font(size, bold), "ls")
    return stencil.rotate(angle, Image.Resampling.BICUBIC, expand=True) if angle else stencil
