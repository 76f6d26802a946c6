import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_bags import encoding, typestore
from firl_bags.reader import Bag
from firl_bags.topic_selection import TopicChoices
from firl_bags.writer import BagWriter
from firl_core.robot import RobotConfig
from firl_core.state import BodyState, Cloud, Transform
from firl_core.terrain_map import TerrainMap
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.replay.inferred_goals import infer_goals
from firl_pipeline.replay.replay import Replay
from firl_pipeline.replay.results import conclude
from firl_pipeline.replay.source import Source
from firl_pipeline.run import stitched_map, trace
from firl_pipeline.run.recording import Recording
from firl_sim.sim_run import SimRun

UPRIGHT = np.array([0, 0, 0, 1.0])
SITE = np.array([40.0, -30.0, 7.0])  # the ground under the start, far from the origin
SPEED = 0.5


def replayed(path, overrides=(), loops=1, goal=None):
    with closing(Bag(path)) as bag:
        replay = Replay(Source.of(bag, TopicChoices(sensors=["all"]), None, overrides), goal)
        replay.run(loops)
    return replay, conclude(replay, 1.0)[0]


def record_walk(folder, config, world, goal, watch=lambda _: None):
    walk = SimRun(config, world, 1, np.array(goal))
    mounts = walk.simulator.sensors.transforms
    walk.recording = Recording(folder, config, walk.simulator.time, mounts)
    with closing(walk.recording):
        return walk, walk.run(watch)


def test_a_replay_gives_the_commands_of_the_run_until_a_setting_is_changed(tmp_path):
    config = load_config(None, ["risk_alpha=0.1", "sim.speed_scale=0.5"])
    walk, summary = record_walk(tmp_path, config, "stairs", [4.6, 0.2, -math.pi / 3])
    assert summary.reached
    replay, same = replayed(tmp_path)
    sent = np.array([each.twist for each in walk.trace.guard_outputs if each.twist is not None])
    own = replay.run_log.rows.trace()[trace.OWN_COLUMNS]
    assert own[np.abs(own).sum(axis=1) > 0] == pytest.approx(sent[sent.any(axis=1)], abs=1e-5)
    assert same.command_difference_max == 0
    assert (same.guard_stops, replay.run_log.goals[0].outcome) == (0, "reached")
    assert same.tail_risk > same.mean_risk > 0
    _, slower = replayed(tmp_path, ["robot.limits.forward=0.3"])
    assert slower.command_difference_max > 0.2


def test_a_goal_on_another_storey_is_on_that_storey_in_the_replay_too(tmp_path):
    def cancel(walk):
        if walk.simulator.time > 8:
            walk.stack.cancel()

    config = load_config(None, ["sim.goal_z=2.72"])
    world = str(Path(__file__).parents[3] / "examples/u_stair.yaml")
    walk, _ = record_walk(tmp_path, config, world, [0.3, 1.4, 3.14], cancel)
    assert walk.simulator.state.pose[0] > 1  # towards the stairs, and not to the floor under it
    replay, summary = replayed(tmp_path)
    assert (summary.command_difference_max, len(replay.run_log.goals)) == (0, 1)


def test_a_goal_that_was_cancelled_is_cancelled_in_the_replay_too(tmp_path):
    def cancel(walk):
        if walk.simulator.time > 3:
            walk.stack.cancel()

    record_walk(tmp_path, FirlConfig(), "flat", [5.0, 0, math.pi], cancel)
    replay, summary = replayed(
        tmp_path, ["guard.needs_permit=true"]
    )  # as a real robot's bag has it
    assert (summary.command_difference_max, replay.run_log.goals[0].outcome) == (0, "cancelled")


def test_spot_climbs_the_real_staircase(shared):
    scan = str(shared / "data" / "scans" / "anymal_stairs.pcd")
    config = load_config(None, ["sim.start=[1.9, 0.75, 0]"])
    walk = SimRun(config, scan, 0, np.array([4.3, 0.9, 0]))
    assert walk.simulator.state.position[2] == pytest.approx(0.6 + 0.52, abs=0.05)
    summary = walk.run()
    assert (summary.outcome, summary.collided) == ("reached", False)
    assert walk.simulator.state.position[2] == pytest.approx(1.28 + 0.52, abs=0.05)
    with pytest.raises(InputError, match="give --goal"):
        SimRun(config, scan, 0)


