import os
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from confevi_core.errors import ConfeviError
from confevi_core.solvers.opening import open_solver
from confevi_core.solvers.protocol import RunCancelled, RunFailed
from confevi_core.solvers.template import spell

DESIGN = {"a": 0.1 + 0.2, "b": 1.5}
STUBBORN_FAMILY = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "100"], start_new_session={leaves})
with open(sys.argv[1], "a") as calls:
    print(0, 0, child.pid, file=calls)
time.sleep({seconds})
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(toy):
    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return len(toy.calls) == 2 and not any(running(pid) for _, _, pid in toy.calls)


def test_parameters_reach_the_program_with_every_digit(toy):
    toy.edit('units = "K"', 'units = "K"\nextent = { x = [0, 8] }')
    field = open_solver(toy.file).solve(DESIGN)

    assert toy.calls[0][:2] == (0.1 + 0.2, 1.5)
    np.testing.assert_array_equal(field, DESIGN["a"] * np.arange(3)[:, None] + 1.5 * np.arange(4) + 1)
    assert field.attrs["units"] == "K"
    assert field.x.values.tolist() == [1, 3, 5, 7]


def test_output_without_a_header_is_read_as_stated(toy):
    toy.edit('"out.npy"', '"*.bin"\nshape = [2, 3]\ndtype = ">f4"')
    toy.twist("open('step_9.bin', 'wb').write(struct.pack('>6f', *range(6)))")
    assert open_solver(toy.file).solve(DESIGN).values.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("value", "text"), [(1e-5, "1.0e-05"), (2, "2.0"), (1e22, "1.0e+22"), (-1.5e-9, "-1.5e-09")])
def test_numbers_are_spelled_with_a_point(value, text):
    assert spell(value) == text


def test_arguments_and_environment_arrive_as_written(toy):
    toy.edit('twist.py"]', 'twist.py", "$HOME; * {{a}}"]')
    toy.edit("[output]", '[environment]\nB = "b is {{b}}"\n[output]')
    toy.twist("print(sys.argv[3:], os.environ['B']); sys.exit(1)")
    with pytest.raises(RunFailed, match=re.escape("['$HOME; * 0.5'] b is 1.5")):
        open_solver(toy.file).solve({"a": 0.5, "b": 1.5})


@pytest.mark.parametrize(
    ("twist", "reason"),
    [
        ("print('dt too small'); sys.exit(3)", "status 3.*dt too small"),
        ("os.kill(os.getpid(), 9)", "signal"),
        ("sys.exit(0)", "must write one 'out.npy'.*in.txt"),
        ("open('out.npy', 'w').write('half'); sys.exit(0)", "out.npy"),
        ("a = float('nan')", "blew up"),
    ],
)
def test_a_failed_run_says_why(toy, twist, reason):
    toy.twist(twist)
    with pytest.raises(RunFailed, match=reason):
        open_solver(toy.file).solve(DESIGN)


@pytest.mark.parametrize("leaves", [False, True], ids=["in the group", "in a session of its own"])
def test_the_time_limit_ends_every_process(toy, leaves):
    toy.edit("time_limit = 30", "time_limit = 1")
    toy.twist(STUBBORN_FAMILY.format(leaves=leaves, seconds=100))
    with pytest.raises(RunFailed, match="time_limit of 1 s"):
        open_solver(toy.file).solve(DESIGN)
    eventually(lambda: gone(toy))


def test_a_finished_run_leaves_no_process_behind(toy):
    toy.twist(STUBBORN_FAMILY.format(leaves=False, seconds=0))
    open_solver(toy.file).solve(DESIGN)
    eventually(lambda: gone(toy))


def test_cancel_ends_the_run(toy):
    toy.twist(STUBBORN_FAMILY.format(leaves=False, seconds=100))
    cancel = threading.Event()
    threading.Thread(target=lambda: (eventually(lambda: len(toy.calls) == 2), cancel.set())).start()
    with pytest.raises(RunCancelled):
        open_solver(toy.file).solve(DESIGN, cancel)
    eventually(lambda: gone(toy))


def test_a_run_does_not_outlive_a_killed_caller(toy, tmp_path):
    toy.twist(STUBBORN_FAMILY.format(leaves=False, seconds=100))
    script = f"from confevi_core.solvers.opening import open_solver; open_solver({str(toy.file)!r}).solve({DESIGN})"
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}) as caller:
        eventually(lambda: len(toy.calls) == 2)
        caller.send_signal(signal.SIGKILL)
    eventually(lambda: gone(toy))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time_limit = 30", "", "`time_limit` is missing"),
        ("time_limit = 30", "time_limit = 0", "positive number of seconds"),
        ("time_limit = 30", 'time_limit = "1h"', "must look like time_limit = 600"),
        ("time_limit", "timeout", "Unknown key 'timeout'"),
        ("b = [0, 2]", "b = [0, 2]\nc = [0, 1]", "Nothing passes 'c' on"),
        ("b = [0, 2]", "b = [2, 0]", "must be finite and rise"),
        ('"-S"', '"{{c}}"', "placeholder 'c' has no entry"),
        ('"in.txt" =', '"../in.txt" =', "not a file inside"),
        ("template.txt", "absent.txt", "absent.txt"),
        (sys.executable, "no-such-program", "no such executable"),
        ("[ranges]", "[ranges", "line"),
        ("field_units", "unit", "Unknown key 'output.unit'"),
        ('field_units = "K"', 'shape = "3x4"', "`shape` must be"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_runs(toy, old, new, message):
    toy.edit(old, new)
    with pytest.raises(ConfeviError, match=message):
        open_solver(toy.file)


def test_a_file_saved_on_windows_is_the_same_solver(toy):
    before = open_solver(toy.file).fingerprint
    toy.file.write_text(toy.file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert open_solver(toy.file).fingerprint == before


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ConfeviError, match="'plume', 'plume2d', 'cloverleaf', 'nyx'"):
        open_solver("plum")


def test_the_cloverleaf_template_reads_what_the_program_writes(tmp_path, monkeypatch):
    """The stand-in writes the legacy VTK layout of CloverLeaf3D, with state 3's energy in every cell."""
    program = tmp_path / "clover_leaf"
    program.write_text(
        f"""#!{sys.executable}
import re
energy = re.search(r"state 3 density=\\S+ energy=(\\S+)", open("clover.in").read())[1]
lines = ["# vtk DataFile Version 3.0", "vtk output", "ASCII", "DATASET RECTILINEAR_GRID", "DIMENSIONS 3 3 3"]
for axis in "XYZ":
    lines += [f"{{axis}}_COORDINATES 3 double", "0.0000E+00", "0.5000E+01", "0.1000E+02"]
lines += ["CELL_DATA 8", "FIELD FieldData 2", "density 1 8 double", *["1.0"] * 8, "energy 1 8 double", *[energy] * 8]
open("clover.00001.00200.vtk", "w").write("\\n".join(lines) + "\\n")
"""
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    solver = open_solver("cloverleaf")
    field = solver.solve(solver.space.defaults | {"energy3": 6.125})

    assert (field.name, field.dims) == ("energy", ("z", "y", "x"))
    assert field.z.values.tolist() == [2.5, 7.5]
    assert (field == 6.125).all()
