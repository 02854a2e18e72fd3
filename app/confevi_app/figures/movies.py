"""A sweep or an orbit as an H.264 movie."""

import contextlib
import dataclasses
import gc
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import imageio_ffmpeg
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from confevi_app.figures.options import FRAME_RATE, Options
from confevi_app.figures.page import Page
from confevi_app.figures.style import house_style
from confevi_app.figures.sweeps import sweep_values
from confevi_app.scene.scene import Scene
from confevi_app.scene.themes import THEMES
from confevi_app.view import MIN_ZOOM, View
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress

if TYPE_CHECKING:
    from confevi_core.ensemble.space import ParameterSpace
    from confevi_core.surrogate import Surrogate

_ENCODING = (
    # Players expect 4:2:0, which needs even sides, and they guess at colours that are not declared.
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color={paper},scale=out_color_matrix=bt709,format=yuv420p "
    "-colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -c:v libx264 -crf 16 -movflags +faststart"
)


def write_movie(
    surrogate: "Surrogate", scene: Scene, view: View, options: Options, path: Path, *, keyword: str, progress: Progress
) -> None:
    shots = shots_of(surrogate.space, scene, view, options)
    page = Page(surrogate, scene, shots[0], options, movie=True)
    frames = _frames(page, _steadied(scene, page, shots), progress)
    _encode(frames, page.size, path, paper=THEMES[view.theme].paper, comment=keyword)


def shots_of(space: "ParameterSpace", scene: Scene, view: View, options: Options) -> list[View]:
    """A view for each frame."""
    if options.sweep is None and not options.orbit:
        raise ConfeviError("A movie needs something to move. Give a parameter to sweep, or ask for an orbit.")
    if options.orbit and scene.ndim < 3:
        raise ConfeviError(f"An orbit needs a 3D field, but this one is {scene.ndim}D. Sweep a parameter instead.")
    views = [view] * options.frames
    if options.sweep is not None:
        values = sweep_values(space, view.design, options.sweep, options.frames)
        # The scene shows a pinned design only once, so a frame that hit a pin exactly would lose a panel.
        pinned = np.isin(values, [pin.design[options.sweep] for pin in view.pins])
        values = np.where(pinned, np.nextafter(values, np.where(values < values[-1], np.inf, -np.inf)), values)
        views = [view.with_design({options.sweep: value}) for value in values]
    if options.orbit:
        views = [each.replace(camera=each.camera.orbited(-2 * i / len(views), 0)) for i, each in enumerate(views)]
    return views


def _steadied(scene: Scene, page: Page, views: list[View]) -> list[View]:
    """The scene fits each view to its panel, which would make a turning box swell and shrink."""
    panels = scene.panels(views[0])
    fits = np.array([scene.projection(view, panels, page.layout.size, page.sheet.em).fit for view in views])
    zooms = np.maximum(views[0].camera.zoom * (fits.min() / fits), MIN_ZOOM)
    pairs = zip(views, zooms, strict=True)
    return [view.replace(camera=dataclasses.replace(view.camera, zoom=zoom)) for view, zoom in pairs]


def _frames(page: Page, views: list[View], progress: Progress) -> Iterator[bytes]:
    """RGBA, row by row."""
    for i, view in enumerate(views):
        progress("Drawing the frames", i / len(views))
        painted = page.paint(view)
        with house_style():
            pixels, _ = FigureCanvasAgg(page.compose(view, painted)).print_to_buffer()
        yield pixels
        if i % 8 == 7:
            gc.collect()  # a figure's pixels sit in reference cycles, and would pile up


def _encode(frames: Iterable[bytes], size: tuple[int, int], path: Path, *, paper: str, comment: str) -> None:
    source = f"-v error -f rawvideo -pix_fmt rgba -s {size[0]}x{size[1]} -r {FRAME_RATE} -i -".split()
    output = [*_ENCODING.format(paper=paper).split(), "-metadata", f"comment={comment}", str(path.resolve())]
    log = path.with_suffix(".log")
    with (
        log.open("wb") as errors,
        contextlib.suppress(BrokenPipeError),  # FFmpeg has stopped, and its log says why
        subprocess.Popen(
            [imageio_ffmpeg.get_ffmpeg_exe(), *source, *output], stdin=subprocess.PIPE, stderr=errors
        ) as ffmpeg,
    ):
        cast(IO[bytes], ffmpeg.stdin).writelines(frames)
    if ffmpeg.returncode:
        raise ConfeviError(f"FFmpeg could not write {path.name}: {log.read_text(errors='replace').strip()[-400:]}")
