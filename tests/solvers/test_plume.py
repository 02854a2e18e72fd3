import itertools

import numpy as np
import pytest
from scipy import sparse

from confevi_core.errors import ConfeviError
from confevi_core.solvers.plume import PLUME_2D, PLUME_3D
from confevi_core.solvers.protocol import RunFailed
from confevi_core.solvers.transport import Transport


def assemble(shape, wind, diffusivity, decay, h):
    """One node at a time, straight from the difference formulas."""
    index = np.arange(np.prod(shape)).reshape(shape)
    wind = [np.broadcast_to(component, shape) for component in wind]
    entries = []
    for node in itertools.product(*map(range, shape)):
        terms = [(0, 0, decay)]
        for axis, component in enumerate(wind):
            v = component[node]
            terms += [(axis, shift, -diffusivity * weight / h**2) for shift, weight in ((-1, 1), (0, -2), (1, 1))]
            terms += [(axis, 0, v / h), (axis, -1, -v / h)] if v > 0 else [(axis, 1, v / h), (axis, 0, -v / h)]
        for axis, shift, weight in terms:
            other = list(node)
            other[axis] += shift
            if 0 <= other[axis] < shape[axis]:
                entries.append((weight, index[node], index[tuple(other)]))
    weights, rows, columns = zip(*entries, strict=True)
    return sparse.coo_array((weights, (rows, columns))).tocsr()


@pytest.mark.parametrize("shape", [(7,), (5, 6), (3, 4, 5)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_matrix_and_stencil_match_the_obvious_assembly(shape, order):
    rng = np.random.default_rng(0)
    source, field = rng.normal(size=(2, *shape))
    wind = [rng.normal(size=shape) for _ in shape]
    problem = Transport(source, wind, diffusivity=0.3, decay=2.0, spacing=0.2)
    expected = assemble(shape, wind, 0.3, 2.0, 0.2)

    np.testing.assert_allclose(problem.matrix().toarray(), expected.toarray())
    defect = np.linalg.norm(expected @ field.ravel() - source.ravel()) / np.linalg.norm(source)
    assert problem.residual(np.asarray(field, order=order)) == pytest.approx(defect)


def test_plume2d_solves_the_stated_equation():
    field = PLUME_2D.solve({"speed": 3.0, "direction": 0.4, "decay": 2.0, "source_x": 0.4})
    y, x = np.mgrid[1:97, 1:97] / 97
    source = 100 * np.exp(-((x - 0.4) ** 2 + (y - 0.5) ** 2) / (2 * 0.05**2))
    operator = assemble((96, 96), (3 * np.sin(0.4), 3 * np.cos(0.4)), 0.1, 2.0, 1 / 97)

    assert field.dims == ("y", "x")
    np.testing.assert_allclose(field.x, x[0])
    np.testing.assert_allclose(operator @ field.values.ravel(), source.ravel(), atol=1e-8)


@pytest.mark.parametrize("solver", [PLUME_2D, PLUME_3D], ids=lambda solver: solver.name)
def test_residual_is_the_relative_defect(solver):
    design = solver.space.defaults
    field = solver.solve(design).values

    assert field.min() >= 0
    assert solver.residual(design, field) < 1e-6
    assert solver.residual(design, 1.1 * field) == pytest.approx(0.1, rel=1e-4)
    assert np.isnan(solver.residual(design, field * np.nan))
    with pytest.raises(ConfeviError, match="shape"):
        solver.residual(design, field[1:])
    with pytest.raises(ConfeviError, match="needs the parameter"):
        solver.residual({}, field)


def test_the_3d_plume_rises_and_follows_the_wind():
    def centre_downwind(**changes):
        section = PLUME_3D.solve(PLUME_3D.space.defaults | changes).sel(x=1000)
        return [float((section * section[axis]).sum() / section.sum()) for axis in "yz"]

    y, z = centre_downwind()
    assert z > PLUME_3D.space.defaults["stack_height"] + 50
    assert centre_downwind(wind_direction=12)[0] > y + 100


def test_a_source_off_the_grid_fails_instead_of_giving_zeros():
    with pytest.raises(RunFailed, match="no steady plume"):
        PLUME_2D.solve(PLUME_2D.space.defaults | {"source_x": 50})
