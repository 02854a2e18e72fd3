import sys

import pytest

PROGRAM = """
import os, struct, subprocess, sys, time
a, b = (float(line.split("=")[1]) for line in open("in.txt"))
assert os.listdir(".") == ["in.txt"], "the folder is not fresh"
with open(sys.argv[1], "a") as calls:
    print(a, b, os.getpid(), file=calls)
exec(open(sys.argv[2]).read())
header = str({"descr": "<f8", "fortran_order": False, "shape": (3, 4)}).ljust(117).encode() + b"\\n"
values = [a * row + b * column + 1 for row in range(3) for column in range(4)]
with open("out.npy", "wb") as out:
    out.write(b"\\x93NUMPY\\x01\\x00" + struct.pack("<H", len(header)) + header + struct.pack("<12d", *values))
"""

SETTINGS = f"""
command = ["{sys.executable}", "-S", "{{{{here}}}}/toy.py", "{{{{here}}}}/calls.txt", "{{{{here}}}}/twist.py"]
time_limit = 30
constraints = ["a < b"]

[ranges]
a = [0, 1]
b = [0, 2]

[inputs]
"in.txt" = "template.txt"

[output]
file = "out.npy"
field_units = "K"
"""


class Toy:
    """An external solver in a folder of its own, whose field is a * row + b * column + 1."""

    def __init__(self, home):
        self.home, self.file = home, home / "toy.toml"
        home.mkdir()
        (home / "toy.py").write_text(PROGRAM)
        (home / "template.txt").write_text("a = {{a}}\nb = {{ b }}\n")
        (home / "calls.txt").touch()
        self.file.write_text(SETTINGS)
        self.twist("")

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def twist(self, code):
        """Have the program run `code` before it writes its field."""
        (self.home / "twist.py").write_text(code)

    @property
    def calls(self):
        """(a, b, process id) of each start."""
        return [tuple(map(float, line.split())) for line in (self.home / "calls.txt").read_text().splitlines()]


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "my solver")
