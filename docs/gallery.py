"""Write gallery.md and its pictures from the bundled models: `python docs/gallery.py`."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

import confevi_core as ce
from confevi_app.figures.export import save_figure
from confevi_app.view import Pin
from confevi_core.solvers.plume import PLUME_2D, PLUME_3D

INTRODUCTION = """# Gallery

`python docs/gallery.py` makes this page. Each picture is what `save_figure` wrote, compressed for the web, and still
holds its view. Give it to `--view` to remake it for print, or to explore from there:

```sh
confevi figure cloverleaf --view docs/images/gallery/volumes.webp --width double -o volumes.pdf
confevi-app cloverleaf --view docs/images/gallery/volumes.webp
```

[Figures](figures.md) describes the settings.
"""


class Entry(NamedTuple):
    file: str
    title: str
    text: str
    model: ce.Surrogate
    settings: dict[str, Any]


def entries() -> Iterator[Entry]:
    cloverleaf, plume = ce.load("cloverleaf"), ce.load("plume")
    yield Entry(
        "volumes.webp",
        "The six fields",
        "The default figure of `cloverleaf`. A pointed end on a colour bar says that some values pass it.",
        cloverleaf,
        {},
    )
    yield Entry(
        "slices.webp",
        "Slices",
        "`cloverleaf` on three planes, with three of the six fields.",
        cloverleaf,
        {"mode": "slices", "slices": (0.85, 0.85, 0.15), "fields": ("prediction", "epistemic", "width")},
    )
    yield Entry(
        "isosurfaces.webp",
        "Uncertainty on an isosurface",
        "`cloverleaf` in the dark theme. One surface of the prediction is coloured by the width of the interval.",
        cloverleaf,
        {"mode": "isosurface", "iso_value": 2.5, "fields": ("prediction", "width"), "theme": "dark"},
    )
    yield Entry(
        "exceedance.webp",
        "Where a limit is exceeded",
        "`cloverleaf` at the width of one column. *Surely* is where the lower bound passes the limit, and *possibly* "
        "where only the upper one does.",
        cloverleaf,
        {"mode": "exceedance", "iso_value": 2.8, "width": 900},
    )
    yield Entry(
        "comparison.webp",
        "Designs side by side",
        "`plume` for three updraughts. A row shares its colour bar.",
        plume,
        {
            "fields": ("prediction", "width"),
            "pins": [Pin("cool stack", {"updraught": 1}), Pin("usual stack", {}), Pin("hot stack", {"updraught": 3.5})],
            "compare": "side",
        },
    )
    yield Entry(
        "difference.webp",
        "A difference",
        "What a taller stack changes in `plume`.",
        plume,
        {
            "fields": ("prediction",),
            "design": {"stack_height": 230},
            "pins": [Pin("tall stack", {"stack_height": 230}), Pin("short stack", {"stack_height": 120})],
            "compare": "difference",
            "width": 900,
        },
    )
    design = plume.space.sample(1, seed=2024).iloc[0].to_dict()
    yield Entry(
        "solver.webp",
        "Against the solver",
        "`plume` at a random design, beside a run of its solver. Remaking this one needs that run, as `--truth`.",
        plume,
        {"design": design, "truth": PLUME_3D.solve(design), "fields": ("prediction", "truth", "error")},
    )
    yield Entry(
        "flat.webp",
        "A 2D field with a mask",
        "A model fitted here to 40 runs of the `plume2d` solver, with a disc masked out. Lines mark one value.",
        masked_plume(),
        {"mode": "isosurface", "fields": ("prediction", "epistemic", "width"), "rescale": True},
    )
    yield Entry(
        "sweep.mp4",
        "A sweep",
        "`plume` as the wind turns.",
        plume,
        {"fields": ("prediction", "width"), "sweep": "wind_direction", "seconds": 3, "width": 1280},
    )


def masked_plume() -> ce.Surrogate:
    designs = PLUME_2D.space.sample(40)
    runs = [PLUME_2D.solve(design) for design in designs.to_dict("records")]
    fields = runs[0].expand_dims(run=len(runs)).copy(data=np.array(runs))
    outside = np.hypot(fields.x - 0.75, fields.y - 0.72) > 0.09
    return ce.fit(ce.Ensemble(fields.where(outside), designs), model="latent", progress=False)


def draw(entry: Entry, folder: Path, *, smoke: bool) -> None:
    settings = {"width": 1600, **entry.settings, **({"width": 240, "seconds": 0.1} if smoke else {})}
    if entry.file.endswith(".mp4"):
        save_figure(entry.model, None, folder / entry.file, overwrite=True, **settings)
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = save_figure(entry.model, None, Path(scratch, "figure.png"), **settings)
        with Image.open(path) as picture:
            exif = Image.Exif()
            exif[ExifTags.Base.ImageDescription] = picture.info["Keywords"]
            picture.convert("RGB").save(folder / entry.file, quality=92, exif=exif)


def section(entry: Entry) -> str:
    link = f"[{entry.title}](images/gallery/{entry.file})"
    return f"## {entry.title}\n\n{entry.text}\n\n{link if entry.file.endswith('.mp4') else '!' + link}\n"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent, help="the folder for gallery.md")
    parser.add_argument("--smoke", action="store_true", help="tiny pictures, to check that the script runs")
    options = parser.parse_args(arguments)
    folder = options.output / "images" / "gallery"
    folder.mkdir(parents=True, exist_ok=True)
    sections = [INTRODUCTION]
    for entry in entries():
        draw(entry, folder, smoke=options.smoke)
        sections.append(section(entry))
        print(folder / entry.file, flush=True)
    (options.output / "gallery.md").write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
