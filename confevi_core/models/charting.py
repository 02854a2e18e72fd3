"""Making an atlas of the training runs' errors."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from confevi_core.models.atlas import GAIN, Atlas, LearnedAtlas
from confevi_core.models.choosing import Contest
from confevi_core.models.lessons import Lessons
from confevi_core.models.morph import FEWER_NEIGHBOURS, Morph
from confevi_core.models.network import Size
from confevi_core.progress import Progress
from confevi_core.voxelwise.slabs import STRIPE, blocks, spans, stripes

ANCHORS = 7
SMALL = Size(mixes=14, block_mixes=0, tile_width=48, tile_layers=1, block_width=32, block_layers=1)
STEPS = 1500  # more would learn the errors' noise
SAMPLE = 1 << 14  # voxels that tell the size of a run's error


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
    lessons: Lessons, seen: np.ndarray, contest: Contest, morph: Morph | None, seconds: float
) -> LearnedAtlas:
    """From the runs that a network has `seen`, whose rows of `lessons.predictions` it overwrites.

    A network's errors on those runs show what it cannot draw. The held-out errors of the process, and of the morph if
    there is one, show what the nearby runs do not tell. The error at a new design has both causes.
    """
    fields, table, rows = contest.fields, lessons.predictions, torch.from_numpy(seen)
    assert isinstance(table, Tensor)
    cells, sources = contest.varies.nonzero()[:, 0], _held_out(contest, rows, morph)
    sample = cells[torch.randint(len(cells), (SAMPLE,), generator=torch.Generator().manual_seed(0))].sort().values
    per_rms = math.sqrt(len(cells) / fields.shape[1] / SAMPLE)
    sizes = [misses(sample).norm(dim=1, keepdim=True) * per_rms + 1e-30 for misses in sources]
    usual, root = torch.empty(2, fields.shape[1], dtype=torch.bfloat16)
    for part in spans(fields.shape[1], STRIPE // 4 // len(fields)):
        contest.progress("Mapping the errors", part.start / fields.shape[1])
        total = (fields[rows, part] - table[rows, part]).abs_().div_(lessons.rms[rows, None].float() + 1e-30)
        usual[part] = total.mean(0)
        for misses, size in zip(sources, sizes, strict=True):
            total.addcdiv_(misses(torch.arange(part.start, part.stop)).abs_(), size)
        roots = total.mul_(contest.varies[part] / (1 + len(sources))).sqrt_()
        root[part] = roots.mean(0)
        table[rows, part] = roots.sub_(root[part]).mul_(float(GAIN))
    return LearnedAtlas(usual.clone(), root.clone(), replace(contest, fields=table).sketch(seen, SMALL, STEPS, seconds))


def _held_out(contest: Contest, rows: Tensor, morph: Morph | None) -> list[Callable[[Tensor], Tensor]]:
    """From some voxels to the errors there (rows, voxels) of these runs, each predicted from the others."""
    others = (contest.held.weights - torch.eye(len(contest.fields)))[rows].float()
    sources = [lambda voxels: others @ contest.fields.index_select(1, voxels)]
    if morph is not None:
        groups, designs, pictures = contest.groups[rows.numpy()], morph.designs[rows], morph.volumes.flatten(1)
        near = morph.near(designs, rows, FEWER_NEIGHBOURS, torch.from_numpy(groups[:, None] == groups))
        sources.append(lambda voxels: morph(designs, near, voxels) - pictures.index_select(1, voxels)[rows])
    return sources
