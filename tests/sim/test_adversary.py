import numpy as np

from hypersim.geometry.transforms import invert
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts


def test_a_target_that_clutter_hems_in_pushes_it_along():
    cell = make_cell("open_drawer")
    simulation = Simulation(cell)
    simulation.reset(make_layouts(cell, 1)[0])
    cabinet = simulation.bodies["cabinet"]
    for side, name in zip((-1, 1), ("clutter.0", "clutter.1"), strict=True):
        pose = simulation.bodies[name].pose.copy()
        pose[:2, 3] = (cabinet.pose @ (0, side * 0.125, 0, 1))[:2]
        simulation.bodies[name].move(pose)

    moves = simulation.adversary().draw(simulation.exposed(), np.random.default_rng(0))

    target, *pushed = moves
    assert target == "cabinet" and pushed
    assert np.abs(moves[target][:2, 3] - cabinet.pose[:2, 3]).min() >= cell.adversary.shift[0]
    for name in pushed:
        assert np.allclose(invert(moves[target]) @ moves[name], invert(cabinet.pose) @ simulation.bodies[name].pose)
