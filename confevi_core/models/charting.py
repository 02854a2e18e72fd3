"""Making an atlas of the training runs' errors."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.atlas import GAIN, Atlas, LearnedAtlas
from confevi_core.models.choosing import Contest
from confevi_core.models.lessons import Lessons
from confevi_core.models.network import Size
from confevi_core.progress import Progress
from confevi_core.voxelwise.slabs import blocks, stripes

ANCHORS = 7
SMALL, STEPS = Size(mixes=16, block_mixes=0, tile_width=48, tile_layers=1, block_width=32, block_layers=1), 1500


def chart(lessons: Lessons, stretch: Tensor, progress: Progress) -> Atlas:
    """Anchors spread over the designs by a few rounds of k-means, in the directions that matter to the kernel."""
    scale = (stretch - stretch.max()).exp()
    points = lessons.held.warped * scale
    centres = points[torch.linspace(0, len(points) - 1, min(ANCHORS, 1 + len(points) // 16)).long()]
    for _ in range(10):
        nearest = torch.cdist(points, centres).argmin(1)
        centres = centres.index_add(0, nearest, points) / (1 + nearest.bincount(minlength=len(centres)))[:, None]
    reach = (points - centres[nearest]).square().sum(1).mean().sqrt().clamp_min(1e-6) * 0.6
    maps = torch.empty(1 + len(centres), len(lessons.base), dtype=torch.bfloat16)
    atlas = Atlas(centres / scale, reach / scale, maps, torch.zeros(0))
    memberships = atlas.memberships(lessons.held.warped).float()
    weights = (memberships / (lessons.rms[:, None] + 1e-30)).T.float()
    for columns in stripes(lessons.fields):
        progress("Mapping the errors", columns.start / len(lessons.base))
        fields, predictions = lessons.fields[:, columns], lessons.predictions[:, columns]
        for part in blocks(fields):
            maps[:, columns][:, part] = weights @ (fields[:, part] - predictions[:, part]).abs_()
    return replace(atlas, counts=memberships.sum(0))


def learn_atlas(
    lessons: Lessons, seen: np.ndarray, latent_rms: Tensor, contest: Contest, seconds: float
) -> LearnedAtlas:
    """From the runs that a network has `seen`, whose rows of `lessons.predictions` it overwrites.

    A network's errors on those runs show what it cannot draw, and the process's held-out errors show what the
    nearby runs do not tell. The error at a new design has both causes.
    """
    fields, table, rows = contest.fields, lessons.predictions, torch.from_numpy(seen)
    assert isinstance(table, Tensor)
    others = (lessons.held.weights - torch.eye(len(fields)))[rows].float()
    own_rms, other_rms = (rms[rows, None].float() + 1e-30 for rms in (lessons.rms, latent_rms))
    usual, root = torch.empty(2, fields.shape[1], dtype=torch.bfloat16)
    for part in blocks(fields):
        contest.progress("Mapping the errors", part.start / fields.shape[1])
        own = (fields[rows, part] - table[rows, part]).abs_().div_(own_rms)
        roots = (others @ fields[:, part]).abs_().div_(other_rms).sqrt_().lerp_(own.sqrt(), 0.5)
        usual[part], root[part] = own.mean(0), roots.mean(0)
        table[rows, part] = roots.sub_(root[part]).mul_(float(GAIN))
    return LearnedAtlas(usual.clone(), root.clone(), replace(contest, fields=table).sketch(seen, SMALL, STEPS, seconds))