def drive(folder, sense, seconds=3.0, mounts=(), start=50.0):
    """Along x. `sense(stamp, position)` gives messages, between two of the 20 Hz odometry's."""
    twist = np.array([SPEED, 0, 0])
    with closing(BagWriter(folder / "bag")) as bag:
        if mounts:
            bag.write("/tf_static", encoding.transforms_message(mounts), start)
        for step in range(round(20 * seconds)):
            now = start + step / 20
            position = SITE + [SPEED * step / 20, 0, 0.52]
            state = BodyState(now, position, UPRIGHT, twist)
            bag.write("/odom", encoding.odometry_message(state, RobotConfig()), now)
            bag.write("/cmd_vel", encoding.twist_message(twist), now)
            for topic, message in sense(now + 0.02, position + [SPEED * 0.02, 0, 0]) * (step % 2):
                bag.write(topic, message, now + 0.03)
    return folder


def scene(edge=5.0):
    """Points of a floor that ends at `edge`, and of a 0.3 m block round (1.5, 1.5)."""
    x, y = (each.ravel() for each in np.mgrid[-2:edge:0.05, -1.5:2:0.05])
    block = (abs(x - 1.5) < 0.3) & (abs(y - 1.5) < 0.3)
    return np.column_stack([x, y, 0.3 * block]) + SITE


def mount(frame, position=(0, 0, 0.2), turn=UPRIGHT):
    return Transform(0.0, "body", frame, np.array(position, float), turn)


def lidar(edge=5.0, frame="lidar", shift=0.0):
    def sense(stamp, position):
        points = scene(edge) - position - [0, 0, 0.2]
        return [("/points", encoding.cloud_message(Cloud(stamp + shift, frame, points)))]

    return sense


def height_at(replay, x, y):
    ground = replay.run_log.stitched_map()
    column, row = np.rint((SITE[:2] + [x, y] - ground.origin) / ground.resolution).astype(int)
    return ground.height[row, column] - SITE[2]


def padded_cloud(stamp, frame, points):
    """Organised, float64, with junk between the fields and after each row, and missing returns."""
    points = np.concatenate([points, [[np.nan] * 3, [np.inf, 0, 0], [0, 0, 0]] * 2])
    points = points[len(points) % 2 :].reshape(2, -1, 3)
    rows = np.full((2, 35 * points.shape[1] + 7), 0xFF, np.uint8)
    for row, values in zip(rows, points, strict=True):
        row[:-7].reshape(-1, 35)[:, 3:27] = values.astype("<f8").view(np.uint8)
    fields = [
        encoding.make("sensor_msgs/msg/PointField", "xyz"[k], 3 + 8 * k, 8, 1) for k in range(3)
    ]
    layout = 2, points.shape[1], fields, False, 35, rows.shape[1], rows.ravel(), True
    return encoding.make(typestore.CLOUD, encoding.header(stamp, frame), *layout)


@pytest.mark.parametrize("frame", ["odom", "sensor_origin_velodyne-point-cloud"])
def test_a_cloud_in_the_world_frame_is_mapped_50_m_from_the_origin(tmp_path, frame):
    def sense(stamp, _):
        return [("/velodyne/points", padded_cloud(stamp, frame, scene()))]

    fixed = [] if frame == "odom" else [Transform(0.0, "odom", frame, np.zeros(3), UPRIGHT)]
    replay, summary = replayed(drive(tmp_path, sense, mounts=fixed))
    assert [height_at(replay, 1.5, 1.5), height_at(replay, 4, 0)] == pytest.approx(
        [0.3, 0], abs=0.01
    )
    assert (summary.goals, summary.goals_planned, summary.guard_stops) == (1, 1, 0)
    assert summary.cost_s > summary.distance_m * 0.7


