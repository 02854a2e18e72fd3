"""Start Nyx from the particles of its LyA example, weighted for this run's cosmology.

Nyx takes the particles' masses from their file and the expansion from its inputs, and does not reconcile the two.
Left alone, the masses would give a mean density that is up to 3.7 times what OmM and h state.
"""

import os
import shutil
import sys
from array import array
from pathlib import Path

EXAMPLE_DENSITY = 0.27 * 0.71**2  # the OmM h² that the masses in 32.nyx add up to
HEADER_BYTES, COLUMNS, MASS = 16, 7, 3  # a particle is x, y, z, mass, u, v, w


def reweighted(particles: bytes, factor: float) -> bytes:
    numbers = array("d", particles[HEADER_BYTES:])
    numbers[MASS::COLUMNS] = array("d", (mass * factor for mass in numbers[MASS::COLUMNS]))
    return particles[:HEADER_BYTES] + numbers.tobytes()


def start(name: str, matter: float, hubble: float) -> None:
    program = shutil.which(name)
    if program is None or not (example := Path(program).resolve().with_name("32.nyx")).is_file():
        sys.exit(f"Put the Exec/LyA folder of Nyx, with {name} and 32.nyx in it, on the PATH.")
    Path("particles.nyx").write_bytes(reweighted(example.read_bytes(), matter * hubble**2 / EXAMPLE_DENSITY))
    os.execv(program, [program, "inputs"])


if __name__ == "__main__":
    start(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]))
