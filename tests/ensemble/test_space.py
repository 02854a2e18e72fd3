import numpy as np
import pytest

from confevi_core import ConfeviError
from confevi_core.ensemble.space import ParameterSpace

RANGES = {"a": (1e-5, 1e-1), "b c": (0, 2)}


def test_samples_meet_the_constraints_and_follow_the_log_scale():
    space = ParameterSpace.declare(RANGES, ["b c ^ 2 <= 1 < 2 - a"], log=["a"])
    table = space.sample(2000)
    assert table["b c"].max() <= 1
    assert table["a"].median() == pytest.approx(1e-3, rel=0.3)
    np.testing.assert_allclose(space.from_unit(space.to_unit(table.values)), table.values)
    assert ParameterSpace.from_json(space.to_json()) == space
    assert space.violations(np.array([0.01, 1.5])) == list(space.constraints)
    np.testing.assert_allclose(space.margins(np.array([[0.01, 1.5]])), [[-1.25, 0.99]])


@pytest.mark.parametrize("text", ["a", "a < d", "a == 1", "print(a) < 1", "a < (1"])
def test_a_constraint_is_parsed_and_never_run(text):
    with pytest.raises(ConfeviError, match="Cannot read the constraint"):
        ParameterSpace.declare(RANGES, [text])


@pytest.mark.parametrize(
    ("design", "cause"),
    [({"a": 1}, "No value for 'b c'"), ({"a": 1, "b c": 1, "d": 1}, "Unknown"), ({"a": np.nan, "b c": 1}, "finite")],
)
def test_bad_designs(design, cause):
    with pytest.raises(ConfeviError, match=cause):
        ParameterSpace.declare(RANGES).to_array(design)