def depth_camera(name, turn, encoded):
    """Looks at the floor from 0.2 m above the body."""
    rows, columns = np.mgrid[:120, :160]
    rays = np.stack([(columns - 80) / 100, (rows - 60) / 100, np.ones(rows.shape)], axis=-1)
    down = -turn.apply(rays.reshape(-1, 3))[:, 2]
    depths = np.where(down > 0.2, 0.72 / np.maximum(down, 0.2), 0)
    data = (1000 * depths).round().astype("<u2") if encoded == "16UC1" else depths.astype("<f4")
    k = np.array([100.0, 0, 80, 0, 100, 60, 0, 0, 1])
    roi = encoding.make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)

    def sense(stamp):
        head = encoding.header(stamp, name)
        step = 160 * data.itemsize
        image = encoding.make(
            typestore.IMAGE, head, 120, 160, encoded, 0, step, data.view(np.uint8)
        )
        optics = np.zeros(5), k, np.eye(3).ravel(), np.zeros(12), 0, 0, roi
        info = encoding.make(typestore.CAMERA_INFO, head, 120, 160, "plumb_bob", *optics)
        return [(f"/depth/{name}/image", image), (f"/depth/{name}/camera_info", info)]

    return mount(name, turn=turn.as_quat()), sense


def test_rotated_depth_cameras_of_both_encodings_are_fused_at_once(tmp_path):
    cameras = [
        depth_camera("left", Rotation.from_euler("XZ", [-130, -78], degrees=True), "16UC1"),
        depth_camera("right", Rotation.from_euler("XZ", [130, 180], degrees=True), "32FC1"),
    ]

    def sense(stamp, _):
        return [message for _, camera in cameras for message in camera(stamp)]

    folder = drive(tmp_path, sense, mounts=[fixed for fixed, _ in cameras])
    replay, summary = replayed(folder, ["inputs.depth_stride=1"])
    assert summary.clouds >= 58
    assert [height_at(replay, 1, 1.3), height_at(replay, 1, -1.3)] == pytest.approx(
        [0, 0], abs=0.005
    )


def test_a_drive_by_hand_out_of_a_blind_ring_is_no_stop(tmp_path):
    def sense(stamp, position):
        points = scene() - position - [0, 0, 0.2]
        seen = points[np.hypot(*points.T[:2]) > 0.7]
        return [("/points", encoding.cloud_message(Cloud(stamp, "lidar", seen)))]

    folder = drive(tmp_path, sense, mounts=[mount("lidar")])
    assert replayed(folder)[1].guard_stops == 0


def test_the_guard_would_have_stopped_a_drive_towards_an_edge(tmp_path):
    replay, summary = replayed(drive(tmp_path, lidar(edge=2.0), 3.2, [mount("lidar")]))
    stop = next(e for e in replay.run_log.events if (e.subject, e.mode) == ("recorded", "stopped"))
    assert "would have stopped" in summary.outcome
    assert "ahead" in stop.reason
    assert 1.0 < stop.place[0] - SITE[0] < 1.7


def test_a_loop_starts_the_map_the_transforms_and_the_watchdogs_anew(tmp_path):
    folder = drive(tmp_path, lidar(), mounts=[mount("lidar")], start=100.0)
    _, once = replayed(folder)
    replay, twice = replayed(folder, loops=2)
    assert (twice.clouds, twice.goals_planned) == (2 * once.clouds, 2)
    assert twice.distance_m == pytest.approx(2 * once.distance_m)
    own = replay.run_log.rows.trace()[trace.OWN_COLUMNS]
    np.testing.assert_array_equal(*np.split(own, 2))


def test_stamps_that_go_back_within_a_bag_reset_it_too(tmp_path):
    source = Bag(drive(tmp_path, lidar(), mounts=[mount("lidar")]))
    with closing(BagWriter(tmp_path / "looped")) as bag:
        for loop in range(2):
            for topic, kind, received, data in source.records(source.kinds):
                bag.write_raw(topic, kind, data, received + loop * 3 * 10**9)
    _, summary = replayed(tmp_path / "looped")
    assert summary.warnings == ["jumps in time: 1; the map starts anew at each"]
    assert (summary.clouds, summary.guard_stops) == (58, 0)


