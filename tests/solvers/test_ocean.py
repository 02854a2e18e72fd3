"""The shipped Veros template, with a stand-in for the program."""

import os

import numpy as np
import xarray as xr

from confevi_core.solvers.opening import open_solver


def test_each_parameter_reaches_its_own_setting(tmp_path, monkeypatch):
    xr.Dataset({"temperature": (("depth", "latitude"), [[20, np.nan], [4, 3]])}).to_netcdf(tmp_path / "result.nc")
    program = tmp_path / "veros"
    keep = f'echo "wind $OCEAN_WIND $*" > "{tmp_path}/given"'
    program.write_text(f'#!/bin/sh\ntest -f "$2" && {keep} && cp "{tmp_path}/result.nc" ocean.nc\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    field = open_solver("ocean").solve({"wind": 1.5, "GM": 700.5, "KV": 3e-5, "HV": 150000.5})

    words = (tmp_path / "given").read_text().split()
    settings = [float(words[words.index(name) + 1]) for name in ("wind", "K_gm_0", "kappaH_min", "A_h")]
    assert settings == [1.5, 700.5, 3e-5, 150000.5]
    assert int(field.isnull().sum()) == 1
