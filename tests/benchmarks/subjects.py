"""The models that `speed.py` times: a bundled one by its name, or one of Zel'dovich runs by its size."""

import math
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path

import torch
import zeldovich

import confevi_core as ce
from confevi_core import storage

SEEDS = {"train": 0, "calibration": 1, "test": 2}
SMALLER = 8  # times along each axis, for a stand-in
STAND_IN_MODES = 24  # as many as a fit keeps at 256³


@dataclass(frozen=True)
class Subject:
    name: str
    folder: Path
    device: str | None
    counts: dict[str, int]
    """Of runs, in each split."""
    stand_in: bool = False

    @property
    def shape(self) -> tuple[int, ...] | None:
        """None for a bundled model."""
        sides = tuple(map(int, self.name.split("x"))) if self.name[0].isdigit() else None
        return sides and sides * (3 // len(sides))

    @property
    def label(self) -> str:
        if self.shape is None:
            return f"`{self.name}`"
        return (self.name.replace("x", "×") if "x" in self.name else f"{self.name}³") + " stand-in" * self.stand_in

    @property
    def has_runs(self) -> bool:
        return self.shape is not None and not self.stand_in

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name}{'-stand-in' * self.stand_in}.confevi"

    def runs(self, split: str) -> Path:
        return zeldovich.write(self.folder / self.name / split, self.counts[split], self.shape, SEEDS[split])

    def fit(self) -> ce.Surrogate:
        train, calibration = (ce.open_ensemble(self.runs(split)) for split in ("train", "calibration"))
        return ce.fit(train, calibration=calibration, model="latent", device=self.device, progress=False)

    def model(self) -> str:
        """What `load` opens. It is made first, if the folder lacks it."""
        if self.shape is None:
            return self.name
        if not self.path.exists():
            (_enlarged(self.shape) if self.stand_in else self.fit()).save(self.path)
        return str(self.path)

    def load(self) -> ce.Surrogate:
        return ce.load(self.model(), device=self.device)


def with_paper_network(surrogate: ce.Surrogate, paper: ce.Paper) -> ce.Surrogate:
    """The same surrogate around an untrained network of the paper's size, which takes as long as a trained one."""
    network = paper.build(surrogate.grid.shape, len(surrogate.space.names), torch.Generator().manual_seed(0))
    network = storage.moved(network, surrogate.device)
    return replace(surrogate, model=replace(surrogate.model, predictor=network, voxel_errors=None))


def _enlarged(shape: tuple[int, ...]) -> ce.Surrogate:
    """A model of a coarser grid with each cell repeated. It answers as quickly as a fitted one, and is made sooner."""
    small = tuple(side // SMALLER for side in shape)
    train, calibration = zeldovich.ensemble(48, small, 0), zeldovich.ensemble(200, small, 1)
    surrogate = ce.fit(train, calibration=calibration, model="latent", device="cpu", progress=False)

    def grown(item):
        if isinstance(item, torch.Tensor) and item.shape[-1:] == (math.prod(small),):
            spread = item.reshape(-1, *(n for side in small for n in (side, 1)))
            return spread.expand(-1, *(n for side in small for n in (side, SMALLER))).reshape(*item.shape[:-1], -1)
        if is_dataclass(item):
            return replace(item, **{field.name: grown(getattr(item, field.name)) for field in fields(item)})
        return shape if isinstance(item, tuple) and item == small else item

    latent = surrogate.model.predictor
    modes = torch.arange(STAND_IN_MODES) % len(latent.basis)
    loadings = latent.loadings[:, modes] / modes.bincount()[modes]
    model = replace(surrogate.model, predictor=replace(latent, loadings=loadings, basis=latent.basis[modes].half()))
    grid = replace(surrogate.grid, shape=shape)
    return replace(surrogate, grid=grid, model=grown(model), calibration=grown(surrogate.calibration))