@pytest.mark.parametrize(
    ("sense", "cause"),
    [
        (lidar(frame="os_sensor"), "'/points': a transform is missing: unknown frame 'os_sensor'"),
        (lidar(shift=-45.0), r"a transform is missing: time .* 4\d\.\d+ s before the oldest"),
    ],
)
def test_a_sensor_that_cannot_be_placed_ends_the_replay_early(tmp_path, sense, cause):
    fractions = []
    bag = Bag(drive(tmp_path, sense, 12, [mount("lidar")]))
    with pytest.raises(InputError, match=cause):
        Replay(Source.of(bag)).run(watch=fractions.append)
    assert max(fractions) < 0.5


def test_a_cloud_past_the_limit_is_named(tmp_path):
    def sense(stamp, _):
        small = encoding.cloud_message(Cloud(stamp, "body", np.ones((1, 3))))
        return [("/points", replace(small, width=20_000_000))]

    with pytest.raises(InputError, match=r"'/points'.*past the limit of 10,000,000"):
        replayed(drive(tmp_path, sense))


def test_odometry_alone_gives_the_envelope_and_says_what_is_left_out(tmp_path):
    _, summary = replayed(drive(tmp_path, lambda *_: [], 15))
    assert summary.left_out.keys() == {"map", "cost and risk", "plan", "commands", "guard"}
    assert summary.distance_m == pytest.approx(7.5, abs=0.05)
    assert 0.8 * SPEED < summary.envelope["forward"] <= SPEED
    assert (summary.cost_s, summary.guard_stops) == (None, None)


@pytest.mark.parametrize(
    ("period", "broken", "distance", "warning"),
    [
        (2.0, (), 19, ""),
        (0.1, (3, 4, 9), 19, "3 odometry messages are not finite"),
        (0.0, (), 0, "hardly"),
    ],
)
def test_slow_broken_or_frozen_odometry(tmp_path, period, broken, distance, warning):
    with closing(BagWriter(tmp_path / "bag")) as bag:
        for step in range(20):
            position = np.array([np.nan if step in broken else step, 0, 0])
            state = BodyState(1 + period * step, position, UPRIGHT, np.ones(3))
            bag.write(
                "/odom", encoding.odometry_message(state, RobotConfig()), step * (period or 1)
            )
    _, summary = replayed(tmp_path)
    assert summary.distance_m == pytest.approx(distance, abs=1)
    assert warning in "".join(summary.warnings)


def test_goals_lie_ahead_on_the_way_and_end_where_the_robot_rests():
    times = np.arange(0, 30, 0.1)
    way = np.interp(times, [5, 13, 20, 21], [0, 8, 8, 9])
    states = (BodyState(t, np.array([x, 0, 0]), UPRIGHT, np.zeros(3)) for t, x in zip(times, way))
    legs = list(infer_goals((round(state.stamp * 1e9), state) for state in states))
    goals = [(leg.received_ns / 1e9, leg.goal[0]) for leg in legs if leg.goal is not None]
    assert np.ravel(goals) == pytest.approx([4.7, 6, 9.5, 8, 19.7, 9], abs=0.3)
    assert [leg.goal is None for leg in legs] == [False, False, True, False, True]


def test_a_long_trace_and_a_wide_map_are_thinned_evenly(monkeypatch):
    monkeypatch.setattr(trace, "MAX_ROWS", 8)
    rows = trace.TraceBuilder()
    for number in range(21):
        rows.add([number] * len(trace.COLUMNS))
    assert rows.trace()["t"].tolist() == [0, 4, 8, 12, 16, 20]
    monkeypatch.setattr(stitched_map, "MAX_SIDE", 40)
    ground = stitched_map.StitchedMap()
    for west in (-0.35, 1.0, 4.15):
        slope = np.tile(west + 0.05 * np.arange(21), (21, 1))
        ground.paste(TerrainMap.from_layers(0, 0.05, (west, 0.15), height=slope))
    columns = np.flatnonzero(np.isfinite(ground.height[0]))
    assert (ground.resolution, len(columns)) == (0.2, 16)
    assert ground.height[0, columns] == pytest.approx(ground.origin[0] + 0.2 * columns, abs=1e-6)
