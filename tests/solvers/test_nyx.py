"""The shipped Nyx template, with a stand-in for the program."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.protocol import RunFailed
from tests.ensemble.lookalikes import write_plotfile

HEADER = np.array([5], "<i8").tobytes() + np.array([3, 4], "<i4").tobytes()
PARTICLES = np.arange(1.0, 36.0).reshape(5, 7)


@pytest.fixture
def example(tmp_path, monkeypatch):
    """A folder like Exec/LyA. Its program keeps what it was given, and writes one plotfile."""
    (tmp_path / "32.nyx").write_bytes(HEADER + PARTICLES.tobytes())
    write_plotfile(tmp_path / "result", [[((0, 0, 0), np.arange(1.0, 25.0).reshape(2, 3, 4))]])
    program = tmp_path / "Nyx3d.gnu.ex"
    program.write_text(f'#!/bin/sh\ncp "$1" particles.nyx "{tmp_path}"\ncp -r "{tmp_path}/result" plt00075\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent)]), prepend=os.pathsep)
    return tmp_path


def test_only_the_particles_masses_follow_the_cosmology(example):
    field = open_solver("nyx").solve({"OmM": 0.135, "OmB": 0.022, "h": 0.355})

    given = (example / "particles.nyx").read_bytes()
    assert given.startswith(HEADER)
    np.testing.assert_allclose(np.frombuffer(given[16:]).reshape(5, 7), PARTICLES * [1, 1, 1, 1 / 8, 1, 1, 1])
    lines = {"nyx.comoving_OmM = 0.135", "nyx.comoving_OmB = 0.022", "nyx.comoving_h = 0.355"}
    assert lines <= set((example / "inputs").read_text().splitlines())
    assert (field.name, field.shape, float(field.max())) == ("density", (2, 3, 4), 24)


def test_a_program_without_its_particles_fails_with_the_fix(example):
    (example / "32.nyx").unlink()
    solver = open_solver("nyx")
    with pytest.raises(RunFailed, match="Put the Exec/LyA folder of Nyx"):
        solver.solve(solver.space.defaults)
