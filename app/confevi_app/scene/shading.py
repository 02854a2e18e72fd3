"""What one step along a ray adds to a pixel of a volume. Both ray casters run these functions.

Each is assignments and one `return`, in arithmetic that reads the same in Python and in GLSL. A number needs `f32`
around it, or a compiled loop would be in float64.
"""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from confevi_core.voxelwise.maths import Values, at_least, at_most, exp

STEPS = {True: (24, 28), False: (96, 320)}
"""The fewest and most steps along the box's longest side, in a draft and not."""
SHELLS = np.float32(6)
f32: Any = np.float32
floor = np.floor


def steps_along(lengths: np.ndarray, shape: tuple[int, ...], *, draft: bool) -> float:
    """The steps along the longest side of a box of cells [z, y, x]. Within their limits, they follow the cells."""
    return float(np.clip(1.5 * lengths.max() / (lengths / shape[::-1]).min(), *STEPS[draft]))


def level_between(before: Values, position: Values) -> Values:
    """The place on the colour bar of a step between two places. It is drawn to that of the nearest shell."""
    low = at_most(before, position) * SHELLS - f32(0.005)
    high = at_least(before, position) * SHELLS + f32(0.005)
    middle = f32(0.5) * (low + high)
    shell = at_most(at_least(floor(middle) + f32(0.5), low), high)
    return at_most((f32(0.2) * middle + f32(0.8) * shell) * (f32(1) / SHELLS), f32(1))


def shells_below(phase: Values) -> Values:
    rise = at_most(at_least((phase - floor(phase) - f32(0.39)) * f32(1 / 0.22), f32(0)), f32(1))
    return floor(phase) + rise * rise * (f32(3) - f32(2) * rise)


def opacity_between(before: Values, position: Values, haze: Values, shell: Values, depth: Values) -> Values:
    """Shells are integrated over the step, so that a long one neither misses nor blurs them."""
    low = at_most(before, position) * SHELLS - f32(0.005)
    high = at_least(before, position) * SHELLS + f32(0.005)
    share = (shells_below(high) - shells_below(low)) / (high - low)
    return f32(1) - exp(-depth * (haze * haze + shell * shell * share))


def lit(colour: Values, level: Values, light: Values, exposure: Values) -> Values:
    """One of red, green and blue."""
    dimmest = f32(0.5) + f32(0.5) * exposure
    gleam = light * light * (light * light)
    gain = (f32(0.72) + f32(0.36) * light) * (dimmest + (f32(1) - dimmest) * level)
    return at_most(colour * gain + f32(0.2) * gleam * gleam, f32(1))


def boost(opacity: Values, exposure: Values) -> Values:
    """The factor on a finished pixel. On a dark page faint wisps and dark colours would vanish."""
    return (f32(1) - pow(at_least(f32(1) - opacity, f32(0)), exposure)) / at_least(opacity, f32(1e-4))


def glsl() -> str:
    names = {"f32": "float", "at_least": "max", "at_most": "min", "SHELLS": SHELLS}
    functions: list[Callable] = [level_between, shells_below, opacity_between, lit, boost]
    return "\n".join([*(f"#define {name} {meaning}" for name, meaning in names.items()), *map(_in_glsl, functions), ""])


def _in_glsl(function: Callable) -> str:
    tree: Any = ast.parse(inspect.getsource(function)).body[0]
    *assignments, result = (ast.unparse(line) for line in tree.body if not isinstance(line, ast.Expr))
    arguments = ", ".join(f"float {argument.arg}" for argument in tree.args.args)
    return f"float {tree.name}({arguments}) {{ {''.join(f'float {line}; ' for line in assignments)}{result}; }}"
