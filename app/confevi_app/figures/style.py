"""The house style, and writing a Matplotlib figure in it."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager, rcsetup
from matplotlib.figure import Figure

from confevi_app.figures.options import FONT_SIZE
from confevi_app.scene.themes import THEMES
from confevi_core.errors import ConfeviError

STILLS = ".png", ".pdf", ".svg"

_OKABE_ITO = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#5d6675"
_EAST_ASIAN = "Noto Sans CJK JP", "Hiragino Sans GB", "Microsoft YaHei", "Malgun Gothic", "WenQuanYi Zen Hei"
_styling = threading.RLock()


@functools.cache
def families() -> tuple[str, ...]:
    """DejaVu Sans, which comes with Matplotlib, and then installed fonts for the scripts that it lacks."""
    installed = font_manager.get_font_names()
    return "DejaVu Sans", *(name for name in _EAST_ASIAN if name in installed), "sans-serif"


@contextmanager
def house_style(font_size: float = FONT_SIZE) -> Iterator[None]:
    """Make and save a figure inside this. Matplotlib's settings are global, so threads take turns."""
    theme, hair = THEMES["light"], font_size / 12
    settings: dict[str, Any] = {
        "font.family": list(families()),
        "font.size": font_size,
        "text.parse_math": False,
        "text.hinting": "no_hinting",
        **dict.fromkeys(("text.color", "axes.labelcolor"), theme.ink),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), theme.muted),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width", "grid.linewidth"), hair),
        **dict.fromkeys(("xtick.minor.width", "ytick.minor.width", "patch.linewidth"), 0.7 * hair),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 4 * hair),
        **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 2 * hair),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
        **dict.fromkeys(("axes.titlesize", "figure.titlesize"), font_size * 8 / 7),
        "axes.prop_cycle": rcsetup.cycler(color=_OKABE_ITO),
        "axes.axisbelow": True,
        "grid.color": theme.surely_not,
        "lines.linewidth": 2 * hair,
        "lines.markersize": 6 * hair,
        "pdf.fonttype": 42,  # TrueType: journals refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "confevi",
    }
    with _styling, matplotlib.style.context(["default", settings]):
        yield


def new_figure(size: tuple[int, int], dpi: float, **options: Any) -> Figure:
    """A figure of exactly these pixels. Matplotlib rounds down, hence the sliver."""
    return Figure(figsize=((size[0] + 1e-6) / dpi, (size[1] + 1e-6) / dpi), dpi=dpi, **options)


def suffix_of(path: str | Path, allowed: tuple[str, ...]) -> str:
    if (suffix := Path(path).suffix.lower()) not in allowed:
        raise ConfeviError(f"The file's name must end in one of {', '.join(allowed)}, but it is {Path(path).name!r}.")
    return suffix


def write(figure: Figure, path: Path, *, transparent: bool, keyword: str | None = None) -> None:
    """No date is stored, so the same figure gives the same bytes."""
    metadata: dict[str, dict[str, Any]] = {
        ".png": {"Software": "confevi", "Keywords": keyword},
        ".pdf": {"Creator": "confevi", "Keywords": keyword, "CreationDate": None},
        ".svg": {"Creator": "confevi", "Keywords": keyword, "Date": None},
    }
    figure.savefig(path, transparent=transparent, metadata=metadata[path.suffix.lower()])
