"""An explorer's evaluation: scoring runs, and putting one of them in the picture. No widgets."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from confevi_app import solving
from confevi_core.ensemble.opening import open_ensemble
from confevi_core.errors import ConfeviError
from confevi_core.evaluation.evaluation import Evaluation
from confevi_core.progress import Progress

if TYPE_CHECKING:
    from confevi_app.state import State


def restore(state: "State") -> None:
    """Take up the evaluation that the model keeps, unless the state has one."""
    if state.evaluation is None:
        state.publish(evaluation=Evaluation.kept_in(state.surrogate))


def score(state: "State", source: str, parameters: str | None, progress: Progress) -> Evaluation:
    """Evaluate at the tolerance on show. The state's model then keeps the scores, but none of the runs."""
    if not source:
        raise ConfeviError("Type where the runs are: a folder, a file, a pattern such as runs/*.nc, or a recipe.")
    surrogate = state.surrogate
    runs = open_ensemble(source, parameters=parameters, columns=surrogate.space.names, progress=progress)
    state.scene.make_room()
    evaluation = surrogate.evaluate(runs, tolerance=state.tolerance, progress=progress)
    state.publish(evaluation=evaluation, surrogate=surrogate.with_evaluation(evaluation))
    return evaluation


def show_run(state: "State", run: Hashable) -> None:
    """Move the sliders to a held-out run, and show its truth, the prediction, the error and the misses."""
    if (evaluation := state.evaluation) is not None:
        field, design = evaluation.truth(run), evaluation.designs.loc[run].to_dict()
        state.set_parameters(design)
        solving.show(state, solving.Truth(design, field, str(run)))


def shown_run(state: "State") -> Hashable | None:
    """The held-out run that is in the picture, if one is."""
    truth, evaluation = state.truth, state.evaluation
    if evaluation is None or truth is None or truth.folder is not None or truth.design != state.view.design:
        return None
    same = (run for run in evaluation.readers if str(run) == truth.run)
    return next((run for run in same if evaluation.designs.loc[run].to_dict() == truth.design), None)
