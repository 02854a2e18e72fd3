"""How alike the prediction and the truth look, as the explorer draws them."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from PIL import Image

from confevi_app.scene.scene import Scene
from confevi_app.view import View
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.evaluation.metrics import ssim
from confevi_core.progress import Progress

RENDERED_RUNS, PIXELS = 9, 320


def with_render_scores(evaluation: Evaluation, progress: Progress) -> Evaluation:
    """A copy whose summary has `render_ssim`: the mean over a few runs, from the best predicted to the worst."""
    runs = evaluation.spanning(RENDERED_RUNS)
    with closing(Scene(evaluation.surrogate)) as scene:
        if "render_ssim" in evaluation.summary or not runs or scene.ndim == 1:
            return evaluation
        scores: list[float] = []
        for run in runs:
            progress("Comparing renders", len(scores) / len(runs))
            view = View(evaluation.designs.loc[run].to_dict(), guarantee="none", axes=False)
            scene.set_truth(view.design, evaluation.truth(run).values)
            scores.append(likeness(*(_render(scene, view.replace(fields=name)) for name in ("truth", "prediction"))))
    added = {"render_ssim": float(np.mean(scores)), "rendered_runs": len(runs)}
    return replace(evaluation, summary=evaluation.summary | added)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The mean SSIM of two RGB pictures on white. Blank margins would flatter it, so they are cut off."""
    rows, columns = np.nonzero((np.minimum(first, second) < 255).any(axis=2))
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] if len(rows) else np.s_[:, :]
    return float(np.mean([ssim(first[box][..., band], second[box][..., band], 255) for band in range(3)]))


def _render(scene: Scene, view: View) -> np.ndarray:
    picture = scene.picture(view, scene.panels(view)[0], (PIXELS, PIXELS), font_size=10)
    image = Image.fromarray(picture.image)
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))
