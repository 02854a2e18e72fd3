"""The colour bar or legend beside a live panel. `em` is the font size in pixels."""

import functools

import numpy as np
from PIL import Image, ImageDraw

from confevi_app.scene.lettering import shortened, text_width, write
from confevi_app.scene.panels import Panel
from confevi_app.scene.scales import Bar, colour_table
from confevi_app.scene.themes import Theme

_BAR = 0.85
_TICKS = 6


def legend_key(entries: tuple[tuple[str, str], ...], theme: Theme, size: tuple[int, int], em: float) -> Image.Image:
    key = Image.new("RGB", size, theme.paper)
    for i, (text, colour) in enumerate(entries):
        y = round(size[1] / 2 + (i - len(entries) / 2) * 1.8 * em)
        ImageDraw.Draw(key).rectangle((0.5 * em, y - em // 2, 1.5 * em, y + em // 2), colour, theme.line)
        write(key, text, (2 * em, y), em, theme.ink, centred=False)
    return key


@functools.lru_cache(32)
def bar_key(bar: Bar, beyond: tuple[bool, bool], theme: Theme, size: tuple[int, int], em: float) -> Image.Image:
    """An upright colour bar. An end is pointed where values pass it."""
    key, table = Image.new("RGB", size, theme.paper), colour_table(bar.colormap)
    length = max(round(min(0.72 * size[1], 24 * em)), 2)
    left, width, top = round(0.4 * em), max(round(_BAR * em), 1), round((size[1] - length) / 2 - 0.7 * em)
    key.paste(Image.fromarray(table[::-1, None]).resize((width, length), Image.Resampling.BILINEAR), (left, top))
    pen, right = ImageDraw.Draw(key), left + width - 1
    for passed, y, way, colour in zip(beyond, (top + length, top - 1), (1, -1), table[[0, -1]], strict=True):
        if passed:
            pen.polygon([(left, y), (right, y), ((left + right) / 2, y + way * 0.7 * em)], tuple(colour[:3].tolist()))
    ticks = bar.ticks(int(np.clip(length / (2 * em), 2, _TICKS)))
    for position, text in ticks:
        y = round(top + (1 - position) * (length - 1))
        pen.line((right + 1, y, right + 0.3 * em, y), theme.muted, max(round(em / 12), 1))
        write(key, text, (right + 0.5 * em, y), em, theme.muted, centred=False)
    x = min(right + 1.6 * em + max(text_width(text, em) for _, text in ticks), size[0] - 0.6 * em)
    write(key, shortened(bar.label, size[1] - 1.4 * em, em), (x, top + length / 2), em, theme.muted, angle=90)
    return key


def key_width(panel: Panel, em: float) -> float:
    if panel.bar:
        return (_BAR + 2.5) * em + max(text_width(text, em) for _, text in panel.bar.ticks(_TICKS))
    return max((2.4 * em + text_width(text, em) for text, _ in panel.legend), default=0)
