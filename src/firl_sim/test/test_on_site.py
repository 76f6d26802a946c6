"""A robot on a site: the localiser with the simulated sensors, and one walk of the whole stack."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core.io.site_file import add_place, add_zone
from firl_core.limits import limits_envelope
from firl_core.site import SITE_FRAME, FixState, Place, SiteConfig, Zone, to_site
from firl_core.state import BodyState, Cloud, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.errors import FirlError
from firl_pipeline.config import load_config
from firl_pipeline.sim_config import TYPICAL, SensorConfig
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.sim_run import SimRun
from firl_sim.worlds.buildings.patrol import patrol_building
from firl_sim.worlds.mesh import save_site
from firl_sim.worlds.world import Block, World
from firl_site.active_site import ActiveSite
from firl_site.building.keyframes import Keyframe
from firl_site.building.loops import close_loops
from firl_site.localisation.matching import Scan
from firl_site.localisation.site_cloud import Patch
from firl_site.site_planner import SitePlanner
from firl_site.survey import Survey

CONFIG = load_config()
LEVEL = np.array([0.0, 0.0, 0.0, 1.0])


def box(x, y, length, width, top=2.5, bottom=None):
    return Block(at=(x, y), length=length, width=width, top=top, bottom=bottom)


def walls(top):
    sides = (-1.6, 0, 0.1, 6), (5.6, 0, 0.1, 6), (-1.6, 3, 7.3, 0.1), (-1.6, -3, 7.3, 0.1)
    return [box(*side, top) for side in sides]


CRATES = [box(0.5, 2.2, 1.6, 1.0, 1.2), box(3.4, -2, 0.8, 1.8, 1.2), box(4.6, 2.4, 1, 1.1, 1.2)]
ROOM = World(goal=(0, 0, 0), pieces=(*walls(2.5), *CRATES))
UPSTAIRS = [box(-1.6, 0, 7.3, 6, 2.7, 2.5), box(1, -2.2, 1.5, 1, 3.9, 2.7)]
TWO_STOREYS = World(goal=(0, 0, 0), start_z=0, pieces=(*walls(5), *CRATES, *UPSTAIRS))


def sweep(world, pose, ground=0.0):
    """Returns in the frame of a level body at a true pose."""
    sensors = RangeSensors(SensorConfig(rays=12_000), world, 0, sizes=TYPICAL)
    turn = np.array([0, 0, np.sin(pose[2] / 2), np.cos(pose[2] / 2)])
    tree = TransformBuffer()
    for mount in sensors.transforms:
        tree.add(mount, static=True)
    parts = []
    for cloud in sensors.capture(0.0, np.array([*pose[:2], ground + 0.52]), turn):
        mount = tree.lookup("body", cloud.frame)
        parts.append(cloud.points @ mount[:3, :3].T + mount[:3, 3])
    points = np.vstack(parts)
    return points[np.hypot(*points[:, :2].T) > 0.8]


class Robot:
    """Its odometry faces along x, unless it has `turned`."""

    def __init__(self, folder, world, **settings):
        self.transforms = TransformBuffer()
        config = SiteConfig(folder=str(folder), **settings)
        self.site = ActiveSite(config, CONFIG.cost, CONFIG, self.transforms)
        self.world = world
        self.now = self.ground = self.climbed = 0.0

    def stand(self, true, sweeps=1, odometry=(0.0, 0.0), blind=False, turned=0.0):
        position = np.array([*odometry, self.climbed + 0.52])
        turn = Rotation.from_euler("z", turned)
        seen = np.empty((0, 3)) if blind else sweep(self.world, true, self.ground + self.climbed)
        points = seen @ turn.as_matrix().T + position
        for _ in range(sweeps):
            self.now += 0.5
            self.state = BodyState(self.now, position, turn.as_quat(), np.zeros(3))
            self.site.add_sweep(Cloud(self.now, "odom", points))
            self.site.update(self.now, self.state, self.climbed)
        return self.site.fix

    def error(self, true):
        return np.abs(se2.between(true, self.site.here(self.state).pose)).max()


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    save_site(ROOM, CONFIG, folder)
    return folder


def test_a_rough_guess_is_put_right_and_the_origin_does_not_replace_it(room):
    robot = Robot(room, ROOM)
    true = np.array([2.0, 0.3, 2.0])
    assert robot.stand(true).state is FixState.WAITING
    robot.site.guess(true + [0.7, -0.5, 0.3])
    assert robot.stand(true).good and robot.error(true) < 0.04
    for wrong in ([0, 0, 0], [0, -1, 1]):
        robot.site.guess(wrong)
        assert robot.stand(true, 2).good and robot.error(true) < 0.04
    assert robot.transforms.lookup(SITE_FRAME, "odom")[:3, 3] == pytest.approx(
        [2, 0.3, 0], abs=0.05
    )


def test_a_robot_that_is_carried_stops_and_then_finds_itself(room):
    robot = Robot(room, ROOM)
    robot.site.guess([0, 0, 0])
    assert robot.stand(np.zeros(3)).good
    there = np.array([3.0, 0.4, 0.0])
    states = [robot.stand(there).state for _ in range(6)]
    assert set(states) > {FixState.LOCALISED} and states[-1] is FixState.LOCALISED
    assert robot.error(there) < 0.05


def test_a_new_crate_does_not_lose_it_but_another_building_does(room):
    for pieces, good in (
        ((*ROOM.pieces, box(1, -0.8, 1, 1, 1)), True),
        ((box(1, 0, 1, 9),), False),
    ):
        robot = Robot(room, World(goal=(0, 0, 0), pieces=pieces))
        robot.site.guess([0, 0, 0])
        assert robot.stand(np.zeros(3), 4).good == good


def test_it_goes_on_once_its_sight_is_clear_again_though_storeys_look_alike(tmp_path):
    robot = told_upstairs(tmp_path, [], [], trust_storey=True)
    true = np.array([1.0, 0, 0])
    assert robot.stand(true).good
    clear = robot.world
    crowd = box(-0.4, 0, 0.3, 3), box(2.2, 0, 0.3, 3), box(0, 1.3, 2, 0.3), box(0, -1.3, 2, 0.3)
    robot.world = World(goal=(0, 0, 0), pieces=crowd)
    assert not robot.stand(true, 4).good
    robot.world = clear
    assert robot.stand(true, 7).good and robot.site.here(robot.state).z == 2.7


def test_a_goal_in_a_surveyed_wall_is_refused_before_a_step_is_taken(room):
    run = SimRun(load_config(None, [f"site.folder={room}"]), ROOM, 0)
    run.aim(np.array([5.65, 0.0, 0.0]))
    summary = run.run()
    assert summary.outcome == "goal_blocked" and "wall" in summary.message
    assert np.hypot(*summary.final_pose[:2]) < 0.1
    memory = run.stack.site.memory
    walled = [memory.is_walled(np.array(at), 0.0) for at in ((3.8, -2), (5.2, 0), (30, 0))]
    assert walled == [True, False, False]


def test_it_is_lost_after_a_long_way_with_nothing_to_see(room):
    robot = Robot(room, ROOM)
    robot.site.guess([0, 0, 0])
    robot.stand(np.zeros(3))
    fixes = [robot.stand(None, odometry=(x, 0.0), blind=True) for x in range(1, 50)]
    assert fixes[10].good and fixes[-1].state is FixState.LOST


def test_the_wrong_storey_is_doubted_until_the_operator_repeats_it(tmp_path):
    save_site(TWO_STOREYS, CONFIG, tmp_path)
    robot = Robot(tmp_path, TWO_STOREYS)
    true = np.array([1.0, 0.0, 0.0])
    robot.site.guess(true, 2.7)
    assert robot.stand(true, 4).state is FixState.AMBIGUOUS
    robot.site.guess(true, 0.0)
    assert robot.stand(true, 4).good and robot.site.here(robot.state).z == 0


def told_upstairs(folder, below, above, today=None, **settings):
    """It stands below, and the two storeys differ only in these boxes."""
    raised = [piece.model_copy(update={"top": 3.9, "bottom": 2.7}) for piece in above]
    shell = (*walls(5), UPSTAIRS[0])
    save_site(World(goal=(0, 0, 0), start_z=0, pieces=(*shell, *below, *raised)), CONFIG, folder)
    world = World(goal=(0, 0, 0), start_z=0, pieces=(*shell, *(today or below)))
    robot = Robot(folder, world, **settings)
    robot.site.guess([1, 0, 0], 2.7)
    return robot


def test_a_like_storey_is_doubted_until_the_operator_answers(tmp_path):
    robot = told_upstairs(tmp_path, [], [], [box(2.6, 1, 0.7, 0.7, 1.2)])
    true = np.array([1.0, 0, 0])
    for unasked in (true, true + [1.5, 1, 2]):
        assert robot.stand(true, 2).good
        robot.site.guess(unasked, 2.7)
    assert robot.stand(true).good and "rules out the storey 2.7 m below" in robot.site.doubt
    assert robot.site.lookout(robot.state, []) is None
    with pytest.raises(FirlError, match="ambiguous"):
        robot.site.here(robot.state)
    robot.site.guess(true, 2.7)
    assert robot.stand(true, 2).good and robot.error(true) < 0.04


def test_a_ceiling_is_no_storey_to_doubt(tmp_path):
    roofed = World(goal=(0, 0, 0), start_z=0, pieces=(*walls(2.5), UPSTAIRS[0]))
    save_site(roofed, CONFIG, tmp_path)
    robot = Robot(tmp_path, roofed)
    robot.site.guess([1, 0, 0], 0.0)
    assert len(robot.site.survey.storeys()) == 2
    assert robot.stand(np.array([1.0, 0, 0])).good and not robot.site.doubt


def test_the_stairwell_tells_like_storeys_apart(tmp_path):
    world, _, places = patrol_building(6001, alike=True)
    save_site(world, CONFIG, tmp_path)
    for own, told in ((0, 0), (1, 1), (2, 2), (0, 1), (1, 2)):
        robot = Robot(tmp_path, world)
        start = np.array(world.start)
        robot.site.guess(start, places[2 * told][3])
        robot.ground = places[2 * own][3]
        assert robot.stand(start).good and robot.site.doubt
        tried = []
        while robot.site.fix.good and robot.site.doubt:
            if not (lookout := robot.site.lookout(robot.state, tried)):
                break
            tried.append(lookout)
            walked = se2.between(start, lookout.pose)
            robot.climbed = lookout.z - places[2 * told][3]
            robot.stand(np.array(lookout.pose), 3, walked[:2], turned=walked[2])
        assert tried and (robot.site.fix.good and not robot.site.doubt) == (own == told)


def test_the_robot_goes_to_look_which_storey_it_is_on_before_it_arrives(tmp_path):
    world = told_upstairs(tmp_path, [box(3.6, -0.2, 0.6, 1.8, 1.2)], []).world
    add_place(tmp_path, "told", Place(pose=(0, 0, 0), z=0))
    settings = [f"site.folder={tmp_path}", "site.start=told", "sim.sensor.range=2.5"]
    run = SimRun(load_config(None, settings), world, 0)
    run.aim(np.array([0.2, 0.0, 0.0]), 0.0)
    assert run.run().reached and np.array(run.trace.motion)[:, 1].max() > 0.6


def test_a_robot_with_nowhere_to_look_claims_no_arrival_until_it_is_told_again(tmp_path):
    world = told_upstairs(tmp_path, [], []).world
    add_place(tmp_path, "above", Place(pose=(0, 0, 0), z=2.7))
    run = SimRun(load_config(None, [f"site.folder={tmp_path}", "site.start=above"]), world, 0)
    run.aim(np.zeros(3), 2.7)
    assert run.run().outcome == "ambiguous" and run.stack.site.fix.good
    run.stack.site.start_at("above")
    for _ in range(30):
        run.step()
    assert not run.stack.site.doubt


def test_another_localisers_transform_is_used_while_it_keeps_coming(room):
    robot = Robot(room, ROOM, localiser="external")
    assert robot.stand(None, blind=True).state is FixState.WAITING
    robot.transforms.add(Transform(robot.now, "map", "odom", np.array([1.0, 2.0, 0.0]), LEVEL))
    assert list(robot.stand(None, blind=True).offset) == [1, 2, 0, 0]
    assert robot.site.fix.good and robot.stand(None, 5, blind=True).state is FixState.LOST


@pytest.mark.parametrize("yaw, searched", [(0.0, False), (3.0, True)])
def test_a_plain_stretch_needs_no_search_and_costs_no_more(room, monkeypatch, yaw, searched):
    envelope = limits_envelope(CONFIG.robot.limits)
    planner = SitePlanner(CONFIG.planner, CONFIG.cost, CONFIG, envelope, Survey.load(room))
    ends = [-0.6, -1.5, yaw], [4.8, 0.9, 0.5]
    plan = planner.plan(*ends)
    monkeypatch.setattr("firl_site.site_planner.along_route", lambda *_: None)
    assert (plan.solver != "route+refine") == searched
    assert plan.cost < 1.02 * planner.plan(*ends).cost


def test_a_walks_loop_is_closed():
    angles = np.linspace(0, 2.2 * np.pi, 13)
    true = np.column_stack([2 + 2.2 * np.cos(angles), 1.1 * np.sin(angles)])
    walked = np.append(0, np.cumsum(np.hypot(*np.diff(true, axis=0).T))) + angles
    drifted = true + walked[:, None] * [0.012, -0.012]
    keyframes = []
    for at, believed, distance in zip(true, drifted, walked):
        body = np.append(believed, 0.52)
        scan = Scan.of(sweep(ROOM, [*at, 0.0]), np.zeros(3), -0.52)
        returns = Patch(scan.points + body, scan.normals)
        keyframes.append(Keyframe(body, 0.0, distance, *[None] * 4, returns, None))
    offsets, closures, _ = close_loops(keyframes)
    assert closures and np.linalg.norm(drifted[-1] - true[-1]) > 0.25
    assert np.linalg.norm(to_site(offsets[-1], drifted[-1]) - true[-1]) < 0.1


def test_late_clouds_do_not_part_the_way_out_from_the_way_back():
    late = 0.08
    out = np.linspace(-1, 4.5, 12)
    keyframes = []
    for number, x in enumerate([*out, *out[::-1]]):
        velocity = (1.0 if number < len(out) else -1.0, 0.0)
        body = np.array([x, 0, 0.52])
        scan = Scan.of(sweep(ROOM, [x - late * velocity[0], 0, 0]), np.zeros(3), -0.52)
        returns = Patch(scan.points + body, scan.normals)
        keyframes.append(Keyframe(body, 0.0, number, *[None] * 4, returns, None, velocity))
    offsets, _, lag = close_loops(keyframes)
    assert lag == pytest.approx(late, abs=0.015)
    assert offsets[-1, 0] - offsets[0, 0] == pytest.approx(2 * late, abs=0.03)


def test_a_walk_uses_a_door_that_has_opened_keeps_out_and_is_judged_on_the_true_pose(tmp_path):
    partition = [box(2, 1.8, 0.1, 2.4), box(2, -1.8, 0.1, 2.4)]
    today = World(goal=(3.2, 0, 0), pieces=(*walls(2.5), *partition))
    shut = World(goal=(3.2, 0, 0), pieces=(*today.pieces, box(2, 0, 0.1, 1.2)))
    save_site(shut, CONFIG, tmp_path)
    add_zone(tmp_path, Zone(name="wet", type="keep_out", polygon=[[4, 0], [5, 0], [5, 1], [4, 1]]))
    config = load_config(None, [f"site.folder={tmp_path}", "sim.errors.drift=0.06"])
    run = SimRun(config, today, 0)
    summary = run.run()
    assert summary.reached and summary.drift_m > 0.15
    assert np.hypot(*(run.simulator.state.pose[:2] - [3.2, 0])) < 0.12
    run.aim(np.array([4.5, 0.5, 0.0]))
    assert "keep-out zone 'wet'" in run.run().message
