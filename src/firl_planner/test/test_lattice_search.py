import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_planner.lattice import bucket_queue, search
from firl_planner.lattice.grid import Lattice, node_pose
from firl_planner.lattice.heuristic import PlaneSearch
from firl_planner.objective import PlanningProblem, measure
from firl_planner.open_ground import lattice_path, open_field

ENVELOPE = Envelope.randers(1.2, 0.5, 0.4, 1.2)
ORIGIN = np.zeros(3)


def square(half_side, anchor=ORIGIN, headings=36, reach=3):
    corner = np.full(2, half_side)
    return Lattice.covering(anchor, -corner, corner, 0.1, headings, reach)


def test_the_papers_lattice_has_its_size_and_neighbours():
    lattice = square(3.2)
    assert (lattice.interior().sum(), len(lattice.moves)) == (65 * 65, 98)


def test_each_moves_twist_leads_to_the_node_that_its_offset_names():
    anchor = np.array([0.03, -0.02, 0.4])
    lattice = square(1.0, anchor)
    node = lattice.nearest(anchor) + 35
    ends = se2.compose(node_pose(lattice, node), se2.exp(lattice.twists[35]))
    named = [node_pose(lattice, node + offset) for offset in lattice.offsets()[35]]
    assert np.abs(se2.between(ends, named)).max() < 1e-9


def test_buckets_give_items_back_by_key_even_when_keys_fall():
    queue = bucket_queue.BucketQueue.holding(4, 0.1)
    for item, key in ((1, 5.0), (2, 1e9), (3, 2.0)):
        bucket_queue.push(queue, item, key)
    first = bucket_queue.pop(queue)
    bucket_queue.push(queue, 4, 0.0)
    assert [first, *(bucket_queue.pop(queue) for _ in range(4))] == [3, 4, 1, 2, bucket_queue.EMPTY]
    assert bucket_queue.room(queue) == 0


def test_a_sweep_agrees_with_scipy():
    lattice = square(0.8, headings=16)
    inside = np.repeat(lattice.interior().ravel(), 16)
    nodes = np.flatnonzero(inside)
    ends = nodes[:, None] + lattice.offsets()[nodes % 16]
    times = ENVELOPE.gauge(lattice.twists)
    edges = (times[nodes % 16] + 1e9 * ~inside[ends]).ravel(), (nodes.repeat(98), ends.ravel())
    graph = csr_matrix(edges, shape=(lattice.size,) * 2)
    problem = PlanningProblem.of(open_field(ENVELOPE), ORIGIN, "time", 0.08)
    run = search.Search(problem, lattice, ORIGIN, search.NO_GOAL)
    assert run.run(lattice.size) == search.EXHAUSTED
    expected = dijkstra(graph, indices=lattice.nearest(ORIGIN))
    assert run.costs[nodes] == pytest.approx(expected[nodes], abs=1e-4)


@pytest.mark.parametrize(("x", "seconds"), [(2.4, 2.0), (-0.5, 1.0)])
def test_straight_ahead_and_back_take_the_envelopes_times(x, seconds):
    poses = lattice_path(ORIGIN, np.array([x, 0, 0]), ENVELOPE)
    assert ENVELOPE.gauge(se2.twists(poses)).sum() == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_unrefined_path_is_clear_between_its_poses(field_of, seed):
    random = np.random.default_rng(seed)
    posts = random.uniform([-1.3, -3], [1.3, 3], (7, 2))
    field = field_of(lambda x, y: sum(np.hypot(x - a, y - b) < 0.12 for a, b in posts) > 0)
    start = np.array([-2.8, 0.04, 1.0])
    goal = np.array([2.8, 0.0, -2.0])
    lattice = square(4.0, goal)
    problem = PlanningProblem.of(field, start, "time", 1e-3)
    target = lattice.nearest(goal)
    estimates = PlaneSearch(problem, lattice, lattice.nearest(start), target).estimates()
    run = search.Search(problem, lattice, start, target, estimates)
    assert run.run(100_000, 1.3) == search.FOUND
    assert field.margin(se2.densify(run.path(), 0.005, 0.005)).min() >= 0


def test_a_move_whose_ends_are_clear_is_blocked_by_what_lies_between(field_of):
    field = field_of(lambda x, y: np.hypot(x, y) < 0.1)
    poses = np.array([[-1.5, 0, 0], [1.5, 0, 0.0]])
    assert field.margin(poses).min() > 0.1
    assert measure(PlanningProblem.of(field, poses[0], "time", 0.08), poses).blocked_at == 1
