"""The small print of a figure: which designs it shows, and what its intervals promise."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from confevi_app.scene.panels import ONE_PANEL, Panel
from confevi_app.view import View

if TYPE_CHECKING:
    from confevi_core.ensemble.space import Parameter, ParameterSpace
    from confevi_core.surrogate import Surrogate

_INTERVALS = "lower", "upper", "width", "misses"


def paragraphs(surrogate: "Surrogate", view: View, panels: tuple[Panel, ...], swept: str | None) -> list[list[str]]:
    """Each paragraph as the pieces that a line may break between. A pin gives only what sets it apart."""
    space, pins = surrogate.space, view.pins if view.compare != "off" else ()
    names = [name for name in space.names if name != swept]
    here = next((pin.name for pin in pins if pin.design == view.design), "now")
    found = [([f"{here}:"] if pins else []) + _design(space, view.design, names, judged=swept is None)]
    for pin in (pin for pin in pins if pin.design != view.design):
        apart = [name for name in space.names if name == swept or pin.design[name] != view.design[name]]
        others = [f"as {here}, but"] if len(apart) < len(space.names) else []
        found.append([f"{pin.name}:", *others, *_design(space, pin.design, apart, judged=True)])
    if view.mode in ONE_PANEL or any(panel.field in _INTERVALS for panel in panels):
        level, guarantee, share = view.confidence_level, view.guarantee, view.voxel_share
        found.append(surrogate.promise(confidence_level=level, guarantee=guarantee, voxel_share=share).split())
    return [pieces for pieces in found if pieces]


def setting(parameter: "Parameter", value: float, style: str = ".4g") -> str:
    """With more digits where the range is narrow for its size."""
    narrow = max(abs(parameter.low), abs(parameter.high)) > 30 * (parameter.high - parameter.low)
    number = format(value, style.replace("4", "8") if narrow else style).replace("-", "−").removesuffix(".")
    return f"{parameter.name} = {number} {parameter.units if parameter.units != '1' else ''}".rstrip()


def _design(space: "ParameterSpace", design: Mapping[str, float], names: list[str], *, judged: bool) -> list[str]:
    shown = [parameter for parameter in space.parameters if parameter.name in names]
    pieces = [setting(item, design[item.name]) + ("." if item is shown[-1] else ",") for item in shown]
    if outside := [item.name for item in shown if not item.low <= design[item.name] <= item.high]:
        pieces += f"Outside the training range: {', '.join(outside)}.".split()
    if judged and (broken := space.violations(space.to_array(design)[0])):
        pieces += f"This design breaks {' and '.join(broken)}.".split()
    return pieces
